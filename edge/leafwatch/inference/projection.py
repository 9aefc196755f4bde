"""Thousands of features reduced to their main axes, so that a model stays small."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import model_validator

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part, Vector, array_of, require
from leafwatch.kernels.jit import REORDER, kernel

_BY_KERNEL = 4  # rows; more go faster through BLAS


class Projection(Part):
    """A row becomes its place along each axis, the length of what the axes miss, and its last `passed` features."""

    kind: ClassVar[str] = "projection"

    centre: Vector
    scale: Vector
    axes: Annotated[Array, array_of(np.int8, 2)]
    steps: Vector  # an axis times its step has length 1
    passed: int

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.axes.shape == (len(self.steps), len(self.centre)), "its arrays differ in length")
        require(len(self.scale) == len(self.centre) >= self.passed >= 0, "its arrays differ in length")
        return self

    @property
    def size(self) -> int:
        return len(self.axes) + 1 + self.passed

    def apply(self, rows: Floats) -> Floats:
        scaled = np.ascontiguousarray((rows - self.centre) * self.scale, dtype=np.float32)
        if len(rows) > _BY_KERNEL:
            places = scaled @ self.axes.T.astype(np.float32)
        else:
            places = np.empty((len(rows), len(self.axes)), np.float32)
            _project(scaled, self.axes, places)
        places *= self.steps
        missed = np.sqrt(np.maximum(np.square(scaled).sum(axis=1) - np.square(places).sum(axis=1), 0))
        return np.column_stack([places, missed, rows[:, rows.shape[1] - self.passed :]])


@kernel(fastmath=REORDER)
def _project(rows: Floats, axes: Array, places: Floats) -> None:
    for number in range(len(rows)):
        for axis in range(len(axes)):
            row, direction, total = rows[number], axes[axis], np.float32(0)
            for feature in range(len(row)):
                total += row[feature] * np.float32(direction[feature])
            places[number, axis] = total
