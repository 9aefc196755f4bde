"""The papers' preprocessing and leaf masks."""

from typing import ClassVar

import cv2
import numpy as np
from pydantic import Field

from leafwatch.core.arrays import Image, Mask
from leafwatch.core.errors import UnusablePhoto
from leafwatch.features.colour import Plane, colour_plane
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.mixture import mixture_mask
from leafwatch.imaging.otsu import otsu_mask
from leafwatch.imaging.regions import largest_region
from leafwatch.imaging.scaling import fit_side, rescale
from leafwatch.inference.extractor import Framing

_LEAST_SHARE = 0.002
_GREEN_HUE = 85


class WholeFrame(Framing):
    kind: ClassVar[str] = "whole-frame"

    side: int = Field(default=256, ge=64, le=1024)

    def frame(self, bgr: Image, leaf: Leaf) -> Leaf:
        return _leaf(bgr, rescale(bgr, self.side, self.side), np.ones((self.side, self.side), bool))


class OtsuLeaf(Framing):
    kind: ClassVar[str] = "otsu-leaf"

    side: int = Field(default=653, ge=64, le=2048)
    plane: Plane = "H"

    def frame(self, bgr: Image, leaf: Leaf) -> Leaf:
        return self.threshold(bgr)

    def threshold(self, bgr: Image) -> Leaf:
        scale = self.side / max(bgr.shape[:2])
        resized = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        plane = colour_plane(resized, self.plane)
        if self.plane == "H":  # a circle, on which a pinkish white card lies at both ends; so, its distance from green
            plane = np.abs((plane - _GREEN_HUE + 128) % 256 - 128)
        return _leaf(bgr, resized, otsu_mask(plane))


class MixtureLeaf(Framing):
    kind: ClassVar[str] = "mixture-leaf"

    side: int = Field(default=256, ge=64, le=1024)

    def frame(self, bgr: Image, leaf: Leaf) -> Leaf:
        resized = fit_side(bgr, self.side)
        return _leaf(bgr, resized, mixture_mask(resized))


class LesionPatch(Framing):
    """A grey, median-filtered square around the largest lesion, or around the middle of a leaf with none."""

    kind: ClassVar[str] = "lesion-patch"

    side: int = Field(default=90, ge=16, le=512)

    def frame(self, bgr: Image, leaf: Leaf) -> Leaf:
        region = leaf.lesions if leaf.lesions is not None and leaf.lesions.any() else leaf.mask
        centre = np.argwhere(largest_region(region.view(np.uint8))).mean(axis=0)
        room = np.maximum(np.subtract(leaf.mask.shape, self.side), 0)
        top, left = np.clip(np.rint(centre - self.side / 2), 0, room).astype(int)
        grey = cv2.cvtColor(leaf.bgr[top : top + self.side, left : left + self.side], cv2.COLOR_BGR2GRAY)
        to_photo = leaf.to_photo @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
        return Leaf(cv2.cvtColor(cv2.medianBlur(grey, 3), cv2.COLOR_GRAY2BGR), np.ones(grey.shape, bool), to_photo)


def _leaf(photo: Image, resized: Image, mask: Mask) -> Leaf:
    if mask.mean() < _LEAST_SHARE:
        raise UnusablePhoto("no leaf in view, or too small a one")
    step = np.divide(photo.shape[1::-1], resized.shape[1::-1])
    return Leaf(resized, mask, np.column_stack([np.diag(step), (step - 1) / 2]))
