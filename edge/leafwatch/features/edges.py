"""How much of a leaf lies on an edge."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.features.planes import checked_mask

DETECTORS = ("Sobel", "Prewitt", "LoG", "Canny")

_STEP = 16  # grey levels; a lower step is no edge
_PREWITT = np.array([[-1, 0, 1]] * 3, np.float32) / 3
_LOG_SIGMA = 2.0
_LOG_SLOPE = _STEP / (np.sqrt(2 * np.pi) * _LOG_SIGMA**3)  # of the response, where it crosses zero at such a step


def edge_shares(grey: Array, mask: Array | None = None) -> Array:
    """Edge density by the Sobel, Prewitt, Laplacian-of-Gaussian and Canny detectors.

    uint8 H×W → the share of the mask's pixels that each marks. The gradients mark both sides of a step, and the others
    thin it to one pixel:

    >>> step = np.tile(np.uint8([0] * 10 + [100] * 10), (20, 1))
    >>> edge_shares(step).tolist()
    [0.1, 0.1, 0.05, 0.05]
    """
    mask = checked_mask(grey, mask)
    plane = grey.astype(np.float32)
    sobel = cv2.magnitude(cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)) / 4
    prewitt = cv2.magnitude(cv2.filter2D(plane, -1, _PREWITT), cv2.filter2D(plane, -1, _PREWITT.T))
    response = cv2.Laplacian(cv2.GaussianBlur(plane, (0, 0), _LOG_SIGMA), -1)
    crossings = np.zeros_like(mask)
    for view, marks in ((response, crossings), (response.T, crossings.T)):
        marks[1:] |= (view[1:] * view[:-1] < 0) & (np.abs(view[1:] - view[:-1]) > _LOG_SLOPE)
    canny = cv2.Canny(grey, 2 * _STEP, 4 * _STEP, L2gradient=True) > 0
    counts = [np.count_nonzero(edges & mask) for edges in (sobel > _STEP, prewitt > _STEP, crossings, canny)]
    return np.divide(counts, int(np.count_nonzero(mask)) or 1)
