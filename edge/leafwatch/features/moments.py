"""Weighted means and covariances of many samples, under several weightings at once."""

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.kernels.jit import kernel
from leafwatch.kernels.lanes import LANES, load, store

WEIGHTINGS = 6
BATCH = 256  # samples; a batch of every channel stays in the first-level cache


def weighted_covariances(samples: Floats, weights: Floats) -> tuple[Array, Array]:
    """Weighted region covariances: Σw(x − μ)(x − μ)ᵀ / Σw, and the means μ, under each weighting.

    `samples` is batches × channels × BATCH, and `weights` batches × WEIGHTINGS × BATCH. The last channel must be 1
    throughout, and is left out of the results. Channels come in an even number.

    >>> samples = np.ones((1, 2, BATCH), np.float32)
    >>> samples[0, 0, ::2] = 5
    >>> means, covariances = weighted_covariances(samples, np.ones((1, WEIGHTINGS, BATCH), np.float32))
    >>> means[0].item(), covariances[0].item()
    (3.0, 4.0)
    """
    batches, channels, _ = samples.shape
    if samples.shape[2] != BATCH or channels % 2 or weights.shape != (batches, WEIGHTINGS, BATCH):
        raise ValueError(f"cannot take samples of shape {samples.shape} with weights of shape {weights.shape}")
    sums = np.zeros((channels * (channels + 2) // 4, 2, WEIGHTINGS, LANES), np.float32)
    _add_products(samples, weights, sums)
    moments = np.empty((WEIGHTINGS, channels, channels))
    _unpack(sums, moments)
    moments /= np.maximum(moments[:, -1:, -1:], 1e-30)
    means = moments[:, -1, :-1]
    return means, moments[:, :-1, :-1] - means[:, :, None] * means[:, None, :]


@kernel
def _add_products(samples: Floats, weights: Floats, sums: Floats) -> None:
    """Each channel times two others at a time: twelve sums, which fit in the registers."""
    batches, channels, _ = samples.shape
    for batch in range(batches):
        at, base, weight_base = 0, batch * channels * BATCH, batch * WEIGHTINGS * BATCH
        for first in range(0, channels, 2):
            for other in range(first, channels):
                a0, a1, a2 = load(sums, at), load(sums, at + LANES), load(sums, at + 2 * LANES)
                a3, a4, a5 = load(sums, at + 3 * LANES), load(sums, at + 4 * LANES), load(sums, at + 5 * LANES)
                b0, b1, b2 = load(sums, at + 6 * LANES), load(sums, at + 7 * LANES), load(sums, at + 8 * LANES)
                b3, b4, b5 = load(sums, at + 9 * LANES), load(sums, at + 10 * LANES), load(sums, at + 11 * LANES)
                for lane in range(0, BATCH, LANES):
                    shared = load(samples, base + other * BATCH + lane)
                    a = shared * load(samples, base + first * BATCH + lane)
                    b = shared * load(samples, base + (first + 1) * BATCH + lane)
                    weight = load(weights, weight_base + lane)
                    a0, b0 = a0 + a * weight, b0 + b * weight
                    weight = load(weights, weight_base + BATCH + lane)
                    a1, b1 = a1 + a * weight, b1 + b * weight
                    weight = load(weights, weight_base + 2 * BATCH + lane)
                    a2, b2 = a2 + a * weight, b2 + b * weight
                    weight = load(weights, weight_base + 3 * BATCH + lane)
                    a3, b3 = a3 + a * weight, b3 + b * weight
                    weight = load(weights, weight_base + 4 * BATCH + lane)
                    a4, b4 = a4 + a * weight, b4 + b * weight
                    weight = load(weights, weight_base + 5 * BATCH + lane)
                    a5, b5 = a5 + a * weight, b5 + b * weight
                for total in (a0, a1, a2, a3, a4, a5, b0, b1, b2, b3, b4, b5):
                    store(sums, at, total)
                    at += LANES


@kernel
def _unpack(sums: Floats, moments: Array) -> None:
    channels, pair = moments.shape[1], 0
    for first in range(0, channels, 2):
        for other in range(first, channels):
            for side in range(2):
                for weighting in range(WEIGHTINGS):
                    total = 0.0
                    for lane in range(LANES):
                        total += sums[pair, side, weighting, lane]
                    moments[weighting, first + side, other] = moments[weighting, other, first + side] = total
            pair += 1
