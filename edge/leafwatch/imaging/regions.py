"""Small tools for masks and the pixels in them."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Mask

SQUARE = np.ones((3, 3), np.uint8)


def largest_region(pixels: Array) -> Mask:
    """The largest connected part of a uint8 mask, with its holes filled."""
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = np.zeros_like(pixels)
    if contours:
        cv2.drawContours(filled, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return filled.view(np.bool_)


def edge_share(mask: Mask) -> float:
    """How much of the picture's edge the mask covers."""
    return float(np.concatenate([mask[1], mask[-2], mask[:, 1], mask[:, -2]]).mean())


def middle(values: Array) -> float:
    """The median, without the overhead of numpy's."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def middles(rows: Array) -> list[float]:
    return list(map(float, np.partition(rows, rows.shape[1] // 2)[:, rows.shape[1] // 2]))
