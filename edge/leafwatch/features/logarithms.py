"""Logarithms of covariance matrices, without their eigenvectors.

For 1 ≤ x ≤ 10⁴, log x is within 0.0002 of a + Σ w / (x + s) with eight shifts s. The same holds of a matrix, whose
eight shifted inverses are worked out side by side, one in each lane.
"""

from functools import cache

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.kernels.jit import kernel
from leafwatch.kernels.lanes import LANES, load, splat, store, zeros

_RANGE = 1e4
_SHIFTS = np.geomspace(0.2, 5 * _RANGE, LANES, dtype=np.float32)


def matrix_logarithms(covariances: Array, floor: float) -> Floats:
    """The log-Euclidean map: N×C×C → log(covariance + floor × I), where the Euclidean distance suits covariances.

    A variance of more than 10⁴ times the floor counts for less than it should.

    >>> matrix_logarithms(np.diag([np.e**2 - 1, 0])[None], floor=1).round(2).tolist()
    [[[2.0, 0.0], [0.0, 0.0]]]
    """
    identity = np.eye(covariances.shape[1], dtype=np.float32)
    scaled = (covariances / floor + identity).astype(np.float32)
    coefficients = _coefficients()
    logarithms = np.tile(np.float32(coefficients[0] + np.log(floor)) * identity, (len(scaled), 1, 1))
    _add_inverses(scaled, _SHIFTS, coefficients[1:], logarithms)
    return logarithms


@cache
def _coefficients() -> Floats:
    x = np.geomspace(1, _RANGE, 200)[:, None]
    terms = np.hstack([x**0, 1 / (x + _SHIFTS)])
    scales = terms.max(axis=0)
    return (np.linalg.lstsq(terms / scales, np.log(x[:, 0]), rcond=None)[0] / scales).astype(np.float32)


@kernel
def _add_inverses(matrices: Floats, shifts: Floats, weights: Floats, sums: Floats) -> None:
    """By the sweep operator on the lower triangle, which leaves the inverse's negative."""
    size = matrices.shape[1]
    swept, pivots = np.empty((size, size, LANES), np.float32), np.empty((size, LANES), np.float32)
    one = np.ones(1, np.float32)
    for matrix in range(len(matrices)):
        for row in range(size):
            for column in range(row + 1):
                value = splat(matrices, (matrix * size + row) * size + column)
                store(swept, (row * size + column) * LANES, value + load(shifts, 0) if row == column else value)
        for pivot in range(size):
            for row in range(size):
                store(pivots, row * LANES, load(swept, (max(row, pivot) * size + min(row, pivot)) * LANES))
            inverse = splat(one, 0) / load(pivots, pivot * LANES)
            for row in range(size):
                share = load(pivots, row * LANES) * inverse
                for column in range(row + 1):
                    at = (row * size + column) * LANES
                    store(swept, at, load(swept, at) - share * load(pivots, column * LANES))
            for row in range(size):
                store(swept, (max(row, pivot) * size + min(row, pivot)) * LANES, load(pivots, row * LANES) * inverse)
            store(swept, pivot * (size + 1) * LANES, zeros() - inverse)
        for row in range(size):
            for column in range(row + 1):
                total = sums[matrix, row, column]
                for lane in range(LANES):
                    total -= weights[lane] * swept[row, column, lane]
                sums[matrix, row, column] = sums[matrix, column, row] = total
