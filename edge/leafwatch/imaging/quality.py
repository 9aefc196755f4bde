"""The quality gate: frames that nobody could judge get a reason, never a diagnosis."""

from collections.abc import Sequence

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.core.errors import UnusablePhoto
from leafwatch.imaging.scaling import fit_side

MIN_SIDE, _MIN_BREADTH = 48, 24
MAX_ASPECT = 20  # cereal leaves are cropped to long strips
MIN_SHARPNESS = 0.39
# A small crop is enlarged to be judged, so it is soft however good the focus. Under 0.27, nothing is left to see.
_SIDES, _SHARPNESSES = (128, 512), (0.28, MIN_SHARPNESS)

_VIEW_SIDE = 256
_COARSE_STEP = 10


def find_fault(bgr: Image) -> str | None:
    """Why the frame cannot be judged, or None if it can."""
    shorter, longer = sorted(bgr.shape[:2])
    if shorter < _MIN_BREADTH or longer < MIN_SIDE or longer > MAX_ASPECT * shorter:
        return f"too small or narrow: {bgr.shape[1]}×{bgr.shape[0]} pixels"
    channels = cv2.split(fit_side(bgr, _VIEW_SIDE))
    lows, middles, highs = np.array([_quantiles(channel, 0.003, 0.5, 0.997) for channel in channels]).T
    if highs.max() < 32:
        return "too dark"
    if lows[1] > 160 and middles[1] > 248:
        return "overexposed"
    if (highs - lows).max() < 26:
        return "no contrast: a fogged or covered lens, or nothing in view"
    if _edge_steepness(channels) < np.interp(longer, _SIDES, _SHARPNESSES):
        return "out of focus"
    return None


def passed_gate(bgr: Image) -> Image:
    """The same frame, unless it raises `UnusablePhoto`."""
    if fault := find_fault(bgr):
        raise UnusablePhoto(fault)
    return bgr


def sharpness(bgr: Image) -> float:
    """How steep the strongest edges are: near 1 when crisp, near 0.2 when lost in blur, whatever the light."""
    return _edge_steepness(cv2.split(fit_side(bgr, _VIEW_SIDE)))


def _edge_steepness(channels: Sequence[Array]) -> float:
    green = channels[1]

    def strongest_change(step: int) -> int:
        across = cv2.absdiff(green[step:, step:], green[step:, :-step])
        down = cv2.absdiff(green[step:, step:], green[:-step, step:])
        return int(_quantiles(cv2.max(across, down), 0.998)[0])

    if min(green.shape) <= _COARSE_STEP:
        return 0.0
    return strongest_change(2) / max(strongest_change(_COARSE_STEP), 1)


def _quantiles(plane: Array, *shares: float) -> Array:
    counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().cumsum()
    return np.searchsorted(counts, np.multiply(shares, plane.size))
