"""Colour as bytes, against a reference: one colour, or the mean of some kind of pixel nearby."""

from collections.abc import Sequence

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.gauge.filters import smoothed, to_byte
from leafwatch.kernels.jit import REORDER, kernel

_BLOCK = 4  # pixels a side
_PRIOR = np.float32(0.03)  # the weight of the whole picture's mean
_FAST = REORDER | {"nnan"}


def against(colour: Floats, reference: Sequence[float], gains: Sequence[float], into: Array) -> Array:
    """Three planes, which are 128 where the colour is that of the reference."""
    _weigh(colour.reshape(3, -1), np.array([reference, gains], np.float32), into.reshape(3, -1))
    return into


def against_nearby(colour: Floats, weights: Array, gains: Sequence[float]) -> Array:
    """The same against a local mean, and a fourth plane of how far the colour is from that. Weights are squared bytes.

    The mean is a normalised convolution. Far from any weight, it is the mean of all.
    """
    sums = np.empty((len(weights) // _BLOCK, weights.shape[1] // _BLOCK, 4), np.float32)
    _sum_blocks(colour, weights, sums)
    planes = np.empty((4, *weights.shape), np.uint8)
    _compare(colour, smoothed(sums, 9) + _PRIOR * np.float32(cv2.mean(sums)), np.array(gains, np.float32), planes)
    return planes


@kernel(fastmath=_FAST)
def _weigh(colour: Floats, settings: Floats, planes: Array) -> None:
    for plane in range(3):
        zero, gain = settings[0, plane], settings[1, plane]
        for at in range(colour.shape[1]):
            planes[plane, at] = to_byte(np.float32(128) + gain * (colour[plane, at] - zero))


@kernel(fastmath=REORDER)
def _sum_blocks(colour: Floats, weights: Array, sums: Floats) -> None:
    """The means, over each block, of each weighted plane and of the weights."""
    width = weights.shape[1]
    columns, shares = np.empty((4, width), np.float32), np.empty(width, np.float32)
    for top in range(len(sums)):
        columns[:] = 0
        for y in range(_BLOCK * top, _BLOCK * (top + 1)):
            for x in range(width):
                shares[x] = (np.float32(weights[y, x]) * np.float32(1 / (255 * _BLOCK))) ** 2
                columns[3, x] += shares[x]
            for plane in range(3):
                for x in range(width):
                    columns[plane, x] += shares[x] * colour[plane, y, x]
        for x in range(sums.shape[1]):
            for plane in range(4):
                total = np.float32(1e-6)
                for within in range(_BLOCK):
                    total += columns[plane, _BLOCK * x + within]
                sums[top, x, plane] = total


@kernel(inline="always")
def _between(at: int, blocks: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The two blocks that a pixel lies between, and the second one's share."""
    place = min(max((at + 0.5) / _BLOCK - 0.5, 0.0), blocks - 1.0)
    return np.uint64(place), np.uint64(min(int(place) + 1, blocks - 1)), np.float32(place - int(place))


@kernel(fastmath=_FAST)
def _compare(colour: Floats, sums: Floats, gains: Floats, planes: Array) -> None:
    """The means are enlarged across first, and then down, a row at a time."""
    (height, width), (rows, columns, _) = colour.shape[1:], sums.shape
    means, squares = np.empty((3, rows, width), np.float32), np.empty(width, np.float32)
    for row in range(rows):
        for column in range(columns):
            for plane in range(3):
                sums[row, column, plane] /= sums[row, column, 3]
    for x in range(width):
        left, right, share = _between(x, columns)
        for row in range(rows):
            for plane in range(3):
                means[plane, row, x] = sums[row, left, plane] + share * (
                    sums[row, right, plane] - sums[row, left, plane]
                )
    for y in range(height):
        above, below, share = _between(y, rows)
        squares[:] = 0
        for plane, scale in enumerate((1.0, 3.0, 1.5)):
            gain, weight = gains[plane], np.float32(scale * scale)
            for x in range(width):
                upper = means[plane, above, x]
                contrast = colour[plane, y, x] - upper - share * (means[plane, below, x] - upper)
                planes[plane, y, x] = to_byte(np.float32(128) + gain * contrast)
                squares[x] += weight * contrast * contrast
        for x in range(width):
            planes[3, y, x] = to_byte(np.float32(150) * np.sqrt(np.sqrt(squares[x])))
