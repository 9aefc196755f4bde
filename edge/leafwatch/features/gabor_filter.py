"""The eight Gabor filters of one scale, applied at every `stride`-th pixel.

A filter is separable: down the columns, then along the rows. The directions θ and 180° − θ share both passes, and every
pass is even or odd, so that opposite taps share a multiplication. Columns are first sorted by their remainder modulo
the stride, which puts the inputs of neighbouring samples side by side for the second pass.
"""

from functools import cache

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.kernels.jit import kernel
from leafwatch.kernels.lanes import LANES, load, splat, sqrt, store, zeros

RADII = (6, 9, 12, 17, 24)
DIRECTIONS = 8

# A row of taps: the envelope, then its products with the cosine and sine of k·sin(jπ/8)·distance for j = 1…4.
# Since cos(jπ/8) = sin((4 − j)π/8), the same rows serve the second pass.
PASSES = 9
_SHARE_OF_A_DIRECTION = np.full(1, 1 / DIRECTIONS, np.float32)


@cache
def filter_taps(scale: int) -> tuple[Floats, Floats]:
    """Taps by distance from the centre, which is halved as it is met twice; and each direction's constant c."""
    k = np.pi / 2 / np.sqrt(2) ** scale
    distances = np.arange(RADII[scale] + 1)
    envelope = np.exp(-0.5 * (distances * k / np.pi) ** 2)
    envelope[0] /= 2
    envelope /= 2 * envelope.sum()
    phases = np.outer(distances, k * np.sin(np.arange(5) * np.pi / DIRECTIONS))
    waves = envelope[:, None, None] * np.stack([np.cos(phases), np.sin(phases)], axis=2)
    gains = 2 * waves[:, :, 0].sum(axis=0)
    taps = np.delete(waves.reshape(len(distances), -1), 1, axis=1)
    return np.ascontiguousarray(taps, dtype=np.float32), (gains * gains[::-1]).astype(np.float32)


@kernel
def gather(plane: Floats, rows: Array, columns: Array, offset: np.float32, gathered: Floats) -> None:
    for y in range(len(rows)):
        source, target = plane[rows[y]], gathered[y]
        for x in range(len(columns)):
            target[x] = source[columns[x]] - offset


@kernel
def filter_columns(gathered: Floats, centre: int, taps: Floats, passes: Floats) -> None:
    """All nine first passes, for the row `centre`."""
    width = gathered.shape[1]
    for x in range(0, width, LANES):
        plain = cos1 = sin1 = cos2 = sin2 = cos3 = sin3 = cos4 = sin4 = zeros()
        for distance in range(len(taps)):
            below = load(gathered, (centre + distance) * width + x)
            above = load(gathered, (centre - distance) * width + x)
            even, odd, tap = below + above, below - above, distance * PASSES
            plain += even * splat(taps, tap)
            cos1 += even * splat(taps, tap + 1)
            sin1 += odd * splat(taps, tap + 2)
            cos2 += even * splat(taps, tap + 3)
            sin2 += odd * splat(taps, tap + 4)
            cos3 += even * splat(taps, tap + 5)
            sin3 += odd * splat(taps, tap + 6)
            cos4 += even * splat(taps, tap + 7)
            sin4 += odd * splat(taps, tap + 8)
        store(passes, x, plain)
        store(passes, x + width, cos1)
        store(passes, x + 2 * width, sin1)
        store(passes, x + 3 * width, cos2)
        store(passes, x + 4 * width, sin2)
        store(passes, x + 5 * width, cos3)
        store(passes, x + 6 * width, sin3)
        store(passes, x + 7 * width, cos4)
        store(passes, x + 8 * width, sin4)


@kernel
def filter_row(passes: Floats, places: Array, taps: Floats, constants: Floats, magnitudes: Floats) -> None:
    """The second passes. `places` has the columns to the right and left of the first sample, by distance."""
    width, count = passes.shape[1], magnitudes.shape[1]
    for x in range(0, count, LANES):
        blurred = real0 = imaginary0 = real4 = imaginary4 = zeros()
        for distance in range(len(taps)):
            right, left, tap = x + places[distance, 0], x + places[distance, 1], distance * PASSES
            ahead, behind, envelope = load(passes, right), load(passes, left), splat(taps, tap)
            blurred += (ahead + behind) * envelope
            real0 += (ahead + behind) * splat(taps, tap + 7)
            imaginary0 += (ahead - behind) * splat(taps, tap + 8)
            real4 += (load(passes, 7 * width + right) + load(passes, 7 * width + left)) * envelope
            imaginary4 += (load(passes, 8 * width + right) + load(passes, 8 * width + left)) * envelope
        bias = blurred * splat(constants, 0)
        real0, real4 = real0 - bias, real4 - bias
        store(magnitudes, x, sqrt(real0 * real0 + imaginary0 * imaginary0))
        store(magnitudes, 4 * count + x, sqrt(real4 * real4 + imaginary4 * imaginary4))

        for direction in range(1, 4):
            cosines, sines = (2 * direction - 1) * width + x, 2 * direction * width + x
            cos_cos = cos_sin = sin_cos = sin_sin = zeros()
            for distance in range(len(taps)):
                right, left, tap = places[distance, 0], places[distance, 1], distance * PASSES + 7 - 2 * direction
                cosine, sine = splat(taps, tap), splat(taps, tap + 1)
                ahead, behind = load(passes, cosines + right), load(passes, cosines + left)
                cos_cos += (ahead + behind) * cosine
                cos_sin += (ahead - behind) * sine
                ahead, behind = load(passes, sines + right), load(passes, sines + left)
                sin_cos += (ahead + behind) * cosine
                sin_sin += (ahead - behind) * sine
            cos_cos = cos_cos - blurred * splat(constants, direction)
            real, imaginary = cos_cos - sin_sin, sin_cos + cos_sin
            store(magnitudes, direction * count + x, sqrt(real * real + imaginary * imaginary))
            real, imaginary = cos_cos + sin_sin, sin_cos - cos_sin
            store(magnitudes, (DIRECTIONS - direction) * count + x, sqrt(real * real + imaginary * imaginary))


@kernel
def filter_plane(
    plane: Floats,
    layout: tuple[Array, Array, int, Array, Floats],
    taps: Floats,
    constants: Floats,
    gathered: Floats,
    scratch: Floats,
    energy: Floats,
    means: Floats,
) -> None:
    """`energy` gets each direction's weighted sum of magnitudes, and `means` each sample's mean over directions."""
    rows, columns, stride, places, weights = layout
    width, count = len(columns), weights.shape[1]
    passes = scratch[: PASSES * width].reshape(PASSES, width)
    magnitudes = scratch[PASSES * width :][: DIRECTIONS * count].reshape(DIRECTIONS, count)
    sums = scratch[-DIRECTIONS * count :]
    for at in range(len(sums)):
        sums[at] = 0
    # The filters ignore a constant. Taking one off makes a flat plane's answer exactly 0.
    gather(plane, rows, columns, plane[rows[len(rows) // 2], columns[0]], gathered)
    for row in range(len(weights)):
        filter_columns(gathered, row * stride + len(taps) - 1, taps, passes)
        filter_row(passes, places, taps, constants, magnitudes)
        for x in range(0, count, LANES):
            weight, total = load(weights, row * count + x), zeros()
            for direction in range(DIRECTIONS):
                at = direction * count + x
                magnitude = load(magnitudes, at)
                store(sums, at, load(sums, at) + weight * magnitude)
                total += magnitude
            store(means, row * count + x, total * splat(_SHARE_OF_A_DIRECTION, 0))
    for direction in range(DIRECTIONS):
        whole = 0.0
        for x in range(count):
            whole += sums[direction * count + x]
        energy[direction] = max(whole, 0.0)
