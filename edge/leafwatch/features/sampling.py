"""The mean of a smooth function over a mask, from samples on a coarse grid."""

from functools import cache

import numpy as np

from leafwatch.core.arrays import Array, Floats, Mask
from leafwatch.kernels.jit import REORDER, kernel
from leafwatch.kernels.lanes import whole_lanes


def sample_weights(mask: Mask, stride: int) -> tuple[Floats, int]:
    """Quadrature weights for cubic Lagrange interpolation, and how many of their columns are not padding.

    Their dot product with the samples is the mean of the interpolated function over the mask. The first sample lies one
    stride before the mask, as the cubic needs two a side. Here is the mean of x over the columns 0 to 8:

    >>> weights, columns = sample_weights(np.ones((9, 9), bool), stride=3)
    >>> x = 3 * (np.arange(columns) - 1)
    >>> round(float((weights[:, :columns] * x).sum()), 4)
    4.0
    """
    rows, columns = ((side - 1) // stride + 4 for side in mask.shape)
    weights = np.zeros((rows, whole_lanes(columns)), np.float32)
    _spread(np.ascontiguousarray(mask), _cubic_shares(stride), np.zeros((rows, mask.shape[1]), np.float32), weights)
    return weights, columns


@kernel
def fill_reflected(indices: Array, first: int, run: int, stride: int, length: int) -> None:
    """Positions from `first` on, sorted by their remainder modulo the stride, `run` of each remainder.

    They index a side that is mirrored at both ends without repeating its end pixels.
    """
    period = max(2 * length - 2, 1)
    for at in range(len(indices)):
        position = (first + at % run * stride + at // run) % period
        indices[at] = min(position, period - position)


@cache
def _cubic_shares(stride: int) -> Floats:
    """Lagrange's weights of the samples at −1, 0, 1 and 2, for each pixel from the second up to the third."""
    t = np.arange(stride) / stride
    shares = [
        -t * (t - 1) * (t - 2),
        3 * (t + 1) * (t - 1) * (t - 2),
        -3 * (t + 1) * t * (t - 2),
        (t + 1) * t * (t - 1),
    ]
    return (np.stack(shares, axis=1) / 6).astype(np.float32)


@kernel(fastmath=REORDER)
def _spread(mask: Mask, shares: Floats, spread: Floats, weights: Floats) -> None:
    """Down the columns into `spread`, and then along its rows."""
    stride, area = len(shares), 0
    for y in range(len(mask)):
        source = mask[y]
        for x in range(len(source)):
            area += source[x]
        for neighbour in range(4):
            share, target = shares[y % stride, neighbour], spread[y // stride + neighbour]
            for x in range(len(source)):
                target[x] += share * np.float32(source[x])
    scale = np.float32(1 / max(area, 1))
    for row in range(len(spread)):
        for phase in range(stride):
            values = spread[row, phase::stride]
            for neighbour in range(4):
                share, sums = shares[phase, neighbour] * scale, weights[row, neighbour:]
                for sample in range(len(values)):
                    sums[sample] += share * values[sample]
