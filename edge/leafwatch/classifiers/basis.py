"""The similarity of a row to each of a kernel machine's vectors."""

import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part, Vector, array_of, require
from leafwatch.kernels.jit import kernel
from leafwatch.kernels.lanes import LANES, load, splat, store, whole_lanes, zeros

KernelName = Literal["linear", "poly", "rbf", "sigmoid"]

_LINEAR, _POLY, _RBF, _SIGMOID = range(4)
_BLOCK = 4 * LANES  # vectors compared at once
_MOST_PADDED_ELEMENTS = 2**26


def _check_vectors(given: object) -> Array:
    compact = isinstance(given, np.ndarray) and given.dtype in (np.int8, np.float16)
    return array_of(given.dtype.type if compact else np.float32, 2).func(given)  # type: ignore[attr-defined,call-arg]


class KernelBasis(Part):
    """The support vectors of a kernel machine, and its kernel function.

    With x = (row − centre) × scale and v = vector × step, the kernels are scikit-learn's. linear: x·v;
    poly: (γ x·v + offset)^degree; rbf: exp(−γ |x − v|²); sigmoid: tanh(γ x·v + offset).

    >>> zero, one, vectors = np.zeros(1), np.ones(1), np.array([[0], [3]])
    >>> basis = KernelBasis(function="rbf", gamma=math.log(2), centre=zero, scale=one, vectors=vectors, step=one)
    >>> basis.similarities(np.float32([[1]]))[0, :2].round(6).tolist()
    [0.5, 0.0625]
    """

    kind: ClassVar[str] = "kernel-basis"

    function: KernelName
    gamma: float = Field(ge=0)
    offset: float = 0.0
    degree: int = Field(default=3, ge=0, le=20)
    centre: Vector
    scale: Vector
    vectors: Annotated[Array, PlainValidator(_check_vectors)]  # N×features, as float32, float16 or int8
    step: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.vectors.size > 0, "it has no vectors")
        require(len(self.centre) == len(self.scale) == len(self.step) == self.vectors.shape[1], "its arrays differ")
        require(whole_lanes(len(self.vectors), _BLOCK) * len(self.step) <= _MOST_PADDED_ELEMENTS, "it is too large")
        return self

    def similarities(self, rows: Floats) -> Array:
        """N×features, as contiguous float32 → N×vectors. Columns past the last vector are padding."""
        blocks, settings = self._prepared
        if rows.shape[1] != blocks.shape[1]:
            raise ValueError(f"expected rows of {blocks.shape[1]} features, not {rows.shape[1]}")
        similarities = np.empty((len(rows), len(blocks) * _BLOCK))
        _compare(rows, self.centre, self.scale, self.step, blocks, *settings, similarities)
        return similarities

    @cached_property
    def _prepared(self) -> tuple[Array, tuple[int, float, float, int]]:
        count, features = self.vectors.shape
        padded = np.zeros((whole_lanes(count, _BLOCK), features), np.int8 if self.vectors.itemsize == 1 else np.float32)
        padded[:count] = self.vectors
        blocks = np.ascontiguousarray(padded.reshape(-1, _BLOCK, features).transpose(0, 2, 1))
        return blocks, (get_args(KernelName).index(self.function), self.gamma, self.offset, self.degree)


@kernel
def _compare(
    rows: Floats,
    centre: Floats,
    scale: Floats,
    step: Floats,
    blocks: Array,
    function: int,
    gamma: float,
    offset: float,
    degree: int,
    similarities: Array,
) -> None:
    features = len(centre)
    scaled = np.empty(features + _BLOCK, np.float32)  # and after them, a block's sums
    for row in range(len(rows)):
        for feature in range(features):
            scaled[feature] = (rows[row, feature] - centre[feature]) * scale[feature]
        for block in range(len(blocks)):
            _sum_block(scaled, step, blocks, block, function == _RBF)
            for lane in range(_BLOCK):
                value: Any = np.float64(scaled[features + lane])
                if function == _RBF:
                    value = math.exp(-gamma * value)
                elif function == _SIGMOID:
                    value = math.tanh(gamma * value + offset)
                elif function == _POLY:
                    value = math.pow(gamma * value + offset, float(degree))
                similarities[row, block * _BLOCK + lane] = value


@kernel
def _sum_block(scaled: Floats, step: Floats, blocks: Array, block: int, distances: bool) -> None:
    """Squared distances, or else dot products."""
    features = len(step)
    first = second = third = fourth = zeros()
    for feature in range(features):
        at = (block * features + feature) * _BLOCK
        x, unit = splat(scaled, feature), splat(step, feature)
        a, b = load(blocks, at), load(blocks, at + LANES)
        c, d = load(blocks, at + 2 * LANES), load(blocks, at + 3 * LANES)
        if distances:
            a, b, c, d = x - a * unit, x - b * unit, x - c * unit, x - d * unit
            first, second, third, fourth = first + a * a, second + b * b, third + c * c, fourth + d * d
        else:
            x = x * unit
            first, second, third, fourth = first + a * x, second + b * x, third + c * x, fourth + d * x
    store(scaled, features, first)
    store(scaled, features + LANES, second)
    store(scaled, features + 2 * LANES, third)
    store(scaled, features + 3 * LANES, fourth)
