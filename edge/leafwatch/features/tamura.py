"""Tamura's coarseness, contrast and directionality."""

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.features.planes import checked_mask

_WINDOWS = (2, 4, 8, 16, 32)
_PREWITT = np.array([[-1, 0, 1]] * 3, np.float32)
_LEAST_GRADIENT = 12
_DIRECTION_BINS = 16


def tamura_features(grey: Array, mask: Array | None = None) -> Array:
    """Tamura's coarseness, contrast and directionality.

    H×W on the scale of 0 to 255 → the three measures, each from 0 to 1; zeros for an empty mask. Black and white
    stripes have all the contrast that there can be, and one direction:

    >>> stripes = np.tile(np.uint8([0] * 4 + [255] * 4), (64, 8))
    >>> tamura_features(stripes)[1:].round(6).tolist()
    [1.0, 1.0]
    """
    mask = checked_mask(grey, mask)
    if not mask.any():
        return np.zeros(3)
    plane = grey.astype(np.float32)
    return np.array([_coarseness(plane, mask), _contrast(plane[mask]), _directionality(plane, mask)])


def _coarseness(plane: Floats, mask: Mask) -> float:
    """The mean, over pixels, of the window size at which the means on either side differ most."""
    strongest, best = np.zeros_like(plane), np.full_like(plane, _WINDOWS[0])
    for size in _WINDOWS:
        half = size // 2
        means = cv2.copyMakeBorder(cv2.blur(plane, (size, size)), half, half, half, half, cv2.BORDER_REFLECT)
        across = cv2.absdiff(means[half:-half, size:], means[half:-half, :-size])
        difference = cv2.max(across, cv2.absdiff(means[size:, half:-half], means[:-size, half:-half]))
        best[difference > strongest + 1e-3] = size
        strongest = cv2.max(strongest, difference)
    return float(best[mask].mean()) / _WINDOWS[-1]


def _contrast(values: Floats) -> float:
    """The deviation over the fourth root of the kurtosis."""
    squares = np.square(values - values.mean(), dtype=np.float64)
    variance = squares.mean()
    return float(variance / np.square(squares).mean() ** 0.25 / 127.5) if variance > 1e-9 else 0.0


def _directionality(plane: Floats, mask: Mask) -> float:
    """One less the spread of edge directions around their peak, where an even spread counts as 1."""
    across, down = cv2.filter2D(plane, -1, _PREWITT), cv2.filter2D(plane, -1, _PREWITT.T)
    edges = mask & (np.abs(across) + np.abs(down) >= 2 * _LEAST_GRADIENT)
    if not edges.any():
        return 0.0
    bins = np.rint(np.arctan2(down[edges], across[edges]) / np.pi * _DIRECTION_BINS).astype(int) % _DIRECTION_BINS
    shares = np.bincount(bins, minlength=_DIRECTION_BINS) / len(bins)
    distances = (np.arange(_DIRECTION_BINS) - shares.argmax() + _DIRECTION_BINS // 2) % _DIRECTION_BINS
    squares = np.square(distances - _DIRECTION_BINS // 2)
    return max(0.0, float(1 - shares @ squares / squares.mean()))
