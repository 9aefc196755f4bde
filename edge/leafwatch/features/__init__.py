"""Arrays in, numbers out."""

from leafwatch.features.gabor import gabor_energy
from leafwatch.features.glcm import glcm_features

__all__ = ["gabor_energy", "glcm_features"]
