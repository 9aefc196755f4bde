"""Small tools for masks and the pixels in them."""

from collections.abc import Callable

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Mask

SQUARE = np.ones((3, 3), np.uint8)

_LEAST_SHARE = 0.2


def largest_region(pixels: Array) -> Mask:
    """The largest connected part of a uint8 mask, with its holes filled."""
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros_like(pixels)
    if contours:
        cv2.drawContours(filled, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return filled.view(np.bool_)


def large_regions(pixels: Array, belongs: Callable[[Mask], bool] | None = None) -> Mask:
    """The largest part of a uint8 mask, and any others near its size that belong with it, with their holes filled."""
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    ranked = sorted(contours, key=cv2.contourArea, reverse=True)
    filled = np.zeros(pixels.shape, np.bool_)
    for rank, contour in enumerate(ranked):
        if cv2.contourArea(contour) < _LEAST_SHARE * cv2.contourArea(ranked[0]):
            break
        region = cv2.drawContours(np.zeros_like(pixels), [contour], -1, (1,), cv2.FILLED).view(np.bool_)
        if not rank or not belongs or belongs(region):
            filled |= region
    return filled


def edge_share(mask: Mask) -> float:
    """How much of the picture's edge the mask covers."""
    return float(np.concatenate([mask[1], mask[-2], mask[:, 1], mask[:, -2]]).mean())


def middle(values: Array) -> float:
    """The median, without the overhead of numpy's."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
