"""Merging superpixels round by round. Every pair of neighbours on the way is a candidate for a leaf."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.core.arrays import Array, Floats
from leafwatch.gauge import superpixels as s
from leafwatch.gauge.filters import CHANCES, logit_bytes, smoothed
from leafwatch.gauge.view import CRESTS, EDGES, GRAIN, VALLEYS, VIEW_AREA, YELLOW, View
from leafwatch.kernels.jit import kernel

SHAPE_FEATURES = 39
PAIR_FEATURES = SHAPE_FEATURES + 34
LEAF_ROW, AREA_ROW, BORDER_ROW = 0, 1, SHAPE_FEATURES  # of those: the chance of leaf, the size, the border's strength

# The least logit at which two regions merge, in each round.
_ROUNDS = (4.0, 3.5, 3.0, 2.5, 2.0, 1.6, 1.2, 0.8, 0.4, 0.0, -0.4, -0.8, -1.3, -1.9, -2.6, -3.5)
_LEAST_CHANCE, _LEAST_AREA = 70, 65  # as bytes: a mean chance of leaf of 0.27, and 15 pixels
_FLAT, _CLEAR = 40, 112  # boundary logits, as bytes: one that divides nothing, and one that surely does
_TURN = 2 * np.pi / s.DIRECTIONS


class Candidates(NamedTuple):
    features: Array  # bytes × candidates
    runs: Array  # candidates × 2 × 2: for both halves, the first superpixel and their number along `following`
    following: Array  # for each superpixel, the next one of its region
    regions: Array  # the superpixels' sums
    labels: Array  # each pixel's superpixel
    pixels: Array  # H×W×8: light, red, yellow, grain, the chances of leaf and boundary, valleys and crests

    @property
    def areas(self) -> Array:
        return np.ascontiguousarray(self.regions[:, s.AREA])


class Segmentation:
    def __init__(self, view: View, logits: Floats) -> None:
        leaf, boundary = (logit_bytes(plane) for plane in logits)
        # Where two leaves touch with no edge between them, the neck of their outline divides them.
        depth = cv2.distanceTransform((boundary < _CLEAR).view(np.uint8), cv2.DIST_L2, 3)
        relief = cv2.addWeighted(np.maximum(smoothed(boundary), _FLAT), 1, depth, -1, 20, dtype=cv2.CV_8U)
        seeds = relief == cv2.erode(relief, np.ones((5, 5), np.uint8))
        self.leaf = cv2.LUT(leaf, CHANCES)
        count, self.labels = cv2.connectedComponents(seeds.view(np.uint8), connectivity=8)
        s.flood(boundary // 2 + relief // 2, self.labels)
        count = s.join_ground(self.labels, count, self.leaf)
        planes, edge = view.planes.stack, cv2.LUT(boundary, CHANCES)
        self._regions, self._ends, self._borders = s.describe(self.labels, count, leaf, edge, depth, planes)
        pixels = cv2.merge([*planes[: YELLOW + 1], planes[GRAIN], self.leaf, edge, planes[VALLEYS], planes[CRESTS]])
        self._basins = self._regions[:, : s.YELLOW + 1].copy(), self.labels, pixels
        self.following = np.zeros(count, np.int32)  # a region's superpixels are a linked list
        self._chains = np.column_stack([np.ones(count, np.int32), np.arange(count, dtype=np.int32)])  # length, last
        # What is known of the whole view: how sharp and how busy it gets, and how much leaf it holds.
        grain = np.sort(view.planes.stack[GRAIN, ::4, ::4], None)[-seeds.size // 160]
        busy, unsure = 2 * view.planes.stack[EDGES, ::4].mean(), 4 * np.minimum(self.leaf, ~self.leaf)[::4].mean()
        # The trees know views of one size, so a larger one is taken for several of those.
        foliage = self._regions[:, s.LEAF].sum() * min(VIEW_AREA / seeds.size, 1)
        self._frame = np.array([grain, busy, unsure, foliage + 1])

    def candidates(self, pairs: ObliviousTrees) -> Candidates:
        """Each superpixel and each pair met while merging, unless it is tiny or hardly looks like leaf."""
        runs: Array = np.zeros((len(self.following) - 1, 2, 2), np.int32)
        runs[:, 0, 0], runs[:, 0, 1] = np.arange(1, len(self.following)), 1
        singles = Candidates(_shapes(self._regions[1:], self._frame), runs, self.following, *self._basins)
        rounds = [singles, *self.merge(lambda features: pairs.logits(features)[0])]
        features = np.concatenate([one.features[:SHAPE_FEATURES] for one in rounds], axis=1)
        likely = np.flatnonzero((features[LEAF_ROW] >= _LEAST_CHANCE) & (features[AREA_ROW] >= _LEAST_AREA))
        runs = np.concatenate([one.runs for one in rounds])
        return singles._replace(features=features.take(likely, axis=1), runs=runs[likely])

    def merge(self, belong_together: Callable[[Array], Floats]) -> Iterator[Candidates]:
        """Yields each round's new pairs. The function gives logits for their features."""
        regions, ends, borders = self._regions, self._ends, self._borders
        logits: Floats = np.full(len(ends), np.nan, np.float32)  # NaN where a pair is new
        for least in _ROUNDS:
            if len(new := np.flatnonzero(np.isnan(logits))):
                features, runs = _pairs(regions, self._chains, ends, borders, new, self._frame)
                logits[new] = belong_together(features)
                yield Candidates(features, runs, self.following, *self._basins)
            ends, borders, logits = _merge(regions, self._chains, self.following, ends, borders, logits, least)


@kernel
def members(runs: Array, following: Array, room: Array) -> Array:
    """One candidate's superpixels, written into `room`."""
    count = 0
    for half in range(2):
        at = runs[half, 0]
        for _ in range(runs[half, 1]):
            room[count], count, at = at, count + 1, following[at]
    return room[:count]


@kernel(inline="always")
def _byte(value: float) -> np.uint8:
    return np.uint8(min(max(value, 0.0), 255.0))


@kernel
def _outline(region: Array) -> tuple[float, float, float]:
    """Solidity, the share of the hull's longest side, and how ragged the rim is; all from the support function."""
    hull = longest = around = 0.0
    for way in range(s.DIRECTIONS):
        before, after = (way + s.DIRECTIONS - 1) % s.DIRECTIONS, (way + 1) % s.DIRECTIONS
        reach = region[s.SUPPORT + way]
        side = (region[s.SUPPORT + before] + region[s.SUPPORT + after] - 2 * np.cos(_TURN) * reach) / np.sin(_TURN)
        hull, longest, around = hull + side * reach / 2, max(longest, side), around + side
    box = region[s.SUPPORT] + region[s.SUPPORT + 4] + region[s.SUPPORT + 8] + region[s.SUPPORT + 12]
    return region[s.AREA] / hull, longest / around, (region[s.RIM] + region[s.FRAME]) / (2 * box)


@kernel
def _skews(region: Array, x: float, y: float, angle: float, major: float, minor: float) -> tuple[float, float]:
    """Third moments along the main axis and across it. A leaf tapers along it, but is symmetrical across."""
    area, cos, sin = region[s.AREA], np.cos(angle), np.sin(angle)
    xx, xy, yy = region[s.XX] / area, region[s.XY] / area, region[s.YY] / area
    xxx, yyy = region[s.XXX] / area - 3 * x * xx + 2 * x**3, region[s.YYY] / area - 3 * y * yy + 2 * y**3
    xxy = region[s.XXY] / area - 2 * x * xy - y * xx + 2 * x * x * y
    xyy = region[s.XYY] / area - 2 * y * xy - x * yy + 2 * x * y * y
    along = cos**3 * xxx + 3 * cos * cos * sin * xxy + 3 * cos * sin * sin * xyy + sin**3 * yyy
    across = -(sin**3) * xxx + 3 * sin * sin * cos * xxy - 3 * sin * cos * cos * xyy + cos**3 * yyy
    bend = cos * (xxy + yyy) - sin * (xxx + xyy) - across
    return abs(along) / major**3, abs(across) / minor**3 + abs(bend) / (major * major * minor)


@kernel
def _shape(region: Array, frame: Array, features: Array, at: int) -> None:
    area, rim = region[s.AREA], max(region[s.RIM], 1)
    x, y, angle, major, minor = s.ellipse(region)
    solidity, straightness, raggedness = _outline(region)
    lopsided = 0.0
    for way in range(s.DIRECTIONS // 2):
        ahead, behind = region[s.SUPPORT + way], region[s.SUPPORT + way + s.DIRECTIONS // 2]
        lopsided = max(lopsided, abs(ahead - behind - 2 * (x * s.COSINES[way] + y * s.SINES[way])) / (ahead + behind))
    lengthwise, crosswise = _skews(region, x, y, angle, major, minor)
    leaf, light, green = region[s.LEAF] / area, region[s.LIGHT] / area, region[s.GREEN] / area
    values = (
        leaf,
        24 * np.log(area),
        300 * (solidity - 0.2),
        500 * straightness,
        250 * (raggedness - 0.95),
        400 * (area / (4 * np.pi * major * minor) - 0.4),
        255 * minor / major,
        60 * np.log(1 + minor),
        500 * lopsided,
        255 * region[s.FRAME] / (rim + region[s.FRAME]),
        2 * np.sqrt(max(region[s.LEAF2] / area - leaf * leaf, 0)),
        light,
        region[s.RED] / area,
        region[s.YELLOW] / area,
        green,
        4 * np.sqrt(max(region[s.LIGHT2] / area - light * light, 0)),
        4 * np.sqrt(max(region[s.GREEN2] / area - green * green, 0)),
        region[s.GRAIN] / area,
        160 * region[s.GRAIN] / area / (frame[0] + 1),
        2 * region[s.BUSY] / area,
        16 * np.sqrt(region[s.SEAMS] / np.sqrt(area) / 2),
        region[s.RIM + s.STRENGTH] / rim,
        255 * np.sqrt(max(region[s.RIM + s.WEAK], 0) / rim),
        region[s.RIM + s.BESIDE] / rim,
        region[s.RIM + s.SHARP] / rim,
        region[s.RIM + s.HUE] / rim,
        region[s.RIM + s.VALLEY] / rim,
        160 * region[s.RIM + s.VALLEY] / (region[s.RIM + s.SHARP] + 1),
        160 * region[s.RIM + s.CREST] / (region[s.RIM + s.SHARP] + 1),
        100 * (rim + region[s.FRAME]) / np.sqrt(area) / 4 - 80,
        100 * region[s.DEEPEST] / minor,
        400 * lengthwise,
        400 * crosswise,
        region[s.SURENESS] / area,
        frame[1],
        frame[2],
        255 * region[s.LEAF] / frame[3],
        255 * area / VIEW_AREA,
        255 * region[s.RIM + s.DEPTH] / rim / (minor + 1),
    )
    for row, value in enumerate(values):
        features[row, at] = _byte(value)


@kernel
def _shapes(regions: Array, frame: Array) -> Array:
    features = np.empty((SHAPE_FEATURES, len(regions)), np.uint8)
    for at in range(len(regions)):
        _shape(regions[at], frame, features, at)
    return features


@kernel
def _unite(one: Array, other: Array, union: Array) -> None:
    for column in range(s.SUPPORT):
        union[column] = one[column] + other[column]
    for column in range(s.SUPPORT, s.REGION_COLUMNS):
        union[column] = max(one[column], other[column])


@kernel
def _dissolve(border: Array, union: Array) -> None:
    for column in range(s.BORDER_COLUMNS):
        union[s.RIM + column] -= 2 * border[column]
    union[s.SEAMS] += border[s.STRENGTH] ** 2 / border[s.LENGTH] / 255


@kernel
def _pairs(regions: Array, chains: Array, ends: Array, borders: Array, new: Array, frame: Array) -> tuple[Array, Array]:
    features, runs = np.empty((PAIR_FEATURES, len(new)), np.uint8), np.empty((len(new), 2, 2), np.int32)
    union = np.empty(s.REGION_COLUMNS)
    for at in range(len(new)):
        first, second, border = ends[new[at], 0], ends[new[at], 1], borders[new[at]]
        if regions[first, s.AREA] > regions[second, s.AREA]:
            first, second = second, first
        small, large, length = regions[first], regions[second], border[s.LENGTH]
        runs[at, 0, 0], runs[at, 0, 1], runs[at, 1, 0], runs[at, 1, 1] = (
            first,
            chains[first, 0],
            second,
            chains[second, 0],
        )
        _unite(small, large, union)
        _dissolve(border, union)
        _shape(union, frame, features, at)
        a, b, strength = small[s.AREA], large[s.AREA], border[s.STRENGTH] / length
        small_solidity, large_solidity, solidity = _outline(small)[0], _outline(large)[0], _outline(union)[0]
        small_rest = (small[s.RIM + s.STRENGTH] - border[s.STRENGTH]) / max(small[s.RIM] - length, 1)
        large_rest = (large[s.RIM + s.STRENGTH] - border[s.STRENGTH]) / max(large[s.RIM] - length, 1)
        values = (
            strength,
            255 * border[s.WEAK] / length,
            border[s.BESIDE] / length,
            border[s.SHARP] / length,
            border[s.HUE] / length,
            border[s.VALLEY] / length,
            border[s.CREST] / length,
            45 * np.log(length),
            255 * length / (small[s.RIM] + small[s.FRAME]),
            255 * length / small[s.RIM],
            400 * length / (large[s.RIM] + large[s.FRAME]),
            80 * length / np.sqrt(a),
            24 * np.log(a),
            32 * np.log(b / a),
            small[s.LEAF] / a,
            large[s.LEAF] / b,
            128 + (small[s.LEAF] / a - large[s.LEAF] / b) / 2,
            128 + 2 * (small[s.LIGHT] / a - large[s.LIGHT] / b),
            4 * abs(small[s.LIGHT] / a - large[s.LIGHT] / b),
            128 + 2 * (small[s.RED] / a - large[s.RED] / b),
            6 * abs(small[s.RED] / a - large[s.RED] / b),
            6 * abs(small[s.YELLOW] / a - large[s.YELLOW] / b),
            4 * abs(small[s.GRAIN] / a - large[s.GRAIN] / b),
            300 * (small_solidity - 0.2),
            300 * (large_solidity - 0.2),
            128 + 800 * (solidity - large_solidity),
            128 + 100 * ((a + b) / solidity - b / large_solidity - a / small_solidity) / a,
            small_rest,
            large_rest,
            128 + (strength - small_rest) / 2,
            128 + (strength - large_rest) / 2,
            128 + (strength - small[s.BUSY] / a) / 2,
            255 * border[s.DEPTH] / length / (small[s.DEEPEST] + 1),
            255 * border[s.DEPTH] / length / (large[s.DEEPEST] + 1),
        )
        for row, value in enumerate(values):
            features[SHAPE_FEATURES + row, at] = _byte(value)
    return features, runs


@kernel
def _merge(
    regions: Array, chains: Array, following: Array, ends: Array, borders: Array, logits: Floats, least: float
) -> tuple[Array, Array, Floats]:
    """The likeliest pairs merge first. A region may take in several smaller ones, if they change it little."""
    owners, grown = np.arange(len(regions)), np.zeros(len(regions))
    for at in np.argsort(-logits, kind="mergesort"):
        small, large = ends[at, 0], ends[at, 1]
        if logits[at] < least:
            break
        if regions[small, s.AREA] > regions[large, s.AREA]:
            small, large = large, small
        if (
            owners[small] != small
            or owners[large] != large
            or grown[small]
            or 2 * grown[large] > regions[large, s.AREA] - grown[large]
        ):
            continue
        owners[small] = large
        grown[large] += regions[small, s.AREA]
        _unite(regions[small], regions[large], regions[large])
        following[chains[large, 1]] = small
        chains[large, 0], chains[large, 1] = chains[large, 0] + chains[small, 0], chains[small, 1]
    table, used = s.border_table(len(ends)), 0
    new_ends, new_borders, new_logits = np.empty_like(ends), np.zeros_like(borders), np.empty_like(logits)
    for at in range(len(ends)):
        one, other = owners[ends[at, 0]], owners[ends[at, 1]]
        if one == other:
            _dissolve(borders[at], regions[one])
            continue
        number = s.border_number(table, new_ends, used, one, other)
        used = max(used, number + 1)
        for column in range(s.BORDER_COLUMNS):
            new_borders[number, column] += borders[at, column]
        new_logits[number] = np.nan if grown[one] or grown[other] else logits[at]
    return new_ends[:used], new_borders[:used], new_logits[:used]
