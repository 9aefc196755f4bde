"""Whether two views show the same leaf. They are laid over each other, and their veins and marks compared."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.core.errors import UnusablePhoto
from leafwatch.gauge.finding import find_leaf
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE
from leafwatch.imaging.scaling import fit_side

SIDE = 256
SAME_LEAF = 0.5

_LEAST_INSIDE = 300  # pixels
_NOISE = 0.01  # in log lightness; flatter tissue counts for less
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


@dataclass(frozen=True)
class LeafPrint:
    shapes: Floats  # half size: what is laid over the other view first
    marks: Floats  # fine detail, at one strength whatever the light
    inside: Mask  # the leaf without its edge, which any two leaves of a kind have alike

    @classmethod
    def of(cls, bgr: Image) -> "LeafPrint":
        """Raises `UnusablePhoto` where there is no leaf."""
        view = fit_side(bgr, SIDE)
        small = cv2.pyrDown(view)
        colour = log_colour(small)
        leaf, _ = find_leaf(small, colour)
        inside = cv2.resize(cv2.erode(leaf.view(np.uint8), SQUARE, iterations=3), view.shape[1::-1]) > 0
        if np.count_nonzero(inside) < _LEAST_INSIDE:
            raise UnusablePhoto("no leaf in view")
        light = np.ascontiguousarray(log_colour(view)[..., 0])
        detail = cv2.GaussianBlur(light, (0, 0), 0.9) - cv2.GaussianBlur(light, (0, 0), 2.2)
        marks = detail / np.sqrt(cv2.blur(detail * detail, (9, 9)) + _NOISE**2)
        return cls(cv2.GaussianBlur(colour[..., 2] - colour[..., 1], (0, 0), 2), marks, inside)

    def similarity(self, other: "LeafPrint") -> float:
        """Near 1 for the same leaf, near 0 for another."""
        if self.marks.shape != other.marks.shape:
            return 0.0
        still = np.eye(2, 3, dtype=np.float32)
        if (score := self._agreement(other, still)) > 0.8:
            return score
        shifted = still.copy()
        shifted[:, 2] = cv2.phaseCorrelate(self.shapes, other.shapes)[0]
        for start in (still, shifted):
            moved = _align(self.shapes, other.shapes, start, cv2.MOTION_EUCLIDEAN)
            moved[:, 2] *= 2
            moved = _align(self.marks, other.marks, moved, cv2.MOTION_AFFINE, other.inside)
            if (score := max(score, self._agreement(other, moved))) > SAME_LEAF:
                break
        return score

    def _agreement(self, other: "LeafPrint", move: Array) -> float:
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
