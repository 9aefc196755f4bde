"""Gabor, GLCM and colour statistics of the half-size leaf, none of which changes when the leaf is turned."""

from typing import ClassVar

import cv2
import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.features.gabor import GaborGrid
from leafwatch.features.glcm import STATISTICS, glcm_features
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.tissue import LIGHT, RED, tissue_of
from leafwatch.inference.default.framing import TissueBlock

_GABOR_VIEWS = ((1, 0, 3), (1, 2, 4), (2, 2, 3))  # pyramid level, scale and stride
_GABOR_PLANES = (LIGHT, RED)
_GABOR_QUANTILES = np.array([0.1, 0.5, 0.9, 0.99])
_COLOUR_QUANTILES = np.array([0.002, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.998])
_GREY_LEVELS = 16
_LEVELS_PER_UNIT = 14


class TissueGabor(TissueBlock):
    """For each view and plane: mean energy, how much it depends on direction, and its spread over the leaf."""

    kind: ClassVar[str] = "tissue-gabor"

    @property
    def size(self) -> int:
        return len(_GABOR_VIEWS) * len(_GABOR_PLANES) * (2 + len(_GABOR_QUANTILES))

    def measure(self, leaf: Leaf) -> Array:
        tissue, values = leaf.shared(tissue_of), []
        for level, scale, stride in _GABOR_VIEWS:
            grid = GaborGrid(tissue.masks[level], scale, stride)
            inside = tissue.masks[level][grid.window]
            for plane in _GABOR_PLANES:
                energy, magnitudes = grid.respond(tissue.colours[level][plane])
                strengths = sorted(map(float, energy))
                values += [sum(strengths) / len(strengths), (strengths[-1] + 1e-4) / (strengths[0] + 1e-4)]
                values += list(_quantiles(magnitudes[inside], _GABOR_QUANTILES))
        return np.log(np.add(values, 1e-4))


class TissueGlcm(TissueBlock):
    """For each plane, the five statistics, as means over the directions."""

    kind: ClassVar[str] = "tissue-glcm"

    @property
    def size(self) -> int:
        return 3 * len(STATISTICS)

    def measure(self, leaf: Leaf) -> Array:
        tissue = leaf.shared(tissue_of)
        scaled = tissue.colours[1] * np.float32(_LEVELS_PER_UNIT) + np.float32(_GREY_LEVELS // 2 - 1.5)
        planes = np.clip(scaled, 0, _GREY_LEVELS - 1).astype(np.uint8)
        means = np.array([glcm_features(plane, _GREY_LEVELS, tissue.masks[1]) for plane in planes]).mean(axis=1)
        means[:, [0, 2]] = np.log(means[:, [0, 2]] + 0.01)
        return means


class TissueColour(TissueBlock):
    """The hue of the leaf's own green, which tells a leaf that is yellow all over; and how far the rest departs."""

    kind: ClassVar[str] = "tissue-colour"

    @property
    def size(self) -> int:
        return 2 + 3 * len(_COLOUR_QUANTILES)

    def measure(self, leaf: Leaf) -> Array:
        tissue = leaf.shared(tissue_of)
        pixels = np.compress(tissue.masks[2].ravel(), tissue.colours[2].reshape(3, -1), axis=1)
        spread = _quantiles(pixels, _COLOUR_QUANTILES).ravel()
        return np.concatenate([tissue.reference[1:], spread / np.sqrt(np.abs(spread) + 0.05)])


class LesionExtent(TissueBlock):
    """The number of lesions; their share of the leaf, and the largest one's; and last, the root of their share."""

    kind: ClassVar[str] = "lesion-extent"

    @property
    def size(self) -> int:
        return 4

    def measure(self, leaf: Leaf) -> Array:
        lesions = np.zeros_like(leaf.mask) if leaf.lesions is None else leaf.lesions
        outlines, _ = cv2.findContours(lesions.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        largest = max(map(cv2.contourArea, outlines), default=0)
        shares = np.array([np.count_nonzero(lesions), largest]) / np.count_nonzero(leaf.mask)
        return np.array([np.log1p(len(outlines)), *np.log(shares + 0.005), np.sqrt(shares[0])])


def _quantiles(values: Array, shares: Array) -> Array:
    """Along the last axis; zeros if it is empty."""
    if not (count := values.shape[-1]):
        return np.zeros((*values.shape[:-1], len(shares)))
    return np.sort(values)[..., (shares * count).astype(int)]
