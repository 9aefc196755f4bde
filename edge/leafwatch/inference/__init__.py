"""The pipeline from photo to diagnosis, and the model file."""

from leafwatch.inference.container import MAX_MODEL_BYTES
from leafwatch.inference.model import Model
from leafwatch.inference.model_file import load_model, parse_model, save_model

__all__ = ["MAX_MODEL_BYTES", "Model", "load_model", "parse_model", "save_model"]
