"""Noticing that the view has changed and come to rest. This is cheap; `scenes` decides whether the leaf is another."""

import cv2
import numpy as np

from leafwatch.core.arrays import Floats, Image
from leafwatch.imaging.logcolour import log_colour

_GLANCE = (48, 36)
_STEP = 0.15  # in log colour
_MOVING_SHARE = 0.02
_CHANGED_SHARE = 0.01
_RESTLESS_SECONDS = 20  # in wind a leaf never comes to rest, and is looked at this often all the same


class ChangeWatcher:
    def __init__(self, settle_seconds: float) -> None:
        self._settle_seconds = settle_seconds
        self._resting: Floats | None = None
        self._reported: Floats | None = None
        self._resting_since = self._changed_since = 0.0

    def has_settled(self, bgr: Image, now: float) -> bool:
        """True once for each view that differs from the last one reported."""
        # Lightness is left out, so that a cloud's shadow is no change.
        tints = log_colour(cv2.resize(bgr, _GLANCE, interpolation=cv2.INTER_AREA))[..., 1:]
        glance = tints - tints.mean(axis=(0, 1))
        if self._resting is None:
            self._changed_since = now
        if _difference(glance, self._resting) > _MOVING_SHARE:
            self._resting, self._resting_since = glance, now
        if _difference(glance, self._reported) <= _CHANGED_SHARE:
            self._changed_since = now
            return False
        at_rest = now >= self._resting_since + self._settle_seconds
        if not at_rest and now < self._changed_since + self._settle_seconds + _RESTLESS_SECONDS:
            return False
        self._reported, self._changed_since = glance, now
        return True


def _difference(glance: Floats, other: Floats | None) -> float:
    if other is None:
        return 1.0
    change = np.abs(glance - other)
    return np.count_nonzero(np.maximum(change[..., 0], change[..., 1]) > _STEP) / change[..., 0].size
