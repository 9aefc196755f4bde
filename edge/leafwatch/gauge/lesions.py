"""Finding lesions on the half-size leaf: by a rule, or by trees that were taught with masks."""

from abc import abstractmethod
from typing import ClassVar, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from leafwatch.classifiers import BoostedTrees
from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.core.parts import Part, require
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import SQUARE
from leafwatch.imaging.surroundings import BROAD_GRAIN, COLOUR, DEPTH, PLANES, surroundings_of
from leafwatch.imaging.tissue import RED, YELLOW, tissue_of

PIXEL_FEATURES = PLANES + 10
SCREEN_FEATURES = BROAD_GRAIN  # the first of those

_NEARBY = (21, 21)
_CLOSING, _WIDER_THAN_A_SPOT = np.ones((9, 9), np.uint8), np.ones((11, 11), np.uint8)


class LesionFinder(Part):
    @abstractmethod
    def evidence(self, leaf: Leaf) -> Floats:
        """At half size, and positive on a lesion."""

    def find(self, leaf: Leaf) -> Mask:
        return (cv2.resize(self.evidence(leaf), leaf.mask.shape[::-1]) > 0) & leaf.mask


class LostGreen(LesionFinder):
    """A lesion is tissue that has lost its green: brown, orange, grey or white."""

    kind: ClassVar[str] = "lost-green"

    usual_redness: float = Field(ge=-10, le=10)  # of this crop's sound tissue

    def evidence(self, leaf: Leaf) -> Floats:
        planes, tissue = leaf.shared(surroundings_of), leaf.shared(tissue_of)
        light, red, yellow = planes[COLOUR : COLOUR + 3]
        own_redness = float(tissue.reference[RED])
        # A vivid green has further to fall than a dull one, and a dark photo's colours are noisy.
        limit = 0.14 - 0.45 * min(own_redness, 0) + 0.06 * (tissue.gain - 1)
        vein = 0.25 * np.maximum(light, 0) * (yellow > -0.5)
        lost = red - vein - 0.05 * np.maximum(3 - planes[DEPTH], 0)
        # Against the sound tissue nearby, since a leaf's green also drifts from stalk to tip.
        sound = (tissue.masks[1] & (lost < limit)).astype(np.float32)
        drift = cv2.blur(red * sound, _NEARBY) / (cv2.blur(sound, _NEARBY) + 0.05) - 0.05
        # On a leaf that is dead all over, even the greener half is a lesion.
        dead = red + (own_redness - max(self.usual_redness, -0.1) - 0.5)
        return np.maximum(lost - drift - limit, dead)


class PixelTrees(Part):
    kind: ClassVar[str] = "pixel-trees"

    trees: BoostedTrees
    threshold: float

    def evidence(self, rows: Floats) -> Floats:
        return self.trees.scores(rows)[:, 1] - np.float32(self.threshold)


class TaughtLesions(LesionFinder):
    """A few trees screen every fourth pixel, and the many look only around those that pass."""

    kind: ClassVar[str] = "taught-lesions"

    screen: PixelTrees
    judge: PixelTrees

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = [(one.trees.feature_count, one.trees.class_count) for one in (self.screen, self.judge)]
        require(shapes == [(SCREEN_FEATURES, 2), (PIXEL_FEATURES, 2)], "wrong trees")
        return self

    def evidence(self, leaf: Leaf) -> Floats:
        planes, inside = leaf.shared(surroundings_of), half_size_mask(leaf)
        sparse = cv2.transpose(planes[:SCREEN_FEATURES, ::2, ::2].reshape(SCREEN_FEATURES, -1))
        passed = (self.screen.evidence(sparse) > 0).reshape(len(inside) // 2, -1) & inside[::2, ::2]
        marks = np.zeros(inside.shape, np.uint8)
        marks[::2, ::2] = passed
        places = np.flatnonzero(cv2.dilate(marks, SQUARE).view(np.bool_) & inside)
        evidence = np.full(inside.shape, -1, np.float32)
        if len(places):
            # Bounded, or the surer side of a lesion's edge would push it outward as this is enlarged.
            evidence.ravel()[places] = np.tanh(self.judge.evidence(pixel_features(leaf, places)) / 2)
        return evidence


def half_size_mask(leaf: Leaf) -> Mask:
    return leaf.mask[::2, ::2] | leaf.mask[1::2, 1::2]


def pixel_features(leaf: Leaf, places: Array) -> Floats:
    """For these pixels of the half-size leaf: their surroundings, own hue and paleness, and the leaf's green."""
    planes, tissue = leaf.shared(surroundings_of), leaf.shared(tissue_of)
    red = planes[COLOUR + RED]
    reddened = np.maximum(red, 0) * tissue.masks[1]
    nearby = cv2.blur(reddened, (15, 15)), cv2.morphologyEx(red, cv2.MORPH_CLOSE, _CLOSING), cv2.dilate(red, _CLOSING)
    columns = np.empty((PIXEL_FEATURES, len(places)), np.float32)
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
