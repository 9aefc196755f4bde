"""How colour and texture go together on a leaf, and on the parts of it that look diseased.

Lesions are small, so a whole-leaf mean drowns them. Each of six weightings attends to one kind of pixel, and gives
the mean and covariance of their `surroundings`.
"""

from typing import ClassVar

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.features.logarithms import matrix_logarithms
from leafwatch.features.moments import BATCH, WEIGHTINGS, weighted_covariances
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.surroundings import BANDS, COLOUR, DEPTH, GRAIN, KNEES, MAX_DEPTH, PLANES, surroundings_of
from leafwatch.imaging.tissue import LIGHT, RED, YELLOW, tissue_of
from leafwatch.inference.default.framing import TissueBlock
from leafwatch.kernels.jit import REORDER, kernel

_CHANNELS = PLANES + 2  # with a spare one, and the constant 1
_UPPER = np.triu_indices(PLANES)
_VARIANCE_FLOOR = 0.01

# Weights grow exponentially with these sums of channels. The first weighting is even, and the last is for outliers.
_ATTENTION = np.zeros((WEIGHTINGS, _CHANNELS), np.float32)
_ATTENTION[1, COLOUR + RED] = 2  # brown, red or dead
_ATTENTION[2, [BANDS + RED, BANDS + 3 + RED]] = 1.5  # small spots
_ATTENTION[3, [COLOUR + RED, COLOUR + YELLOW]] = 1, -2  # grey, purple or black
_ATTENTION[4, [COLOUR + LIGHT, COLOUR + RED, COLOUR + YELLOW]] = 1  # pale or yellow


class Covariances(TissueBlock):
    kind: ClassVar[str] = "tissue-covariances"

    @property
    def size(self) -> int:
        return WEIGHTINGS * (PLANES + len(_UPPER[0]))

    def measure(self, leaf: Leaf) -> Array:
        planes, mask = leaf.shared(surroundings_of), leaf.shared(tissue_of).masks[1].copy()
        mask[::2, ::2] = mask[1::2, 1::2] = False  # neighbours say much the same
        places = np.flatnonzero(mask).astype(np.uint32)
        batches = -(-len(places) // BATCH)
        samples = np.zeros((batches, _CHANNELS, BATCH), np.float32)
        weights = np.zeros((batches, WEIGHTINGS, BATCH), np.float32)
        centre = np.zeros(_CHANNELS, np.float32)
        _sample(planes.reshape(PLANES, -1), places, KNEES, samples, centre)
        _attend(samples, centre, _ATTENTION, weights)
        means, covariances = weighted_covariances(samples, weights)
        logarithms = matrix_logarithms(covariances[:, :PLANES, :PLANES], _VARIANCE_FLOOR)
        return np.hstack([(means + centre[:-1])[:, :PLANES], logarithms[:, _UPPER[0], _UPPER[1]]])


@kernel(fastmath=REORDER)
def _sample(planes: Floats, places: Array, knees: Floats, samples: Floats, centre: Floats) -> None:
    """Gather and compress. Roots stand in for logarithms, which would not vectorise."""
    one = np.float32(1)
    for channel in range(PLANES):
        plane, scale, total = planes[channel], one / knees[channel], np.float32(0)
        for batch in range(len(samples)):
            row, chosen = samples[batch, channel], places[batch * BATCH : (batch + 1) * BATCH]
            count = len(chosen)
            for at in range(count):
                row[at] = plane[chosen[at]]
            if channel < GRAIN:
                for at in range(count):
                    value = row[at] * scale
                    row[at] = value / np.sqrt(one + abs(value) * np.float32(0.9))
            elif channel < DEPTH:
                for at in range(count):
                    row[at] = np.float32(6) * np.sqrt(np.sqrt(np.sqrt(abs(row[at]) * scale + one)))
            else:
                for at in range(count):
                    row[at] = np.sqrt(row[at])
            for at in range(count):
                total += row[at]
            samples[batch, _CHANNELS - 1, :count] = 1
        centre[channel] = total / max(len(places), 1)


@kernel(fastmath=REORDER)
def _attend(samples: Floats, centre: Floats, attention: Floats, weights: Floats) -> None:
    """Centre the samples, and weigh them."""
    one = np.float32(1)
    for batch in range(len(samples)):
        real, depth, outlying = samples[batch, _CHANNELS - 1], samples[batch, DEPTH], weights[batch, WEIGHTINGS - 1]
        for weighting in range(1, WEIGHTINGS - 1):
            weight = weights[batch, weighting]
            for channel in range(GRAIN):
                share, row = attention[weighting, channel], samples[batch, channel]
                if share != 0:
                    for at in range(BATCH):
                        weight[at] += share * row[at]
            for at in range(BATCH):
                # (1 + x/16)¹⁶ is near enough to eˣ, and gentler on a few extreme pixels.
                growth = max(one + weight[at] * np.float32(1 / 16), np.float32(0.1))
                growth *= growth
                growth *= growth
                growth *= growth
                inside = depth[at] * depth[at] * np.float32(1 / MAX_DEPTH)  # the edge is where masks err
                weight[at] = growth * growth * inside * inside
        for channel in range(PLANES):
            values, mean = samples[batch, channel], centre[channel]
            for at in range(BATCH):
                values[at] = values[at] - mean
                outlying[at] += values[at] * values[at]
        for at in range(BATCH):
            weights[batch, 0, at] = real[at]
            outlying[at] *= outlying[at] * real[at]
