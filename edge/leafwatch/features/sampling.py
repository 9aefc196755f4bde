"""The mean of a smooth function over a mask, from samples on a coarse grid."""

from functools import cache

import numpy as np

from leafwatch.arrays import Array, Floats, Mask
from leafwatch.jit import kernel


def sample_count(length: int, stride: int) -> int:
    """Samples along a side. The first lies one stride before it, since cubic interpolation needs two on either hand."""
    return (length - 1) // stride + 4


def sample_weights(mask: Mask, stride: int) -> Floats:
    """Weights whose dot product with the samples is the sum of their cubic interpolation over the mask."""
    weights = mask.astype(np.float32)
    for _ in range(2):
        spread = np.zeros((sample_count(len(weights), stride), weights.shape[1]), np.float32)
        _spread_rows(weights, _cubic_shares(stride), spread)
        weights = np.ascontiguousarray(spread.T)
    return weights


def reflect(positions: Array, length: int) -> Array:
    """Indices into a side that is mirrored at both ends without repeating its end pixels."""
    period = max(2 * length - 2, 1)
    positions = positions % period
    return np.minimum(positions, period - positions).astype(np.uint32)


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


@kernel(fastmath={"contract"})
def _spread_rows(values: Floats, shares: Floats, spread: Floats) -> None:
    stride = len(shares)
    for y in range(len(values)):
        source = values[y]
        for neighbour in range(4):
            share, target = shares[y % stride, neighbour], spread[y // stride + neighbour]
            if share != 0:
                for x in range(len(source)):
                    target[x] += share * source[x]
