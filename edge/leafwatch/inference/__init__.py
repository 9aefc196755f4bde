"""The pipeline from photo to diagnosis, and the model file."""

from leafwatch.inference.model import Model
from leafwatch.inference.model_file import load_model, parse_model, save_model

__all__ = ["Model", "load_model", "parse_model", "save_model"]
