"""Boosted oblivious trees on bytes, quick enough to judge every pixel of a picture.

All nodes at one depth of an oblivious tree ask the same question (Kohavi and Li 1995), so a tree is eight comparisons
of whole rows, which vectorise, and one look-up.
"""

from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part, array_of, require
from leafwatch.kernels.jit import kernel

DEPTH = 8
UNIT = 256  # steps of a leaf's value to a logit of 1

_CHUNK = 1024  # columns; their rows stay in the cache from tree to tree


class ObliviousTrees(Part):
    """Two logits for each column of a matrix of bytes."""

    kind: ClassVar[str] = "oblivious-trees"

    rows: Annotated[Array, array_of(np.uint8, 2)]  # trees × DEPTH: the feature that each level asks about
    thresholds: Annotated[Array, array_of(np.uint8, 2)]
    values: Annotated[Array, array_of(np.int16, 3)]  # trees × 2**DEPTH × 2

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.rows)
        require(count > 0 and self.rows.shape == self.thresholds.shape == (count, DEPTH), "wrong questions")
        require(self.values.shape == (count, 2**DEPTH, 2), "wrong values")
        return self

    @cached_property
    def feature_count(self) -> int:
        return int(self.rows.max()) + 1

    def logits(self, features: Array) -> Floats:
        """From uint8 features × any shape to 2 × that shape."""
        if len(features) < self.feature_count:
            raise ValueError("too few features")
        logits = np.empty((2, *features.shape[1:]), np.float32)
        flat = np.ascontiguousarray(features).reshape(-1)
        _add_up(flat, self.rows, self.thresholds, self._pairs, logits[0].reshape(-1), logits[1].reshape(-1))
        return logits

    @cached_property
    def _pairs(self) -> Array:
        """Both values in one number, so that one look-up and one addition serve both."""
        return (self.values[..., 0].astype(np.int32) + (self.values[..., 1].astype(np.int32) << 16)).ravel()


def chances(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -30)))


@kernel(inline="always")
def _bit(row: Array, at: int, threshold: int, value: int) -> np.uint8:
    return np.uint8(value) if row[at] > threshold else np.uint8(0)


@kernel
def find_leaves(features: Array, stride: int, start: int, rows: Array, thresholds: Array, leaves: Array) -> None:
    """One tree's leaf for some columns of a flattened matrix."""
    a, b = features[rows[0] * stride + start :], features[rows[1] * stride + start :]
    c, d = features[rows[2] * stride + start :], features[rows[3] * stride + start :]
    e, f = features[rows[4] * stride + start :], features[rows[5] * stride + start :]
    g, h = features[rows[6] * stride + start :], features[rows[7] * stride + start :]
    ta, tb, tc, td = thresholds[0], thresholds[1], thresholds[2], thresholds[3]
    te, tf, tg, th = thresholds[4], thresholds[5], thresholds[6], thresholds[7]
    for at in range(len(leaves)):
        low = _bit(a, at, ta, 1) | _bit(b, at, tb, 2) | _bit(c, at, tc, 4) | _bit(d, at, td, 8)
        leaves[at] = low | _bit(e, at, te, 16) | _bit(f, at, tf, 32) | _bit(g, at, tg, 64) | _bit(h, at, th, 128)


@kernel
def _add_up(features: Array, rows: Array, thresholds: Array, pairs: Array, first: Floats, second: Floats) -> None:
    leaves, sums = np.empty(_CHUNK, np.uint8), np.empty(_CHUNK, np.int32)
    for start in range(0, len(first), _CHUNK):
        count = min(_CHUNK, len(first) - start)
        sums[:] = 0
        for tree in range(len(rows)):
            find_leaves(features, len(first), start, rows[tree], thresholds[tree], leaves[:count])
            table = pairs[tree << DEPTH :]
            for at in range(count):
                sums[at] += table[leaves[at]]
        lows, highs = first[start:], second[start:]
        for at in range(count):
            low = np.int16(sums[at])
            lows[at], highs[at] = low / np.float32(UNIT), ((sums[at] - low) >> 16) / np.float32(UNIT)
