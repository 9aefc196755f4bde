"""Early disease, from a leaf's own past: spots that were not there at first, and that stay and grow.

Each view of the leaf is registered to its first. A dropping or a splash of spray stays, but does not grow. Glare and
shadows grow, but do not stay.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.gauge.filters import colour_planes, halved
from leafwatch.gauge.matching import LeafPrint
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.regions import SQUARE

SIDE = 128

_UNIT = 1000  # steps of a byte, for each unit of log redness
_SPOT, _SURROUND = 1, 3  # deviations of the two Gaussians, in pixels of the half-size leaf
_FIRST_PHOTOS = 4  # show what the leaf had before
_LEEWAY = 2  # times as much as that, since veins and old marks are stronger in some light
_APPEARED, _PLAIN = 4, 20  # steps over that
_YOUNG_PHOTOS, _RECENT_PHOTOS, _GROWTH = 2, 3, 1.4
_REGISTERED, _PATIENCE = 0.3, 4  # similarity of the prints; photos running without it


@dataclass(frozen=True)
class Spots:
    """The planes are bytes, SIDE×SIDE, laid over the first print."""

    first: LeafPrint
    before: Array  # the most redness that each place had in the first photos
    age: Array  # photos running in which it has had more
    young: Array  # the most by which it had more, in the first of those
    recent: Array  # by how much it has had more in the last few photos
    photos: int = 1
    failures: int = 0  # photos running that could not be registered

    @classmethod
    def of(cls, leaf: Leaf, print_: LeafPrint) -> "Spots":
        nothing = np.zeros((SIDE, SIDE), np.uint8)
        return cls(print_, _redness(leaf, None), nothing, nothing, np.array([nothing] * _RECENT_PHOTOS))

    @property
    def growing(self) -> bool:
        lasting = self.recent.min(axis=0)
        grown = (lasting >= _PLAIN) & (lasting >= _GROWTH * self.young)
        return bool((grown & (self.age >= _YOUNG_PHOTOS + _RECENT_PHOTOS)).any())

    def after(self, leaf: Leaf, print_: LeafPrint) -> "Spots":
        similarity, move = self.first.register(print_)
        if similarity < _REGISTERED:  # it has turned, or outgrown its first view
            return replace(self, failures=self.failures + 1) if self.failures < _PATIENCE else Spots.of(leaf, print_)
        scale = SIDE / len(print_.marks)
        move[:, 2] = scale * move[:, 2] + (scale - 1) / 2 * (1 - move[:, :2].sum(axis=1))
        redness, seen = _redness(leaf, move), replace(self, photos=self.photos + 1, failures=0)
        if self.photos < _FIRST_PHOTOS:
            return replace(seen, before=np.maximum(self.before, redness))
        more = cv2.dilate(cv2.addWeighted(redness, 1, cv2.dilate(self.before, SQUARE), -_LEEWAY, 0), SQUARE)
        there = more >= _APPEARED
        age = (np.minimum(self.age, 254) + 1) * there
        # A spot is judged by its middle, or each ring around a dropping would count as grown as the light changed.
        young = np.where(age <= _YOUNG_PHOTOS, np.maximum(self.young, cv2.dilate(more, SQUARE)), self.young) * there
        # What came and went was the light, and may come again at the same hour.
        before = cv2.addWeighted(self.before, 1, self.recent.min(axis=0) * ~there, 1 / _LEEWAY, 0)
        return replace(seen, before=before, age=age, young=young, recent=np.array([*self.recent[1:], more]))


def _redness(leaf: Leaf, move: Floats | None) -> Array:
    """A difference of Gaussians of log red over green, which no light changes, within the leaf."""
    inside = cv2.erode(leaf.mask[::2, ::2].view(np.uint8), SQUARE).astype(np.float32)
    covered = cv2.merge([colour_planes(halved(leaf.bgr))[1] * inside, inside])
    spot, surround = (cv2.GaussianBlur(covered, (0, 0), deviation) for deviation in (_SPOT, _SURROUND))
    excess = spot[..., 0] - spot[..., 1] * surround[..., 0] / (surround[..., 1] + 1e-6)
    plane = cv2.resize(cv2.convertScaleAbs(np.maximum(excess, 0), alpha=_UNIT), (SIDE, SIDE))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return plane if move is None else cv2.warpAffine(plane, move, (SIDE, SIDE), flags=flags)
