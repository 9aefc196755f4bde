"""Telling, pixel by pixel, the leaf from what lies behind or on it, and its lesions from its sound tissue."""

from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.core.parts import Part
from leafwatch.gauge.closeup import Closeup
from leafwatch.gauge.cropping import Crop

_SURE = 3  # logits are bounded by this, or the surer side of an edge would push it outward as they are enlarged
_MOST_UNSURE = 0.35  # of the leaf
_FADED = 0.6  # of the rough outline
_LEAST_PART = 0.05  # of the largest piece of a leaf that something cuts in two
_LEAST_HOLE, _LEAST_LESION = 40, 5  # pixels


class Marking(NamedTuple):
    mask: Mask  # the leaf
    lesions: Mask
    logits: Floats  # of both, at half size
    planes: Array  # of the close-up

    @property
    def is_unclear(self) -> bool:
        """Whether much of the leaf might be either sound or not, and far more than surely is not."""
        lesion = self.logits[1][self.logits[0] > 0]
        unsure, sure = np.count_nonzero(np.abs(lesion) < 1), np.count_nonzero(lesion >= 1)
        return bool(unsure > max(_MOST_UNSURE * len(lesion), 2 * sure))


class LesionTrees(Part):
    kind: ClassVar[str] = "lesion-trees"

    stages: tuple[ObliviousTrees, ...] = Field(min_length=1, max_length=8)  # each corrects the one before

    def segment(self, crop: Crop, known: bool = False) -> Marking:
        """A `known` leaf keeps its rough outline where it has faded too far for the trees."""
        closeup = Closeup(crop)
        planes, logits = closeup.planes.filled, closeup.judge(self.stages)
        rough = crop.cover > 127
        if known and np.count_nonzero(logits[0][rough] > 0) < _FADED * np.count_nonzero(rough):
            logits[0] = np.where(rough, _SURE, -_SURE)
        leaf, lesion = (cv2.resize(plane.clip(-_SURE, _SURE), crop.bgr.shape[1::-1]) > 0 for plane in logits)
        mask = _main_parts(leaf)
        return Marking(mask, _without_specks(lesion & mask), logits, planes)


def _main_parts(mask: Mask) -> Mask:
    """Without crumbs and pinholes."""
    outlines, family = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas, tidied = list(map(cv2.contourArea, outlines)), np.zeros(mask.shape, np.uint8)
    kept = [
        outline
        for at, (outline, parent) in enumerate(zip(outlines, family[0, :, 3] if outlines else (), strict=True))
        if areas[at if parent < 0 else parent] >= _LEAST_PART * max(areas) and areas[at] >= _LEAST_HOLE
    ]
    return cv2.drawContours(tidied, kept, -1, (1,), cv2.FILLED).view(np.bool_)


def _without_specks(lesions: Mask) -> Mask:
    outlines, _ = cv2.findContours(lesions.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    specks: list[Array] = [outline for outline in outlines if len(outline) < _LEAST_LESION]
    return cv2.drawContours(lesions.view(np.uint8), specks, -1, (0,), cv2.FILLED).view(np.bool_)
