"""The papers' features."""

from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from leafwatch.core.arrays import Array
from leafwatch.features.colour import Plane, colour_plane, dominant_colours
from leafwatch.features.edges import DETECTORS, edge_shares
from leafwatch.features.gabor import SCALES, gabor_energy
from leafwatch.features.glcm import STATISTICS, glcm_features
from leafwatch.features.tamura import tamura_features
from leafwatch.features.wavelets import STATISTIC_COUNT, wavelet_statistics
from leafwatch.imaging.leaf import Leaf
from leafwatch.inference.extractor import FeatureBlock

Planes = Annotated[tuple[Plane, ...], Field(min_length=1, max_length=14)]
Statistic = Literal["contrast", "correlation", "energy", "entropy", "homogeneity"]

_COLOUR_SAMPLE = 4000


def _grey(leaf: Leaf) -> Array:
    return cv2.cvtColor(leaf.bgr, cv2.COLOR_BGR2GRAY)


class GaborMeans(FeatureBlock):
    """One plane's mean magnitude over directions, at each of some scales, over 255."""

    kind: ClassVar[str] = "gabor-means"

    plane: Plane
    scales: tuple[Annotated[int, Field(ge=0, le=SCALES[-1])], ...] = Field(min_length=1, max_length=len(SCALES))

    @property
    def size(self) -> int:
        return len(self.scales)

    def measure(self, leaf: Leaf) -> Array:
        return gabor_energy(colour_plane(leaf.bgr, self.plane), leaf.mask, self.scales).mean(axis=1) / 255


class WaveletStatistics(FeatureBlock):
    """For each plane and each region of a grid. Values are compressed, since energies span many powers of ten."""

    kind: ClassVar[str] = "wavelet-statistics"

    planes: Planes
    grid: int = Field(ge=1, le=4)

    @property
    def size(self) -> int:
        return len(self.planes) * self.grid**2 * STATISTIC_COUNT

    def measure(self, leaf: Leaf) -> Array:
        rows = (row for name in self.planes for row in np.array_split(colour_plane(leaf.bgr, name), self.grid))
        return np.arcsinh([wavelet_statistics(region) for row in rows for region in np.array_split(row, self.grid, 1)])


class ColourMeans(FeatureBlock):
    kind: ClassVar[str] = "colour-means"

    planes: Planes

    @property
    def size(self) -> int:
        return len(self.planes)

    def measure(self, leaf: Leaf) -> Array:
        pixels = np.compress(leaf.mask.ravel(), leaf.bgr.reshape(1, -1, 3), axis=1)
        return np.array([colour_plane(pixels, name).mean() for name in self.planes])


class GreyGlcm(FeatureBlock):
    """Means over the four directions."""

    kind: ClassVar[str] = "grey-glcm"

    statistics: tuple[Statistic, ...] = Field(min_length=1, max_length=len(STATISTICS))
    levels: int = Field(default=32, ge=2, le=256)

    @property
    def size(self) -> int:
        return len(self.statistics)

    def measure(self, leaf: Leaf) -> Array:
        levels = cv2.LUT(leaf.shared(_grey), (np.arange(256) * self.levels // 256).astype(np.uint8))
        return glcm_features(levels, self.levels, leaf.mask).mean(axis=0)[list(map(STATISTICS.index, self.statistics))]


class EdgeShares(FeatureBlock):
    kind: ClassVar[str] = "edge-shares"

    @property
    def size(self) -> int:
        return len(DETECTORS)

    def measure(self, leaf: Leaf) -> Array:
        return edge_shares(leaf.shared(_grey), leaf.mask)


class DominantColours(FeatureBlock):
    kind: ClassVar[str] = "dominant-colours"

    count: int = Field(default=4, ge=1, le=16)

    @property
    def size(self) -> int:
        return 4 * self.count

    def measure(self, leaf: Leaf) -> Array:
        pixels = leaf.bgr[leaf.mask]
        return dominant_colours(np.ascontiguousarray(pixels[:: 1 + len(pixels) // _COLOUR_SAMPLE]), self.count)


class Tamura(FeatureBlock):
    kind: ClassVar[str] = "tamura"

    @property
    def size(self) -> int:
        return 3

    def measure(self, leaf: Leaf) -> Array:
        return tamura_features(leaf.shared(_grey), leaf.mask)
