"""The lesion finder that models of format 1 carry if they were trained with masks. It is kept for their curves."""

from typing import ClassVar, Self

import cv2
import numpy as np
from pydantic import model_validator

from leafwatch.classifiers import BoostedTrees
from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.core.parts import Part, require
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import SQUARE
from leafwatch.imaging.surroundings import BROAD_GRAIN, COLOUR, PLANES, surroundings_of
from leafwatch.imaging.tissue import RED, YELLOW, tissue_of

_PIXEL_FEATURES = PLANES + 10
_SCREEN_FEATURES = BROAD_GRAIN  # the first of those

_CLOSING, _WIDER_THAN_A_SPOT = np.ones((9, 9), np.uint8), np.ones((11, 11), np.uint8)


class PixelTrees(Part):
    kind: ClassVar[str] = "pixel-trees"

    trees: BoostedTrees
    threshold: float

    def evidence(self, rows: Floats) -> Floats:
        return self.trees.scores(rows)[:, 1] - np.float32(self.threshold)


class TaughtLesions(Part):
    """A few trees screen every fourth pixel, and the many look only around those that pass."""

    kind: ClassVar[str] = "taught-lesions"

    screen: PixelTrees
    judge: PixelTrees

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = [(one.trees.feature_count, one.trees.class_count) for one in (self.screen, self.judge)]
        require(shapes == [(_SCREEN_FEATURES, 2), (_PIXEL_FEATURES, 2)], "wrong trees")
        return self

    def find(self, leaf: Leaf) -> Mask:
        return (cv2.resize(self._evidence(leaf), leaf.mask.shape[::-1]) > 0) & leaf.mask

    def _evidence(self, leaf: Leaf) -> Floats:
        """At half size, and positive on a lesion."""
        planes, inside = leaf.shared(surroundings_of), _half_size_mask(leaf)
        sparse = cv2.transpose(planes[:_SCREEN_FEATURES, ::2, ::2].reshape(_SCREEN_FEATURES, -1))
        passed = (self.screen.evidence(sparse) > 0).reshape(len(inside) // 2, -1) & inside[::2, ::2]
        marks = np.zeros(inside.shape, np.uint8)
        marks[::2, ::2] = passed
        places = np.flatnonzero(cv2.dilate(marks, SQUARE).view(np.bool_) & inside)
        evidence = np.full(inside.shape, -1, np.float32)
        if len(places):
            # Bounded, or the surer side of a lesion's edge would push it outward as this is enlarged.
            evidence.ravel()[places] = np.tanh(self.judge.evidence(_pixel_features(leaf, places)) / 2)
        return evidence


def _half_size_mask(leaf: Leaf) -> Mask:
    return leaf.mask[::2, ::2] | leaf.mask[1::2, 1::2]


def _pixel_features(leaf: Leaf, places: Array) -> Floats:
    """For these pixels of the half-size leaf: their surroundings, own hue and paleness, and the leaf's green."""
    planes, tissue = leaf.shared(surroundings_of), leaf.shared(tissue_of)
    red = planes[COLOUR + RED]
    reddened = np.maximum(red, 0) * tissue.masks[1]
    nearby = cv2.blur(reddened, (15, 15)), cv2.morphologyEx(red, cv2.MORPH_CLOSE, _CLOSING), cv2.dilate(red, _CLOSING)
    columns = np.empty((_PIXEL_FEATURES, len(places)), np.float32)
    np.take(planes.reshape(PLANES, -1), places, axis=1, out=columns[:PLANES], mode="clip")
    columns[PLANES : PLANES + 3] = [plane.ravel()[places] for plane in nearby]
    columns[PLANES + 3 : PLANES + 5] = columns[[COLOUR + RED, COLOUR + YELLOW]] + tissue.reference[1:, None]
    columns[PLANES + 5] = tissue.reference[RED]
    columns[PLANES + 6] = columns[COLOUR + RED] + np.float32(0.4) * tissue.reference[RED]
    columns[PLANES + 7 :] = [plane.ravel()[places] for plane in _paleness(*planes[COLOUR : COLOUR + 3])]
    return cv2.transpose(columns)


def _paleness(light: Floats, red: Floats, yellow: Floats) -> tuple[Array, Array, Array]:
    """Over the tissue around: in all, as a spot, and as a line. Young spots and veins differ only in shape."""
    pale = cv2.scaleAdd(light, 0.5, cv2.scaleAdd(yellow, 0.3, red))
    unveined, ground = (cv2.morphologyEx(pale, cv2.MORPH_OPEN, shape) for shape in (SQUARE, _WIDER_THAN_A_SPOT))
    return pale - cv2.blur(ground, (9, 9)), unveined - ground, pale - unveined
