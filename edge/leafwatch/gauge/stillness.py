"""While nothing moves before a fixed camera, its leaves need not be looked for again. They are still measured anew."""

import cv2
import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.gauge.finding import Found, LeafFinder
from leafwatch.imaging.scaling import rescale

_SIZE = (256, 192)
_MOST_GAIN = 1.25  # of a channel, either way
_MOST_CHANGE = 16  # levels, at any one pixel
_LONGEST_GAP = 8  # photos, from one search to the next


class LastSearch:
    """Photos are compared with the one that was searched, so slow changes add up until they count.

    Noise decides whether a small or half-hidden leaf is found, and a miss must not last for as long as the view does.
    So a still view's second, fourth and eighth photos are searched too, and then every eighth.
    """

    def __init__(self) -> None:
        self._last: tuple[tuple[int, ...], Image, Found] | None = None
        self._photos = 0  # of this view

    def find(self, finder: LeafFinder, bgr: Image) -> Found:
        view = rescale(bgr, *_SIZE)
        if not self._last or self._last[0] != bgr.shape or _has_changed(self._last[1], view):
            self._photos = 0
        self._photos += 1
        if not self._last or self._photos.bit_count() == 1 or self._photos % _LONGEST_GAP == 0:
            self._last = bgr.shape, view, finder.find(bgr)
        return self._last[2]


def _has_changed(before: Image, now: Image) -> bool:
    """In more than noise and a little of the light."""
    gains = np.add(cv2.mean(now)[:3], 1) / np.add(cv2.mean(before)[:3], 1)
    if max(gains.max(), 1 / gains.min()) > _MOST_GAIN:
        return True
    return cv2.norm(cv2.transform(before, np.diag(gains)), now, cv2.NORM_INF) > _MOST_CHANGE
