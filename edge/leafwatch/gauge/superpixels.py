"""The watershed of a boundary map, and the graph of its basins."""

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.gauge import view
from leafwatch.gauge.filters import CHANCES
from leafwatch.kernels.jit import kernel

# A region's columns. They add up when regions merge, except that the border between them leaves the rim.
AREA, X, Y, XX, XY, YY, XXX, XXY, XYY, YYY = range(10)
LEAF, LEAF2, SURENESS, LIGHT, RED, YELLOW, GREEN, LIGHT2, GREEN2, GRAIN, BUSY, FRAME, SEAMS = range(10, 23)
RIM = 23  # and on: the sums of its borders
# A border's columns.
LENGTH, STRENGTH, WEAK, BESIDE, SHARP, HUE, VALLEY, CREST, DEPTH = range(9)
BORDER_COLUMNS = 9
SUPPORT = RIM + BORDER_COLUMNS  # and on: how far the region reaches in each direction
DIRECTIONS = 16
DEEPEST = SUPPORT + DIRECTIONS  # the furthest that it gets from a boundary
REGION_COLUMNS = DEEPEST + 1
GROUND = 0  # the one region of all that is surely no leaf

COSINES, SINES = (wave(np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS) for wave in (np.cos, np.sin))
_SURELY_GROUND = 12  # of 255
_WEAK = 64


@kernel(inline="always")
def ellipse(region: Array) -> tuple[float, float, float, float, float]:
    """The centroid, the angle of the main axis, and the deviations along it and across it."""
    area = region[AREA]
    x, y = region[X] / area, region[Y] / area
    xx, xy, yy = region[XX] / area - x * x + 0.083, region[XY] / area - x * y, region[YY] / area - y * y + 0.083
    spread = np.sqrt((xx - yy) ** 2 + 4 * xy * xy)
    major, minor = np.sqrt((xx + yy + spread) / 2), np.sqrt(max(xx + yy - spread, 0.01) / 2)
    return x, y, np.arctan2(2 * xy, xx - yy) / 2, major, minor


@kernel
def flood(relief: Array, labels: Array) -> None:
    """Meyer's watershed without lines, with a queue for each of the 256 levels. `labels` has the seeds, and 0."""
    width, heights, owners = relief.shape[1], relief.ravel(), labels.reshape(-1)
    count = len(heights)
    firsts, lasts, following = np.full(256, -1, np.int32), np.full(256, -1, np.int32), np.full(count, -1, np.int32)
    for at in range(count):
        if owners[at]:
            _enqueue(firsts, lasts, following, heights[at], at)
    for level in range(256):
        at = firsts[level]
        while at >= 0:
            x = at % width
            for other in (at - 1 if x else -1, at + 1 if x + 1 < width else -1, at - width, at + width):
                if 0 <= other < count and not owners[other]:
                    owners[other] = owners[at]
                    _enqueue(firsts, lasts, following, np.maximum(level, heights[other]), other)
            at = following[at]


@kernel(inline="always")
def _enqueue(firsts: Array, lasts: Array, following: Array, level: int, at: int) -> None:
    if firsts[level] < 0:
        firsts[level] = at
    else:
        following[lasts[level]] = at
    lasts[level] = at


@kernel
def join_ground(labels: Array, count: int, leaf: Array) -> int:
    """Number the basins anew, with those that are surely no leaf as `GROUND`. Returns how many numbers there are."""
    owners, chances, excess = labels.reshape(-1), leaf.ravel(), np.zeros(count, np.int32)
    for at in range(len(owners)):
        excess[owners[at]] += np.int32(chances[at]) - _SURELY_GROUND
    numbers = np.cumsum(excess > 0) * (excess > 0)
    for at in range(len(owners)):
        owners[at] = numbers[owners[at]]
    return int(numbers.max()) + 1


@kernel(inline="always")
def border_number(table: Array, ends: Array, used: int, one: int, other: int) -> int:
    """Looks two regions up in a hash table of borders. If they have none yet, it is number `used`."""
    low, high = min(one, other), max(one, other)
    slot = (low * 7919 + high * 31) & (len(table) - 1)
    while table[slot] >= 0 and (ends[table[slot], 0] != low or ends[table[slot], 1] != high):
        slot = (slot + 1) & (len(table) - 1)
    if table[slot] < 0:
        table[slot], ends[used, 0], ends[used, 1] = used, low, high
    return table[slot]


@kernel(inline="always")
def border_table(borders: int) -> Array:
    return np.full(2 << int(np.log2(borders + 1) + 1), -1, np.int32)


@kernel
def describe(
    labels: Array, count: int, leaf: Array, boundary: Array, depth: Floats, planes: Array
) -> tuple[Array, Array, Floats]:
    """The regions, the two regions of each border, and the borders. `leaf` has logits, and `boundary` chances."""
    height, width = labels.shape
    regions = np.zeros((count, REGION_COLUMNS))
    regions[:, SUPPORT:] = -1e9
    most = 8 * count + 8  # the basins make a nearly planar graph, and each may also touch the ground
    table, ends, borders = border_table(most), np.empty((most, 2), np.int32), np.zeros((most, BORDER_COLUMNS))
    used = 0
    for y in range(height):
        for x in range(width):
            own = labels[y, x]
            for v, u in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
                if labels[v, u] != own:
                    at = border_number(table, ends, used, own, labels[v, u])
                    used = max(used, at + 1)
                    strength = max(boundary[y, x], boundary[v, u])
                    borders[at, LENGTH] += 1
                    borders[at, STRENGTH] += strength
                    borders[at, WEAK] += strength < _WEAK
                    borders[at, DEPTH] += min(depth[y, x], depth[v, u], 200)
                    borders[at, BESIDE] += CHANCES[min(leaf[y, x], leaf[v, u])]
                    for column in range(4):
                        borders[at, SHARP + column] += max(
                            planes[view.EDGES + column, y, x], planes[view.EDGES + column, v, u]
                        )
            if own == GROUND:
                continue
            chance, light, green = (
                float(CHANCES[leaf[y, x]]),
                float(planes[view.LIGHT, y, x]),
                float(planes[view.GREEN, y, x]),
            )
            red, yellow, grain = planes[view.RED, y, x], planes[view.YELLOW, y, x], planes[view.GRAIN, y, x]
            moments = (1, x, y, x * x, x * y, y * y, x * x * x, x * x * y, x * y * y, y * y * y)
            for column, moment in enumerate(moments):
                regions[own, column] += moment
            look = (light, float(red), float(yellow), green, light * light, green * green, float(grain))
            for column, value in enumerate((chance, chance * chance, float(leaf[y, x])) + look):  # noqa: RUF005
                regions[own, LEAF + column] += value
            regions[own, DEEPEST] = max(regions[own, DEEPEST], min(depth[y, x], 200))
            regions[own, BUSY] += boundary[y, x]
            regions[own, FRAME] += (x == 0) + (y == 0) + (x == width - 1) + (y == height - 1)
            if x == 0 or x == width - 1 or labels[y, x - 1] != own or labels[y, x + 1] != own:
                for way in range(DIRECTIONS):
                    reach = x * COSINES[way] + y * SINES[way] + 0.5
                    regions[own, SUPPORT + way] = max(regions[own, SUPPORT + way], reach)
    for at in range(used):
        for column in range(BORDER_COLUMNS):
            regions[ends[at, 0], RIM + column] += borders[at, column]
            regions[ends[at, 1], RIM + column] += borders[at, column]
    kept = ends[:used, 0] != GROUND
    return regions, ends[:used][kept], borders[:used][kept]
