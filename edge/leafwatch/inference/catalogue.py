"""Importing a part's module lets a model file name it."""

from leafwatch import classifiers
from leafwatch.gauge import lesions, taught
from leafwatch.inference.default import covariance, texture
from leafwatch.inference.published import blocks, framings

__all__ = ["blocks", "classifiers", "covariance", "framings", "lesions", "taught", "texture"]
