"""Mean magnitudes of a Gabor bank of 5 scales and 8 directions.

At scale s, k = (π/2)/√2ˢ. Direction j has θ = jπ/8, from +x towards +y (down). The envelope is a Gaussian of deviation
π/k that is cut at ±6, 9, 12, 17 or 24 pixels and sums to 1. A filter is envelope × (exp(ik(x cos θ + y sin θ)) − c),
with c such that it sums to 0. Borders reflect without repeating the edge pixel.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.features.gabor_filter import DIRECTIONS, PASSES, RADII, filter_plane, filter_taps
from leafwatch.features.planes import bounding_box, checked_mask
from leafwatch.features.sampling import fill_reflected, sample_weights
from leafwatch.kernels.lanes import whole_lanes

SCALES = range(len(RADII))

# A magnitude is about as smooth as the envelope, so strides stay near its deviation. A mask's edge needs shorter
# ones. With each set goes the fewest samples that still average their errors away.
_WHOLE_STRIDES, _MASKED_STRIDES = ((3, 3, 5, 7, 9), 800), ((2, 3, 3, 5, 6), 2500)


class GaborResponse(NamedTuple):
    energy: Floats  # each direction's mean magnitude over the mask
    magnitudes: Floats  # the mean over directions, at the pixels `plane[grid.window]`


class GaborGrid:
    """Where one scale is sampled for one mask. Planes that share the mask can share the grid, also across threads.

    Without a `stride`, it takes one that keeps the means within the bounds that `gabor_energy` states.
    """

    def __init__(self, mask: Mask, scale: int, stride: int | None = None) -> None:
        if scale not in SCALES or (stride is not None and stride < 1):
            raise ValueError(f"expected a scale from 0 to {SCALES[-1]} and a positive stride")
        area = int(np.count_nonzero(mask))
        rows, columns = bounding_box(mask) if area else (slice(0, 1), slice(0, 1))
        inside = mask[rows, columns]
        stride = stride or _safe_stride(area, mask.size, scale)
        self.window = slice(rows.start, rows.stop, stride), slice(columns.start, columns.stop, stride)
        self._shape, self._scale, self._stride = mask.shape, scale, stride

        self._weights, count = sample_weights(inside, stride)
        self._within = slice(1, len(self._weights) - 2), slice(1, count - 2)

        radius = RADII[scale]
        run = self._weights.shape[1] + 2 * radius // stride  # columns of one remainder
        self._rows = np.empty((len(self._weights) - 1) * stride + 2 * radius + 1, np.uint32)
        self._columns = np.empty(whole_lanes(run * stride), np.uint32)
        fill_reflected(self._rows, rows.start - stride - radius, len(self._rows), 1, mask.shape[0])
        fill_reflected(self._columns, columns.start - stride - radius, run, stride, mask.shape[1])
        self._places = _places(radius, stride, run)

    def respond(self, plane: Array) -> GaborResponse:
        if plane.shape != self._shape:
            raise ValueError(f"the mask has shape {self._shape}, and the plane {plane.shape}")
        if plane.dtype != np.float32 or not plane.flags.carray:
            plane = np.array(plane, np.float32, order="C")
        gathered = np.empty((len(self._rows), len(self._columns)), np.float32)
        scratch = np.empty((PASSES + 2 * DIRECTIONS) * len(self._columns), np.float32)
        energy, means = np.empty(DIRECTIONS, np.float32), np.empty_like(self._weights)
        layout = self._rows, self._columns, self._stride, self._places, self._weights
        filter_plane(plane, layout, *filter_taps(self._scale), gathered, scratch, energy, means)
        return GaborResponse(energy, means[self._within])


def gabor_energy(plane: Array, mask: Array | None = None, scales: Sequence[int] = SCALES) -> Floats:
    """Gabor energy: H×W → scales × 8 mean magnitudes over the mask; zeros for an empty one.

    The filters see the whole plane. On photos, a direction's mean is within 2% of dense convolution, and a scale's mean
    within 0.5%. Upright stripes of 8 pixels a period have k = π/4, which is scale 2 in direction 0:

    >>> stripes = np.tile(np.sin(np.arange(96) * np.pi / 4), (96, 1))
    >>> divmod(int(gabor_energy(stripes).argmax()), 8)
    (2, 0)
    """
    mask = checked_mask(plane, mask)
    plane = np.require(plane, np.float32, ["C", "W"])
    grids = (_whole_grid(mask.shape, scale) if mask.all() else GaborGrid(mask, scale) for scale in scales)
    return np.array([grid.respond(plane).energy for grid in grids], dtype=np.float32)


@lru_cache(maxsize=256)
def _places(radius: int, stride: int, run: int) -> Array:
    reach = radius + np.outer(np.arange(radius + 1), [1, -1])
    return reach % stride * run + reach // stride


@lru_cache(maxsize=2 * len(SCALES))
def _whole_grid(shape: tuple[int, ...], scale: int) -> GaborGrid:
    return GaborGrid(np.ones(shape, bool), scale)


def _safe_stride(area: int, size: int, scale: int) -> int:
    strides, fewest_samples = _WHOLE_STRIDES if area == size else _MASKED_STRIDES
    return max(1, min(strides[scale], int(np.sqrt(area / fewest_samples))))
