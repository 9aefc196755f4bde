"""Resizing whose cost depends on the result's size, not the camera's."""

import cv2

from leafwatch.core.arrays import Image


def rescale(bgr: Image, width: int, height: int) -> Image:
    """Average up to 16 pixels into each new one: nearly an area filter, at a fraction of its cost on large frames."""
    if width >= bgr.shape[1]:
        return cv2.resize(bgr, (width, height), interpolation=cv2.INTER_LINEAR)
    if bgr.shape[:2] != (2 * height, 2 * width):
        bgr = cv2.resize(bgr, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(bgr, (width, height), interpolation=cv2.INTER_AREA)


def fit_side(bgr: Image, side: int) -> Image:
    """The image with its longer side at `side`."""
    height, width = bgr.shape[:2]
    scale = side / max(height, width)
    return rescale(bgr, max(1, round(width * scale)), max(1, round(height * scale)))
