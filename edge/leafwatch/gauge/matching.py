"""Whether two views show the same leaf. They are registered (ECC), and their veins and marks are correlated."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE

_NOISE = 0.01  # in log lightness; flatter tissue counts for less
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
_ENOUGH, _PLENTY = 0.5, 0.8


@dataclass(frozen=True)
class LeafPrint:
    leaf: Mask
    marks: Array
    tint: Array  # int8, at half size: how far each pixel is toward green

    @classmethod
    def of(cls, view: Image, leaf: Mask) -> "LeafPrint":
        _, red, yellow = cv2.split(log_colour(cv2.pyrDown(view)))
        return cls(leaf, fine_detail(view), np.clip(60 * (yellow - red), -127, 127).astype(np.int8))

    def similarity(self, other: "LeafPrint") -> float:
        """Near 1 for the same leaf, near 0 for another."""
        return self.register(other)[0]

    def register(self, other: "LeafPrint") -> tuple[float, Floats]:
        """Their similarity, and the affine map from this print's pixels to the other's."""
        still = np.eye(2, 3, dtype=np.float32)
        if self.marks.shape != other.marks.shape:
            return 0.0, still
        ours, theirs = _Layers(self), _Layers(other)
        if (best := (ours.agreement(theirs, still), still))[0] > _PLENTY:
            return best
        shifted = still.copy()
        shifted[:, 2] = cv2.phaseCorrelate(ours.shape, theirs.shape)[0]
        for fixed, moving, start, motion in (
            (ours.shape, theirs.shape, still, cv2.MOTION_EUCLIDEAN),
            (ours.shape, theirs.shape, shifted, cv2.MOTION_EUCLIDEAN),
            (ours.outline, theirs.outline, still, cv2.MOTION_AFFINE),  # a turn stretches the crop of a long leaf
        ):
            moved = _align(fixed, moving, start, motion)
            moved[:, 2] *= 2
            moved = _align(ours.marks, theirs.marks, moved, cv2.MOTION_AFFINE, theirs.inside)
            if (best := max(best, (ours.agreement(theirs, moved), moved), key=lambda pair: pair[0]))[0] > _ENOUGH:
                break
        return best


def fine_detail(view: Image) -> Array:
    """int8: a band of lightness, at one strength whatever the light (local contrast normalisation)."""
    light = np.ascontiguousarray(log_colour(view)[..., 0])
    detail = cv2.GaussianBlur(light, (0, 0), 0.9) - cv2.GaussianBlur(light, (0, 0), 2.2)
    return np.rint(12 * detail / np.sqrt(cv2.blur(detail * detail, (9, 9)) + _NOISE**2)).astype(np.int8)


class _Layers:
    def __init__(self, source: LeafPrint) -> None:
        self.marks, leaf = source.marks.astype(np.float32), source.leaf.view(np.uint8)
        self.shape = cv2.GaussianBlur(source.tint.astype(np.float32), (0, 0), 2)  # what is registered first
        self._leaf = leaf
        # The edge is left out, since any two leaves of a kind have it alike.
        self.inside = cv2.erode(leaf, SQUARE, iterations=max(leaf.shape) // 64 + 2) > 0

    @cached_property
    def outline(self) -> Floats:
        return cv2.GaussianBlur(cv2.pyrDown(self._leaf.astype(np.float32)), (0, 0), 1.5)

    def agreement(self, other: "_Layers", move: Array) -> float:
        size, flags = self.marks.shape[::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        both = self.inside & (cv2.warpAffine(other.inside.view(np.uint8), move, size, flags=flags) > 0)
        if np.count_nonzero(both) < 0.3 * min(np.count_nonzero(self.inside), np.count_nonzero(other.inside)):
            return 0.0
        ours, theirs = self.marks[both], cv2.warpAffine(other.marks, move, size, flags=flags)[both]
        return float(ours @ theirs / (np.sqrt((ours @ ours) * (theirs @ theirs)) + 1e-6))


def _align(fixed: Floats, moving: Floats, start: Array, motion: int, mask: Mask | None = None) -> Array:
    within = np.ones(moving.shape, np.uint8) if mask is None else mask.view(np.uint8)
    try:
        return cv2.findTransformECC(fixed, moving, start.copy(), motion, _STEPS, within, 3)[1]
    except cv2.error:  # the views have too little in common
        return start.copy()
