"""Mean magnitudes of a Gabor bank of 5 scales and 8 directions.

At scale s, k = (π/2)/√2ˢ. Direction j has θ = jπ/8, from +x towards +y (down). The envelope is a Gaussian of deviation
π/k that is cut at ±6, 9, 12, 17 or 24 pixels and sums to 1. A filter is envelope × (exp(ik(x cos θ + y sin θ)) − c),
with c such that it sums to 0. Borders reflect without repeating the edge pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leafwatch.arrays import Array, Floats, Mask
from leafwatch.features.gabor_filter import DIRECTIONS, RADII, filter_plane, filter_taps, gather
from leafwatch.features.planes import bounding_box, checked_mask
from leafwatch.features.sampling import reflect, sample_weights
from leafwatch.lanes import whole_lanes

SCALES = range(len(RADII))

# A magnitude is about as smooth as the envelope, so these strides stay near its deviation.
_STRIDES = (2, 3, 3, 5, 6)
_FEWEST_SAMPLES = 1000  # fewer do not average their errors away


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
        stride = stride or _safe_stride(inside, area, scale)
        self.window = slice(rows.start, rows.stop, stride), slice(columns.start, columns.stop, stride)
        self._shape, self._scale, self._stride = mask.shape, scale, stride

        weights = sample_weights(inside, stride)
        self._within = slice(1, len(weights) - 2), slice(1, weights.shape[1] - 2)
        self._weights = np.zeros((len(weights), whole_lanes(weights.shape[1])), np.float32)
        np.divide(weights, max(area, 1), out=self._weights[:, : weights.shape[1]])

        radius = RADII[scale]
        top, left = rows.start - stride - radius, columns.start - stride - radius
        self._rows = reflect(top + np.arange((len(weights) - 1) * stride + 2 * radius + 1), mask.shape[0])
        run = self._weights.shape[1] + 2 * radius // stride  # columns of one remainder
        order = np.arange(whole_lanes(run * stride))
        self._columns = reflect(left + order % run * stride + order // run, mask.shape[1])
        reach = radius + np.outer(np.arange(radius + 1), [1, -1])
        self._places = reach % stride * run + reach // stride

    def respond(self, plane: Array) -> GaborResponse:
        if plane.shape != self._shape:
            raise ValueError(f"the mask has shape {self._shape}, and the plane {plane.shape}")
        plane = np.require(plane, np.float32, ["C", "W"])
        gathered = np.empty((len(self._rows), len(self._columns)), np.float32)
        # The filters ignore a constant. Taking one off makes a flat plane's answer exactly 0.
        gather(plane, self._rows, self._columns, plane[self.window][0, 0], gathered)
        taps, constants = filter_taps(self._scale)
        passes = np.empty((taps.shape[1], len(self._columns)), np.float32)
        magnitudes, sums = np.zeros((2, DIRECTIONS, self._weights.shape[1]), np.float32)
        totals = np.empty_like(self._weights)
        filter_plane(
            gathered, self._stride, self._places, taps, constants, self._weights, passes, magnitudes, sums, totals
        )
        return GaborResponse(np.maximum(sums.sum(axis=1), 0), totals[self._within] * np.float32(1 / DIRECTIONS))


def gabor_energy(plane: Array, mask: Array | None = None, scales: Sequence[int] = SCALES) -> Floats:
    """H×W → scales × 8 mean magnitudes over the mask; zeros for an empty one.

    The filters see the whole plane. On photos, a direction's mean is within 2% of dense convolution, and a scale's mean
    within 0.5%.
    """
    mask = checked_mask(plane, mask)
    plane = np.require(plane, np.float32, ["C", "W"])
    return np.array([GaborGrid(mask, scale).respond(plane).energy for scale in scales], dtype=np.float32)


def _safe_stride(inside: Mask, area: int, scale: int) -> int:
    return max(1, min(_STRIDES[scale], int(np.sqrt(area / _FEWEST_SAMPLES))))
