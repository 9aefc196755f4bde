"""Checks and boxes that the measures of a plane share."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Mask


def checked_mask(plane: Array, mask: Array | None) -> Mask:
    """The mask as booleans, or one of the whole plane."""
    if plane.ndim != 2 or plane.size == 0:
        raise ValueError(f"expected a plane of shape H×W, not {plane.shape}")
    if mask is None:
        return np.ones(plane.shape, dtype=bool)
    if mask.shape != plane.shape:
        raise ValueError(f"the mask has shape {mask.shape}, and the plane {plane.shape}")
    return np.ascontiguousarray(mask, dtype=bool)


def bounding_box(mask: Mask) -> tuple[slice, slice]:
    """The rows and columns that hold the mask; none for an empty one.

    >>> bounding_box(np.pad(np.ones((2, 3), bool), 1))
    (slice(1, 3, None), slice(1, 4, None))
    """
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)
