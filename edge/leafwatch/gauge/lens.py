"""Dirt on the lens: a mark that stays put while leaves come and go."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.gauge.matching import fine_detail
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.regions import SQUARE
from leafwatch.imaging.scaling import rescale

GROUND = ""  # what lies under a mark that is on no leaf

_SIZE = (256, 192)
_SURROUND = 41  # pixels; a mark must be under half as wide
_LEAST_CONTRAST, _LEAST_PIXELS, _LEAST_OVERLAP = 0.22, 8, 0.55
_MOST_WATCHED, _MOST_DIRT = 60, 6
_BARE = 30  # a chance of leaf, as a byte
_SAME_SURROUNDINGS = 0.35  # a correlation
_PATIENCE = 2  # photos in which dirt may fail to show, as against a leaf of its own colour


@dataclass(frozen=True)
class Mark:
    places: Array  # its pixels, in a flattened view
    beneath: frozenset[str]  # the tracks that it was seen on, or `GROUND`
    missed: int = 0

    @property
    def is_dirt(self) -> bool:
        """Two leaves may have a spot in one place by chance. A leaf's own spot is never on the card."""
        return len(self.beneath) >= 3 or (len(self.beneath) == 2 and GROUND in self.beneath)


@dataclass(frozen=True)
class Lens:
    marks: tuple[Mark, ...] = ()
    detail: Array = field(default_factory=lambda: np.zeros(_SIZE[::-1], np.int8))  # of the last photo

    @property
    def dirt(self) -> list[Mark]:
        dirt = [mark for mark in self.marks if mark.is_dirt]
        # So many are the lesions of one leaf whose track was lost.
        return dirt if len(dirt) <= _MOST_DIRT else []

    def boxes(self) -> list[Array]:
        """The corners of each piece of dirt, as shares of the photo's width and height."""
        points = [np.column_stack(np.divmod(mark.places, _SIZE[0])[::-1]) for mark in self.dirt]
        return [np.array([one.min(axis=0), one.max(axis=0) + 1]) / _SIZE for one in points]

    def wipe(self, bgr: Image) -> Image:
        """The photo with what surrounds the dirt painted over it."""
        if not self.dirt:
            return bgr
        mask = np.zeros(_SIZE[::-1], np.uint8)
        mask.ravel()[np.concatenate([mark.places for mark in self.dirt])] = 255
        mask = cv2.dilate(mask, SQUARE, iterations=3)  # dirt is out of focus, and fades outward
        patch = cv2.inpaint(rescale(bgr, *_SIZE), mask, 3, cv2.INPAINT_TELEA)
        cover = cv2.resize(cv2.blur(mask, (3, 3)), bgr.shape[1::-1]) / np.float32(255)
        return cv2.blendLinear(cv2.resize(patch, bgr.shape[1::-1]), bgr, cover, 1 - cover)

    def after(self, bgr: Image, foliage: Array, leaves: Sequence[Leaf], tracks: Sequence[str]) -> "Lens":
        view = rescale(bgr, *_SIZE)
        count, numbers = _find_marks(view)
        numbers, beneath = numbers.ravel(), _what_is_where(bgr, foliage, leaves).ravel()
        detail = fine_detail(view)
        sizes, kept, known = np.bincount(numbers, minlength=count), [], set()

        def under(places: Array) -> frozenset[str]:
            """Nothing, near a leaf's edge: there a lesion may pass for ground."""
            owners = beneath[places]
            return frozenset([(GROUND, *tracks)[owners[0]]] if owners[0] >= 0 and (owners == owners[0]).all() else [])

        for mark in self.marks:
            shared = np.bincount(numbers[mark.places], minlength=count)
            overlaps = (shared / (sizes + len(mark.places) - shared))[1:]
            if len(overlaps) and overlaps.max() >= _LEAST_OVERLAP:
                known.add(1 + int(overlaps.argmax()))
                now = under(mark.places)
                # A lesion stays put as well if its leaf does, whatever became of that leaf's track.
                moved = not mark.is_dirt and now - mark.beneath and _has_changed_around(mark, self.detail, detail)
                kept.append(Mark(mark.places, mark.beneath | now if moved else mark.beneath))
            elif mark.is_dirt and mark.missed < _PATIENCE:
                kept.append(Mark(mark.places, mark.beneath, mark.missed + 1))
        new = [at for at in map(int, np.argsort(-sizes)) if at and at not in known and sizes[at] >= _LEAST_PIXELS]
        for number in new[: max(_MOST_WATCHED - len(kept), 0)]:
            places = np.flatnonzero(numbers == number)
            kept.append(Mark(places, under(places)))
        return Lens(tuple(kept), detail)


def _has_changed_around(mark: Mark, before: Array, now: Array) -> bool:
    mask = np.zeros(_SIZE[::-1], np.uint8)
    mask.ravel()[mark.places] = 1
    ring = cv2.dilate(mask, SQUARE, iterations=18) > cv2.dilate(mask, SQUARE, iterations=6)
    ours, theirs = before[ring].astype(float), now[ring].astype(float)
    return bool(ours @ theirs < _SAME_SURROUNDINGS * np.sqrt((ours @ ours + 1) * (theirs @ theirs + 1)))


def _find_marks(view: Image) -> tuple[int, Array]:
    """Numbers for the spots that differ in colour from the median around them."""
    light, red, yellow = cv2.split(log_colour(view) - log_colour(cv2.medianBlur(view, _SURROUND)))
    marked = (cv2.magnitude(cv2.magnitude(1.5 * red, 0.5 * yellow), 0.6 * light) > _LEAST_CONTRAST).view(np.uint8)
    return cv2.connectedComponents(cv2.morphologyEx(marked, cv2.MORPH_OPEN, SQUARE))


def _what_is_where(bgr: Image, foliage: Array, leaves: Sequence[Leaf]) -> Array:
    """0 for the ground, a leaf's number from 1 for well within it, and −1 near its edge or on other foliage."""
    green = (cv2.resize(foliage, _SIZE) > _BARE).view(np.uint8)
    around = cv2.boxFilter(green, cv2.CV_32S, (_SURROUND,) * 2, normalize=False, borderType=cv2.BORDER_REPLICATE)
    owners = -(around > _SURROUND**2 // 2).astype(np.int32)
    for number, leaf in enumerate(leaves, 1):
        outline = [np.rint(leaf.outline * _SIZE / bgr.shape[1::-1]).astype(np.int32)]
        cv2.polylines(cv2.fillPoly(owners, outline, (number,)), outline, True, (-1,), 5)
    return owners
