"""From a photo to its leaves, with their lesions marked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from leafwatch.classifiers.oblivious import ObliviousTrees, chances
from leafwatch.core.arrays import Array, Image
from leafwatch.core.errors import UnusablePhoto
from leafwatch.core.limits import MAX_LEAVES
from leafwatch.core.parts import fingerprint
from leafwatch.core.stopwatch import stage
from leafwatch.gauge.cropping import Crop, crop_region
from leafwatch.gauge.finding import Found, LeafFinder, Region, find_foliage
from leafwatch.gauge.lesions import LesionTrees, Marking
from leafwatch.gauge.symptoms import symptom_odds
from leafwatch.gauge.taught import TaughtLesions
from leafwatch.gauge.vetting import evidence
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.quality import passed_gate
from leafwatch.imaging.regions import edge_share
from leafwatch.imaging.scenery import scenery_of

BUILT_IN = Path(__file__).with_name("built_in.npz")
# Chances that a region is a leaf: to be listed; for the likeliest of a photo; for its lesions to count; beyond doubt.
_LISTED, _FIRST_LISTED, _CLEAR, _CERTAIN = 0.27, 0.35, 0.65, 0.8
_TRUSTED = 0.5  # the chance that a severity holds
_SPECKS, _STALK = 0.02, 0.02  # of the leaf; of the edge of its crop
_SCENERY, _BROAD = -2.3, 0.08  # see `scenery_of`; of the photo

_ID_LENGTH = 12
_LEAST_KEPT = 0.5  # of the rough outline, by the exact one
_LEAST_PIXELS = 1000  # of the photo
_SURE_FOLIAGE = 0.8
_MOST_CLIPPED = 0.3
_FILLS_PHOTO = 0.2

Find = Callable[[Image], Found]
Recall = Callable[[Image, list[Region]], list[Region]]


class NoLeaf(UnusablePhoto):
    """The photo is sound, but shows no leaf."""


class Survey(NamedTuple):
    leaves: list[Leaf]  # the most prominent first
    subject: Leaf  # the first of them; or, where none can be told from the next, the foliage as a whole
    chances: Array  # a small view of the chance of leaf, from 0 to 255
    unmeasured: int = 0  # leaves past the limit
    foliage: Callable[[], Leaf | None] = lambda: None  # the broad expanse of leaf in the middle


@dataclass(frozen=True)
class Gauge:
    finder: LeafFinder
    lesions: LesionTrees
    vetting: ObliviousTrees  # whether a region is a leaf, and whether its severity holds
    taught: TaughtLesions | None = None  # overrules `lesions`, but for the outline

    @cached_property
    def id(self) -> str:
        return fingerprint(self.finder, self.lesions, self.vetting, self.taught)[:_ID_LENGTH]

    def measure(
        self, bgr: Image, most: int = MAX_LEAVES, recall: Recall | None = None, find: Find | None = None
    ) -> Survey:
        """Raises `UnusablePhoto`. `find` may reuse a search, and `recall` amend it by what was there before."""
        with stage("quality gate"):
            passed_gate(bgr)
        with stage("finding leaves"):
            regions, foliage = (find or self.finder.find)(bgr)
        regions = recall(bgr, regions) if recall else regions
        with stage("outlines and lesions"):
            waiting = iter(regions)
            vetted = list(islice(filter(None, (self._measure(bgr, one, regions[0]) for one in waiting)), most))
            if not _shows_leaves(vetted, bgr[..., 0].size):
                if not (subject := self._foliage(bgr, foliage)):
                    raise NoLeaf("no leaf in view, or too small a one")
                return Survey([], subject, foliage)
        leaves, left = [leaf for leaf, _ in vetted], len(list(waiting))
        if len(leaves) + left == 1 or leaves[0].area > _FILLS_PHOTO * bgr[..., 0].size:
            leaves[0].photo = bgr
        return Survey(leaves, leaves[0], foliage, left, lambda: self._foliage(bgr, foliage))

    def _measure(self, bgr: Image, region: Region, first: Region) -> tuple[Leaf, float] | None:
        """The leaf, and the chance that it is one."""
        crop = crop_region(bgr, region)
        marking = self.lesions.segment(crop, region.known)
        if not keeps_outline(crop, marking):
            return None
        logits = self.vetting.logits(evidence(region, first, crop, marking, bgr[..., 0].size))[:, 0]
        chance, trust = map(float, chances(logits))
        if (chance := max(chance, region.known)) < _LISTED:
            return None
        leaf = Leaf(crop.bgr, marking.mask, crop.to_photo, marking.lesions, apart=region.apart)
        leaf.symptom_odds = symptom_odds(marking)
        if self.taught:
            leaf.lesions = self.taught.find(leaf)
        leaf.doubt = _doubt(leaf, marking, chance >= _CLEAR, trust >= _TRUSTED)
        return leaf, chance

    def _foliage(self, bgr: Image, foliage: Array) -> Leaf | None:
        if not (region := find_foliage(bgr, foliage)):
            return None
        crop = crop_region(bgr, region)
        mask, marking = cv2.resize(crop.cover, crop.bgr.shape[1::-1]) > 127, self.lesions.segment(crop)
        leaf = Leaf(crop.bgr, mask, crop.to_photo, marking.lesions & mask, bgr, leaflike=region.score > _SURE_FOLIAGE)
        leaf.doubt, leaf.symptom_odds = "no single leaf can be outlined", symptom_odds(marking._replace(mask=mask))
        return leaf


def keeps_outline(crop: Crop, marking: Marking) -> bool:
    """False for a region that turns out, from close by, to be mostly something else."""
    return np.count_nonzero(marking.mask) > _LEAST_KEPT * 4 * np.count_nonzero(crop.cover > 127)


def _shows_leaves(vetted: list[tuple[Leaf, float]], photo_pixels: int) -> bool:
    """A hillside or a hedge may pass for a large leaf, and then the smaller ones are no better."""
    best = max((chance for _, chance in vetted), default=0)
    if best < _FIRST_LISTED:
        return False
    if best >= _CERTAIN:
        return True
    first = vetted[0][0]
    on_card = first.apart and edge_share(first.mask) < _STALK
    return on_card or first.area < _BROAD * photo_pixels or scenery_of(first) < _SCENERY


def _doubt(leaf: Leaf, marking: Marking, clear: bool, trusted: bool) -> str | None:
    green = leaf.bgr[::4, ::4, 1][leaf.mask[::4, ::4]]
    if leaf.area < _LEAST_PIXELS:
        return "too small to measure"
    if np.count_nonzero((green > 252) | (green < 8)) > _MOST_CLIPPED * len(green):
        return "too bright or dark to measure"
    marked = np.count_nonzero(marking.lesions) > _SPECKS * np.count_nonzero(marking.mask)
    if not clear and (not trusted or (marked and not leaf.apart)):
        return "its outline is unclear"
    return None if trusted and not marking.is_unclear else "its lesions are unclear"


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

        single = {name: trees(name)[0] for name in ("pairs", "regions", "profiles", "rivals")}
        finder = LeafFinder(pixels=trees("pixels"), **single)
        return Gauge(finder, LesionTrees(stages=trees("lesions")), trees("vetting")[0])


def gauge_with(lesions: LesionTrees | TaughtLesions | None) -> Gauge:
    """The built-in gauge, with the lesion finder that masks taught a model, if there is one."""
    gauge = built_in_gauge()
    if isinstance(lesions, LesionTrees):
        return replace(gauge, lesions=lesions)
    return replace(gauge, taught=lesions) if lesions else gauge
