"""Following leaves from one photo of a fixed camera to the next."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats, Image, Mask
from leafwatch.gauge.matching import LeafPrint
from leafwatch.gauge.spots import Spots
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.logcolour import log_colour
from leafwatch.imaging.scaling import rescale

_PATIENCE = 8  # photos in which a leaf may be hidden before its track ends
_PRINT_SIDE, _SKETCH_SIDE, _BACKDROP_SIDE = 96, 32, 64
_SAME_VIEW = 0.25  # correlation of two backdrops
_SAME_MARKS, _OTHER_MARKS = 0.45, 0.25  # similarity of two prints
_DETAILED = 12_000  # pixels of the photo, from which a leaf's veins can be recognised
_PROMINENT = 0.1  # of the photo: such a leaf was shown to the camera, and even its coarse marks tell it from the next
_SAME_SHAPE = 0.88  # overlap of two outlines with one centre
_SAME_PLACE, _UNMOVED = 0.85, 0.95  # overlaps; two leaves of a kind, laid by hand, can pass the first
_ERASING_SPREAD = 10  # points of severity
_LEAST_AFFINITY = 0.2
_EARLY_PERCENT = 15  # a leaf with more lesions needs no past to show them


@dataclass(frozen=True)
class Sighting:
    """A leaf as one photo shows it. Places are shares of the photo's width and height."""

    box: Array  # of its crop: left, top, right, bottom
    centre: Array
    area: float
    severity: float
    print: LeafPrint
    detailed: bool
    apart: bool

    @classmethod
    def of(cls, leaf: Leaf, shape: tuple[int, ...]) -> "Sighting":
        size = np.array(shape[1::-1])
        start = (leaf.to_photo[:, 2] + 0.5 - np.diag(leaf.to_photo) / 2) / size
        extent = np.diag(leaf.to_photo) * leaf.mask.shape[::-1] / size
        moments = cv2.moments(leaf.mask.view(np.uint8), True)
        centre = start + extent * (moments["m10"], moments["m01"]) / moments["m00"] / leaf.mask.shape[::-1]
        mask = cv2.resize(leaf.mask.view(np.uint8) * np.uint8(255), (_PRINT_SIDE,) * 2) > 127
        severity = 0 if leaf.lesions is None else 100 * np.count_nonzero(leaf.lesions) / moments["m00"]
        print_ = LeafPrint.of(rescale(leaf.bgr, _PRINT_SIDE, _PRINT_SIDE), mask)
        area = leaf.area
        return cls(
            np.r_[start, start + extent], centre, area / size.prod(), severity, print_, area > _DETAILED, leaf.apart
        )

    def overlap(self, other: "Sighting", shift: Array) -> float:
        """Intersection over union, once this leaf is moved by `shift`."""
        boxes = np.array([self.box.reshape(2, 2) + shift, other.box.reshape(2, 2)])
        if (boxes[:, 0] >= boxes[::-1, 1]).any():
            return 0.0
        start, extent = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0) - boxes[:, 0].min(axis=0)
        ours, theirs = (
            _sketch(one.print.leaf, (box - start) / extent) for one, box in zip((self, other), boxes, strict=True)
        )
        return np.count_nonzero(ours & theirs) / max(np.count_nonzero(ours | theirs), 1)


@dataclass(frozen=True)
class Track:
    id: str
    last: Sighting
    missed: int = 0  # photos since
    spots: Spots | None = None  # only of a leaf that is seen in detail

    def seen(self, sighting: Sighting, leaf: Leaf) -> "Track":
        spots = self.spots
        if sighting.detailed and (leaf.doubt or sighting.severity < _EARLY_PERCENT):
            spots = spots.after(leaf, sighting.print) if spots else Spots.of(leaf, sighting.print)
        return Track(self.id, sighting, 0, spots)


@dataclass(frozen=True)
class Tracks:
    """All that is remembered of the leaves. It is never changed: `after` gives what the next photo makes of it."""

    tracks: tuple[Track, ...] = ()  # first those in the last photo, in its order
    begun: int = 0
    backdrop: Floats = field(default_factory=lambda: np.zeros((_BACKDROP_SIDE,) * 2, np.float32))

    def after(self, bgr: Image, leaves: Sequence[Leaf]) -> "Tracks":
        seen, backdrop = [Sighting.of(leaf, bgr.shape) for leaf in leaves], _backdrop(bgr)
        shift, steady = _camera_shift(self.backdrop, backdrop)
        ids: dict[int, str] = {}
        ended = set()
        for _, overlap, number, track in sorted(self._pairs(seen, shift), key=lambda pair: -pair[0]):
            if number in ids or track.id in ids.values():
                continue
            if _is_same(track, seen[number], overlap, steady):
                ids[number] = track.id
            elif overlap > 0.5 and track.last.apart:
                ended.add(track.id)  # another has taken its place
        begun = self.begun
        for number in range(len(seen)):
            if number not in ids:
                begun += 1
                # The number is for people. The rest keeps it from being used twice, as after a card is restored.
                ids[number] = f"{begun}-{hashlib.sha256(leaves[number].bgr.tobytes()).hexdigest()[:6]}"
        known = {track.id: track for track in self.tracks}
        present = [known.get(ids[at], Track(ids[at], one)).seen(one, leaves[at]) for at, one in enumerate(seen)]
        gone = ended.union(ids.values())
        hidden = [
            replace(one, missed=one.missed + 1) for one in self.tracks if one.id not in gone and one.missed < _PATIENCE
        ]
        return Tracks((*present, *hidden[: max(len(seen), 20)]), begun, backdrop)

    def _pairs(self, seen: list[Sighting], shift: Array) -> list[tuple[float, float, int, Track]]:
        """For each track and each leaf near it: how likely they are one, their overlap, and the two."""
        pairs, centres = [], np.array([one.centre for one in seen]).reshape(-1, 2)
        for track in self.tracks:
            last = track.last
            distances = np.hypot(*((centres - last.centre - shift) / np.sqrt(last.area)).T)
            for number in map(int, np.flatnonzero(distances < 2)):
                overlap = last.overlap(seen[number], shift)
                # A leaf that grows or sways may hardly overlap its old place, but it stays near and much the same size.
                alike = min(seen[number].area / last.area, last.area / seen[number].area)
                affinity = (overlap + 0.5 * alike * np.exp(-(distances[number] ** 2))) * (0.7 if track.missed else 1)
                if affinity > _LEAST_AFFINITY or last.detailed:
                    pairs.append((affinity, overlap, number, track))
        return pairs


def _is_same(track: Track, seen: Sighting, overlap: float, steady: bool) -> bool:
    """Its place is enough, unless something says that the leaf was changed; then its veins and marks decide."""
    last = track.last
    healed = last.severity > 10 and seen.severity < last.severity / 4
    loose = last.apart and seen.apart  # so that a hand can have put another in its place
    recognisable = last.detailed and seen.detailed
    prominent = (last.apart or seen.apart) and min(last.area, seen.area) > _PROMINENT
    swappable = prominent or (loose and recognisable)
    if healed or not steady or (loose and track.missed) or (recognisable and overlap < _LEAST_AFFINITY):
        in_place = steady and not healed and overlap > (_UNMOVED if swappable else _SAME_PLACE)
        return in_place or last.print.similarity(seen.print) > _SAME_MARKS
    if not swappable or overlap > _UNMOVED:
        return True
    # Spreading lesions wipe out a leaf's marks, but not its shape.
    spread = seen.severity - last.severity
    same_shape = spread > 0 and last.overlap(seen, seen.centre - last.centre) > _SAME_SHAPE
    erased = spread / _ERASING_SPREAD if same_shape else 0
    least = _SAME_MARKS if loose and recognisable else _OTHER_MARKS
    return erased >= 1 or last.print.similarity(seen.print) > least * (1 - erased)


def _sketch(mask: Mask, box: Array) -> Mask:
    scale = (box[1] - box[0]) * _SKETCH_SIDE / len(mask)
    move = np.column_stack([np.diag(scale), box[0] * _SKETCH_SIDE + (scale - 1) / 2])
    return cv2.warpAffine(mask.view(np.uint8), move, (_SKETCH_SIDE,) * 2) > 0


def _backdrop(bgr: Image) -> Floats:
    """The edges of the whole view, whatever the light."""
    light, red, yellow = cv2.split(log_colour(cv2.pyrDown(rescale(bgr, 2 * _BACKDROP_SIDE, 2 * _BACKDROP_SIDE))))
    plane = cv2.GaussianBlur(light + red - yellow, (0, 0), 1)
    detail = plane - cv2.GaussianBlur(plane, (0, 0), 3)
    return detail / (np.linalg.norm(detail) + np.float32(1e-6))


def _camera_shift(before: Floats, now: Floats) -> tuple[Array, bool]:
    """How far the view has moved, as when the mount or the tray is knocked; and whether it is the same view."""
    reach = _BACKDROP_SIDE // 10
    correlations = cv2.matchTemplate(np.pad(now, reach), before, cv2.TM_CCORR)
    _, best, _, place = cv2.minMaxLoc(correlations)
    if best < correlations[reach, reach] + 0.25:  # on a tray, one row is much like the next
        return np.zeros(2), bool(correlations[reach, reach] > _SAME_VIEW)
    return (np.array(place) - reach) / _BACKDROP_SIDE, best > 2 * _SAME_VIEW
