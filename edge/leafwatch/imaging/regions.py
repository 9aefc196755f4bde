"""Tidying masks."""

import cv2
import numpy as np

from leafwatch.arrays import Array, Mask

SQUARE = np.ones((3, 3), np.uint8)


def largest_region(pixels: Array) -> Mask:
    """The largest connected part of a uint8 mask, with its holes filled."""
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros_like(pixels)
    if contours:
        cv2.drawContours(filled, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return filled.view(np.bool_)
