"""What the gauge made of a photo, kept in a few kilobytes, so that it need not look at that photo again."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from leafwatch.core.arrays import Image, Mask
from leafwatch.gauge.measuring import Gauge
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.scaling import rescale


class Subject(NamedTuple):
    """What a photo is taken to show."""

    leaf: Leaf
    foliage: Leaf | None  # around a leaf on the plant


def find_subject(bgr: Image, gauge: Gauge) -> Subject:
    """Raises `UnusablePhoto`."""
    survey = gauge.measure(bgr, most=1)
    return Subject(survey.subject, None if survey.subject.apart else survey.foliage())


@dataclass(frozen=True)
class _Outline:
    """A leaf without its pixels, which the photo has."""

    facts: Leaf
    shape: tuple[int, ...]
    masks: bytes  # the leaf's and its lesions', deflated
    fills_photo: bool

    @classmethod
    def of(cls, leaf: Leaf) -> Self:
        masks = np.array([leaf.mask, leaf.lesions], bool)
        facts = replace(leaf, bgr=np.empty(0, np.uint8), mask=np.empty(0, bool), lesions=None, photo=None, _derived={})
        return cls(facts, masks.shape, zlib.compress(np.packbits(masks).tobytes(), 1), leaf.photo is not None)

    def cut_from(self, bgr: Image) -> Leaf:
        bits = np.unpackbits(np.frombuffer(zlib.decompress(self.masks), np.uint8), count=int(np.prod(self.shape)))
        masks: Mask = bits.view(np.bool_).reshape(self.shape)
        (_, height, width), step = self.shape, np.diag(self.facts.to_photo)
        start = np.rint(self.facts.to_photo[:, 2] - (step - 1) / 2).astype(int)
        end = np.rint(start + step * (width, height)).astype(int)
        cut = rescale(bgr[start[1] : end[1], start[0] : end[0]], width, height)  # as `crop_region` does
        photo = bgr if self.fills_photo else None
        return replace(self.facts, bgr=cut, mask=masks[0], lesions=masks[1], photo=photo, _derived={})


@dataclass(frozen=True)
class KeptSubject:
    gauge: str  # its id
    checksum: int  # of the photo's pixels, since a file may be replaced during a long training
    leaf: _Outline
    foliage: _Outline | None

    @classmethod
    def of(cls, subject: Subject, bgr: Image, gauge: Gauge) -> Self:
        foliage = _Outline.of(subject.foliage) if subject.foliage else None
        return cls(gauge.id, _checksum(bgr), _Outline.of(subject.leaf), foliage)

    def recall(self, bgr: Image, gauge: Gauge) -> Subject | None:
        """Just what `find_subject` would give; None if the photo or the gauge is another."""
        if (gauge.id, _checksum(bgr)) != (self.gauge, self.checksum):
            return None
        return Subject(self.leaf.cut_from(bgr), self.foliage.cut_from(bgr) if self.foliage else None)


def _checksum(bgr: Image) -> int:
    return zlib.crc32(np.ascontiguousarray(bgr).data)
