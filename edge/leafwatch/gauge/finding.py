"""Finding every leaf: trees mark boundaries, a watershed's basins merge, and trees score each region on the way."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.core.arrays import Array, Image, Mask
from leafwatch.core.parts import Part
from leafwatch.gauge.choosing import choose
from leafwatch.gauge.filters import CHANCES, logit_bytes
from leafwatch.gauge.merging import Segmentation
from leafwatch.gauge.rejoining import lone_leaf, rejoin
from leafwatch.gauge.view import GLANCE_AREA, GRAIN, TINT, VIEW_AREA, View, view_size
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE, edge_share, largest_region

LEAST_SCORE = 0.2

_DOUBTFUL, _SURE = 0.5, 0.75  # scores
_LONE_SCORE = 0.95  # what the trees would give the usual leaf that `lone_leaf` finds
_SPECK = 3  # pixels of a view
_PLAIN, _ALIKE = 0.4, 0.08  # of the frame's edge; in log colour
_LEAST_PIXELS = 150  # of the photo
_FOLIAGE, _LEAST_FOLIAGE, _MOST_TOUCHED = 100, 0.02, 0.15  # a chance of leaf, as a byte; of the view; of an outline
_WANTED_AREA, _WANTED_WIDTH = 700, 10  # of a typical leaf, in a view
_LARGEST_VIEW = 16 * VIEW_AREA


@dataclass(frozen=True)
class Region:
    """A leaf's rough outline."""

    mask: Mask  # within its box in a view
    corner: Array  # of that box in the photo; x and y, as all pairs here
    zoom: Array  # photo pixels to one of the view's
    score: float  # the overlap (IoU) with a whole leaf that it is expected to have; for foliage, its chance of leaf
    apart: bool  # no other foliage touches it
    sharpness: float = 0  # its mean grain in the view
    light: float = 0  # and its mean green
    known: bool = False  # the last photo of a series had a leaf here

    @cached_property
    def area(self) -> float:
        return float(np.count_nonzero(self.mask) * self.zoom.prod())

    @property
    def extent(self) -> Array:
        return self.zoom * self.mask.shape[::-1]


class Found(NamedTuple):
    regions: list[Region]  # the most prominent first
    foliage: Array  # a small view of the chance of leaf, from 0 to 255


class LeafFinder(Part):
    kind: ClassVar[str] = "leaf-finder"

    pixels: tuple[ObliviousTrees, ...]  # leaf and boundary; each stage corrects the one before
    pairs: ObliviousTrees  # whether two regions are parts of one thing
    regions: ObliviousTrees  # a region's overlap with a leaf that is worth listing, and with any leaf
    profiles: ObliviousTrees  # the same, from its radial profile too
    rivals: ObliviousTrees  # the same, knowing how the regions that overlap it scored

    def find(self, bgr: Image) -> Found:
        """A glance will do for one large leaf on a card. Where the leaves turn out to be small, it looks closer."""
        plain = _has_plain_ground(bgr)
        if plain and _is_one_clear_leaf(*(glance := self._look(bgr, GLANCE_AREA, plain, hasty=True))):
            return Found(glance[0], cv2.resize(glance[1], None, fx=2, fy=2))
        regions, foliage = self._look(bgr, VIEW_AREA, plain)
        zoom = np.divide(bgr.shape[1::-1], foliage.shape[::-1])
        if closer := _closer_look(regions, foliage, zoom):
            start, end, area = closer
            again = self._look(bgr[start[1] : end[1], start[0] : end[0]], area, plain)[0]
            regions = [replace(region, corner=region.corner + start) for region in again]
        regions = [region for region in regions if region.area >= _LEAST_PIXELS]
        regions.sort(key=lambda region: -_prominence(region, bgr.shape))
        return Found(regions[:1] + [one for one in regions[1:] if not _is_scrap(one, regions[0], bgr.shape)], foliage)

    def foliage(self, bgr: Image) -> Array:
        """A small view of the chance of leaf, from 0 to 255."""
        return cv2.LUT(logit_bytes(View(bgr, view_size(bgr.shape)).judge(self.pixels)[0]), CHANCES)

    def _look(self, bgr: Image, area: float, plain: bool, hasty: bool = False) -> tuple[list[Region], Array]:
        """The leaves in one view of the photo, and each of its pixels' chance of leaf, as a byte."""
        view = View(bgr, view_size(bgr.shape, area))
        logits, zoom = view.begin(self.pixels[0]), np.divide(bgr.shape[1::-1], view.bgr.shape[1::-1])
        if hasty and (lone := lone_leaf(logits, view.planes.stack[TINT])) is not None:
            chances = cv2.LUT(logit_bytes(logits[0]), CHANCES)
            return [_seen_region(view, lone, chances, zoom, _LONE_SCORE)], chances
        segmentation = Segmentation(view, view.refine(logits, self.pixels[1:]))
        owners, scores = choose(
            segmentation.candidates(self.pairs), self.regions, self.profiles, self.rivals, LEAST_SCORE
        )
        numbers, kept = owners[segmentation.labels], dict(enumerate(map(float, scores), 1))
        if plain and edge_share(segmentation.leaf > _FOLIAGE) < 1 - _PLAIN:  # or else the one hue is that of foliage
            kept = rejoin(numbers, kept, segmentation.leaf, view.planes.stack[TINT])
        regions = [_seen_region(view, numbers == one, segmentation.leaf, zoom, score) for one, score in kept.items()]
        return regions, segmentation.leaf


def _has_plain_ground(bgr: Image) -> bool:
    """Whether much of the frame's edge has one hue."""
    step = 1 + sum(bgr.shape) // 32
    ring = np.concatenate([bgr[2, ::step], bgr[-3, ::step], bgr[::step, 2], bgr[::step, -3]])
    _, red, yellow = log_colour(ring[None])[0].T
    return bool((np.hypot(2 * (red - red[:, None]), yellow - yellow[:, None]) < _ALIKE).mean(axis=1).max() > _PLAIN)


def _is_one_clear_leaf(regions: list[Region], foliage: Array) -> bool:
    if len(regions) != 1:
        return False
    mask, area = regions[0].mask, np.count_nonzero(regions[0].mask)
    pieces = cv2.connectedComponentsWithStats((foliage > _FOLIAGE).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    alone = np.count_nonzero(pieces > _SPECK) == 1 and regions[0].apart
    return alone and regions[0].score > _SURE and area > _WANTED_WIDTH * 0.7 * math.hypot(*mask.shape)


def _closer_look(regions: list[Region], foliage: Array, zoom: Array) -> tuple[Array, Array, float] | None:
    """The part of the photo to look at, and the area of that view; None if it would show little more."""
    if not regions:
        return None
    areas = np.sort([region.area for region in regions])
    typical = areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]
    # No view has more pixels than the photo, nor many more than can be afforded.
    broadest = max(region.area / np.hypot(*region.extent) for region in regions)
    magnified = zoom.prod() * min(max(_WANTED_AREA / typical, (_WANTED_WIDTH / broadest) ** 2), 1)
    if magnified < 1.8:
        return None
    margin, size = max(0.75 * math.sqrt(typical), 3 * zoom.max()), zoom * foliage.shape[::-1]
    # Leaves that are too small to be outlined yet still show as foliage.
    corner, extent = zoom * np.reshape(cv2.boundingRect((foliage > _FOLIAGE).view(np.uint8)), (2, 2))
    corners = [corner, corner + extent] * bool(extent.all())
    corners += [point for region in regions for point in (region.corner, region.corner + region.extent)]
    start, end = np.maximum(np.min(corners, axis=0) - margin, 0), np.minimum(np.max(corners, axis=0) + margin, size)
    area = min(magnified * ((end - start) / zoom).prod(), _LARGEST_VIEW)
    return start.astype(int), np.rint(end).astype(int), area


def _is_scrap(region: Region, first: Region, shape: tuple[int, ...]) -> bool:
    """Blurred, tiny or mostly out of the frame, it shows no lesion, and would only dilute the share of sick leaves."""
    at_edge = min(*region.corner, *(shape[1::-1] - region.corner - region.extent)) < region.zoom.min() / 2
    if region.score >= _DOUBTFUL or (region.apart and not at_edge):
        return False
    cut_off = at_edge and region.area < 0.04 * shape[0] * shape[1]
    return cut_off or region.sharpness < 0.75 * first.sharpness or region.area < 0.1 * first.area


def _prominence(region: Region, shape: tuple[int, ...]) -> float:
    """Large, whole and near the middle."""
    off_centre = (region.corner + region.extent / 2) / shape[1::-1] - 0.5
    return math.sqrt(region.area) * region.score * math.exp(-3 * float(off_centre @ off_centre))


def find_foliage(bgr: Image, chances: Array) -> Region | None:
    """The broad expanse of leaf nearest the middle, for a photo in which no leaf can be told from the next."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in chances.shape)
    breadth = cv2.blur(cv2.blur(chances, (17, 17)), (17, 17)) * np.exp(-0.7 * (y[:, None] ** 2 + x**2))
    core = largest_region((breadth > 0.55 * breadth.max()).view(np.uint8))
    near = cv2.dilate(core.view(np.uint8), SQUARE, iterations=8) & (cv2.blur(chances, (3, 3)) > _FOLIAGE)
    mask = largest_region(cv2.morphologyEx(near, cv2.MORPH_OPEN, SQUARE))
    if mask.mean() <= _LEAST_FOLIAGE:
        return None
    return _region(mask, chances, np.divide(bgr.shape[1::-1], mask.shape[::-1]), float(chances[mask].mean()) / 255)


def _seen_region(view: View, whole: Mask, chances: Array, zoom: Array, score: float) -> Region:
    region = _region(whole, chances, zoom, score)
    (x, y), (height, width) = np.rint(region.corner / zoom).astype(int), region.mask.shape
    planes = (one[y : y + height, x : x + width] for one in (view.planes.stack[GRAIN], view.bgr))
    sharpness, light = (cv2.mean(one, region.mask.view(np.uint8)) for one in planes)
    return replace(region, sharpness=sharpness[0], light=light[1])


def _region(whole: Mask, chances: Array, zoom: Array, score: float) -> Region:
    x, y, width, height = cv2.boundingRect(whole.view(np.uint8))
    around = np.s_[max(y - 3, 0) : y + height + 3, max(x - 3, 0) : x + width + 3]
    ring = (cv2.dilate(whole[around].view(np.uint8), SQUARE, iterations=3) > 0) & ~whole[around]
    apart = bool(np.count_nonzero(chances[around][ring] > _FOLIAGE) < _MOST_TOUCHED * np.count_nonzero(ring))
    return Region(whole[y : y + height, x : x + width].copy(), zoom * (x, y), zoom, score, apart)
