"""Boosted oblivious trees on bytes, quick enough to judge every pixel of a picture.

All nodes at one depth of an oblivious tree ask the same question (Kohavi and Li 1995), so a tree is eight comparisons
of whole rows, which vectorise, and one look-up.
"""

import math
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part, array_of, require
from leafwatch.kernels.jit import kernel

DEPTH = 8
UNIT = 256  # steps of a leaf's value to a logit of 1
RUN = 8  # columns, which move as one word

_CHUNK, _VECTOR = 512, 32  # columns
_SIGNS = np.uint64(0x8080808080808080)  # AVX2 compares only signed bytes
_GROUP = 8  # trees, whose values are summed in registers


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
        count = math.prod(features.shape[1:])
        matrix = features.reshape(len(features), count)
        if count % RUN:
            matrix = np.concatenate([matrix, np.zeros((len(matrix), -count % RUN), np.uint8)], axis=1)
        logits = self.logits_in(matrix, np.arange(matrix.shape[1] // RUN))
        return logits[:, :count].reshape(2, *features.shape[1:])

    def logits_in(self, features: Array, runs: Array) -> Floats:
        """From uint8 features × whole runs of `RUN` columns, to 2 × the columns of the runs with these numbers."""
        if len(features) < self.feature_count:
            raise ValueError("too few features")
        logits = np.empty((2, RUN * len(runs)), np.float32)
        if len(runs):
            _add_up(np.ascontiguousarray(features).view(np.uint64), runs, *self._groups, logits)
        return logits

    @cached_property
    def _groups(self) -> tuple[Array, Array, Array]:
        """Whole groups of trees. Both values are in one number, so that one look-up and one addition serve both."""
        pairs = self.values[..., 0].astype(np.int32) + (self.values[..., 1].astype(np.int32) << 16)
        spare = (0, -len(pairs) % _GROUP), (0, 0)
        return (
            np.pad(self.rows, spare),
            np.pad(self.thresholds ^ 128, spare).view(np.int8),
            np.pad(pairs, spare).ravel(),
        )


def chances(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -30)))


@kernel(inline="always")
def _push(leaf: np.uint8, answer: bool) -> np.uint8:
    """Shifts the answer in from the top, as the mean with 0 or 255: one instruction, if written so."""
    mask = np.negative(np.uint8(answer))
    return np.subtract(np.bitwise_or(leaf, mask), np.right_shift(np.bitwise_xor(leaf, mask), np.uint8(1)))


@kernel(inline="always")
def find_leaves(features: Array, stride: int, start: int, rows: Array, thresholds: Array, leaves: Array) -> None:
    """One tree's leaf for some columns of a flattened matrix. Unsigned indices need no check for negative ones."""
    a, b = np.uint64(rows[0] * stride + start), np.uint64(rows[1] * stride + start)
    c, d = np.uint64(rows[2] * stride + start), np.uint64(rows[3] * stride + start)
    e, f = np.uint64(rows[4] * stride + start), np.uint64(rows[5] * stride + start)
    g, h = np.uint64(rows[6] * stride + start), np.uint64(rows[7] * stride + start)
    ta, tb, tc, td = thresholds[0], thresholds[1], thresholds[2], thresholds[3]
    te, tf, tg, th = thresholds[4], thresholds[5], thresholds[6], thresholds[7]
    for column in range(len(leaves)):
        at = np.uint64(column)
        leaf = _push(_push(np.uint8(0), features[a + at] > ta), features[b + at] > tb)
        leaf = _push(_push(_push(leaf, features[c + at] > tc), features[d + at] > td), features[e + at] > te)
        leaves[at] = _push(_push(_push(leaf, features[f + at] > tf), features[g + at] > tg), features[h + at] > th)


@kernel
def _add_up(words: Array, runs: Array, rows: Array, thresholds: Array, pairs: Array, logits: Floats) -> None:
    """`words` is features × runs. The chosen runs are gathered a chunk at a time, which stays in the cache."""
    gathered, leaves = np.empty(len(words) * _CHUNK // RUN, np.uint64), np.empty(_GROUP * _CHUNK, np.uint8)
    features, twos, sums = gathered.view(np.int8), leaves.view(np.uint16), np.empty(_CHUNK, np.int32)
    for start in range(0, len(runs), _CHUNK // RUN):
        chosen = runs[start : start + _CHUNK // RUN]
        count, whole = RUN * len(chosen), -(-RUN * len(chosen) // _VECTOR) * _VECTOR
        for row in range(len(words)):
            for at in range(len(chosen)):
                gathered[np.uint64(row * (_CHUNK // RUN) + at)] = words[row, np.uint64(chosen[at])] ^ _SIGNS
        sums[:] = 0
        for first in range(0, len(rows), _GROUP):
            for tree in range(_GROUP):
                own = leaves[tree * _CHUNK : tree * _CHUNK + whole]
                find_leaves(features, _CHUNK, 0, rows[first + tree], thresholds[first + tree], own)
            table = pairs[first << DEPTH :]
            for at in range(count // 2):
                even = odd = 0
                for tree in range(_GROUP):
                    two = twos[tree * (_CHUNK // 2) + at]
                    even, odd = even + table[(tree << DEPTH) + (two & 255)], odd + table[(tree << DEPTH) + (two >> 8)]
                sums[2 * at] += even
                sums[2 * at + 1] += odd
        lows, highs = logits[0, RUN * start :], logits[1, RUN * start :]
        for at in range(count):
            low = np.int16(sums[at])
            lows[at], highs[at] = low / np.float32(UNIT), ((sums[at] - low) >> 16) / np.float32(UNIT)
