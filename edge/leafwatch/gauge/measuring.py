"""From a photo to its leaves, with their lesions marked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.classifiers.oblivious import ObliviousTrees
from leafwatch.core.arrays import Array, Image
from leafwatch.core.errors import UnusablePhoto
from leafwatch.core.limits import MAX_LEAVES
from leafwatch.core.parts import fingerprint
from leafwatch.core.stopwatch import stage
from leafwatch.gauge.cropping import crop_region
from leafwatch.gauge.finding import LEAST_SCORE, LeafFinder, Region, find_foliage
from leafwatch.gauge.lesions import LesionTrees
from leafwatch.gauge.taught import TaughtLesions
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.quality import passed_gate

BUILT_IN = Path(__file__).with_name("built_in.npz")
# The least score of a leaf in a photo of leaves, and of one that may be dead, or else soil, bark or skin.
_LISTED, _DEAD = 0.3, 0.5
_SURE = 0.4  # under this, what looks like a lesion may be something beside the leaf

_ID_LENGTH = 12
_LEAST_KEPT = 0.5  # of the rough outline, by the exact one
_LEAST_PIXELS = 1000  # of the photo
_MOST_UNSURE = 0.25
_ROUND, _FRUIT = 0.84, 0.03  # of the enclosing circle; of the photo
_SURE_FOLIAGE = 0.8
_MOST_CLIPPED = 0.3
_FILLS_PHOTO = 0.2

Recall = Callable[[Image, list[Region]], list[Region]]


class Survey(NamedTuple):
    leaves: list[Leaf]  # the most prominent first
    subject: Leaf  # the first of them; or, where none can be told from the next, the foliage as a whole
    unmeasured: int = 0  # leaves past the limit
    foliage: Callable[[], Leaf | None] = lambda: None  # the broad expanse of leaf in the middle


@dataclass(frozen=True)
class Gauge:
    finder: LeafFinder
    lesions: LesionTrees
    taught: TaughtLesions | None = None  # overrules `lesions`, but for the outline

    @cached_property
    def id(self) -> str:
        return fingerprint(self.finder, self.lesions, self.taught)[:_ID_LENGTH]

    def measure(self, bgr: Image, most: int = MAX_LEAVES, recall: Recall | None = None) -> Survey:
        """Raises `UnusablePhoto`. In a series, `recall` amends what is found by what was there before."""
        with stage("quality gate"):
            passed_gate(bgr)
        with stage("finding leaves"):
            regions, foliage = self.finder.find(bgr)
        regions = recall(bgr, regions) if recall else regions
        regions = regions if any(region.known or region.score >= _LISTED for region in regions) else []
        with stage("outlines and lesions"):
            waiting = iter(regions)
            leaves = list(islice(filter(None, (self._measure(bgr, region) for region in waiting)), most))
            if not leaves:
                if not (subject := self._foliage(bgr, foliage)):
                    raise UnusablePhoto("no leaf in view, or too small a one")
                return Survey([], subject)
        left = len(list(waiting))
        if len(leaves) + left == 1 or leaves[0].area > _FILLS_PHOTO * bgr[..., 0].size:
            leaves[0].photo = bgr
        return Survey(leaves, leaves[0], left, lambda: self._foliage(bgr, foliage))

    def _measure(self, bgr: Image, region: Region) -> Leaf | None:
        crop = crop_region(bgr, region)
        mask, lesions, unsure = self.lesions.segment(crop)
        if np.count_nonzero(mask) < _LEAST_KEPT * 4 * np.count_nonzero(crop.cover > 127):
            return None  # from close by, it is no leaf
        leaf = Leaf(crop.bgr, mask, crop.to_photo, lesions, apart=region.apart)
        share, pixels = np.count_nonzero(lesions) / np.count_nonzero(mask), bgr[..., 0].size
        dead = LEAST_SCORE if region.area > _FILLS_PHOTO * pixels else _DEAD  # the subject may be very sick
        least = np.interp(share, (0.1, 0.7), (LEAST_SCORE, dead))
        if not region.known and (region.score < least or _is_fruit(leaf, pixels)):
            return None
        if self.taught:
            leaf.lesions, unsure = self.taught.find(leaf), 0
        leaf.doubt = _doubt(leaf, unsure)
        if region.score < _SURE and share > 0.02 and not (region.apart or region.known):
            leaf.doubt = "its outline is unclear"
        return leaf

    def _foliage(self, bgr: Image, chances: Array) -> Leaf | None:
        if not (region := find_foliage(bgr, chances)):
            return None
        crop = crop_region(bgr, region)
        mask, lesions = cv2.resize(crop.cover, crop.bgr.shape[1::-1]) > 127, self.lesions.segment(crop)[1]
        doubt, leaflike = "no single leaf can be outlined", region.score > _SURE_FOLIAGE
        return Leaf(crop.bgr, mask, crop.to_photo, lesions & mask, photo=bgr, leaflike=leaflike, doubt=doubt)


def _is_fruit(leaf: Leaf, pixels: int) -> bool:
    """Or a coin or a pot: small, and rounder than leaves are."""
    outline = leaf.outline.astype(np.float32)
    return _ROUND * np.pi * cv2.minEnclosingCircle(outline)[1] ** 2 < cv2.contourArea(outline) < _FRUIT * pixels


def _doubt(leaf: Leaf, unsure: float) -> str | None:
    green = leaf.bgr[::4, ::4, 1][leaf.mask[::4, ::4]]
    if leaf.area < _LEAST_PIXELS:
        return "too small to measure"
    if np.count_nonzero((green > 252) | (green < 8)) > _MOST_CLIPPED * len(green):
        return "too bright or dark to measure"
    return "its lesions are unclear" if unsure > _MOST_UNSURE else None


def measure_severity(leaf: Leaf) -> tuple[float | None, int | None]:
    """The lesions' share of the leaf in percent, and their number."""
    if leaf.lesions is None or leaf.doubt:
        return None, None
    count = cv2.connectedComponents(leaf.lesions.view(np.uint8))[0] - 1
    return round(100 * np.count_nonzero(leaf.lesions) / np.count_nonzero(leaf.mask), 2), count


@cache
def built_in_gauge() -> Gauge:
    """Fitted by `tools/gauge/build.py`."""
    with np.load(BUILT_IN) as arrays:

        def trees(name: str) -> tuple[ObliviousTrees, ...]:
            names = sorted({key.rpartition(".")[0] for key in arrays if key.startswith(f"{name}.")})
            fields = ObliviousTrees.model_fields
            return tuple(ObliviousTrees(**{field: arrays[f"{one}.{field}"] for field in fields}) for one in names)

        single = {name: trees(name)[0] for name in ("pairs", "regions", "rivals")}
        return Gauge(LeafFinder(pixels=trees("pixels"), **single), LesionTrees(stages=trees("lesions")))


def gauge_with(lesions: LesionTrees | TaughtLesions | None) -> Gauge:
    """The built-in gauge, with the lesion finder that masks taught a model, if there is one."""
    gauge = built_in_gauge()
    if isinstance(lesions, LesionTrees):
        return Gauge(gauge.finder, lesions)
    return Gauge(gauge.finder, gauge.lesions, lesions) if lesions else gauge
