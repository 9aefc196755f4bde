"""Colour in logarithms, where a change of light, or of its colour, only adds a constant."""

from typing import TypeVar

import cv2
import numpy as np

from leafwatch.core.arrays import Floats, Image

Colour = TypeVar("Colour", Floats, float)

_BLACK_LEVEL = 8  # keeps sensor noise in deep shadow from passing for colour
_LOGARITHMS = np.log(np.arange(256, dtype=np.float64) + _BLACK_LEVEL).astype(np.float32)
_OPPONENTS = np.array([[0.15, 0.5, 0.35], [0, -1, 1], [-1, 0.5, 0.5]], dtype=np.float32)


def log_colour(bgr: Image) -> Floats:
    """H×W×3: lightness, redness (red over green) and yellowness (red and green over blue)."""
    return cv2.transform(cv2.LUT(bgr, _LOGARITHMS), _OPPONENTS)


def greenness(red: Colour, yellow: Colour) -> Colour:
    """Positive on living leaf."""
    return 0.2 * yellow - red
