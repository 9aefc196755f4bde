"""From labelled photos to rows of features."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.errors import DataError, PhotoError, UnusablePhoto
from leafwatch.core.limits import MAX_CLASSES, MAX_NAME_LENGTH, MAX_PHOTOS, MIN_PHOTOS
from leafwatch.core.workers import Progress, map_in_processes
from leafwatch.gauge.measuring import Gauge, measure_severity
from leafwatch.imaging.leaf import Leaf
from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.inference.extractor import Extractor
from leafwatch.inference.reading import Reading, read_leaf
from leafwatch.training.augmentation import augment
from leafwatch.training.duplicates import join_groups
from leafwatch.training.examples import Example
from leafwatch.training.subjects import find_subject

_CORNER_SHARE = 12
_LESSER = 0.7  # the membership of a disease that is not the main one
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measured:
    examples: list[Example]  # those that could be measured
    skipped: list[tuple[Example, str]]  # the others, with the cause
    corners: Floats  # for each example, the colours of its corners
    readings: list[Reading]  # first one for each example, and then those of the copies
    origins: Array  # for each reading, its example
    example_groups: Array

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({example.label for example in self.examples}))

    @property
    def labels(self) -> Array:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers[example.label] for example in self.examples])[self.origins]

    @cached_property
    def rows(self) -> Floats:
        return np.array([reading.features for reading in self.readings])

    @property
    def memberships(self) -> Array:
        return memberships_of(self.examples, self.classes)[self.origins]

    @property
    def groups(self) -> Array:
        return self.example_groups[self.origins]


class _Photo(NamedTuple):
    readings: list[Reading]
    corners: Array


def memberships_of(examples: Sequence[Example], classes: Sequence[str]) -> Array:
    """Examples × classes: 1 for the label, and nearly as much for a further disease on the leaf."""
    others = np.array([[name in one.others for name in classes] for one in examples])
    lesser = np.array([[_LESSER if one.has_main else 1] for one in examples])
    return np.maximum(others * lesser, np.array([[name == one.label for name in classes] for one in examples]))


def measure_examples(
    examples: Sequence[Example],
    extractor: Extractor,
    gauge: Gauge,
    copies: int = 0,
    progress: Progress | None = None,
    each_lesion: bool = False,
) -> Measured:
    def read(leaf: Leaf) -> Reading:
        return read_leaf(leaf, measure_severity(leaf)[0], extractor, each_lesion)

    def measure(numbered: tuple[int, Example]) -> _Photo | str:
        try:
            return _measure(numbered[1], read, gauge, copies, seed=numbered[0])
        except (PhotoError, UnusablePhoto) as fault:
            return str(fault)

    kept, photos, skipped = [], [], []
    results = map_in_processes(measure, list(enumerate(examples)), progress, "Measuring photos")
    for example, result in zip(examples, results, strict=True):
        if isinstance(result, str):
            skipped.append((example, result))
        else:
            kept.append(example)
            photos.append(result)
    if not kept:
        raise DataError(f"none of the photos can be used; the first, {skipped[0][0].path}: {skipped[0][1]}")
    copied = [number for number, photo in enumerate(photos) for _ in photo.readings[1:]]
    return Measured(
        examples=kept,
        skipped=skipped,
        corners=np.array([photo.corners for photo in photos], np.float32),
        readings=[photo.readings[0] for photo in photos] + [one for photo in photos for one in photo.readings[1:]],
        origins=np.array([*range(len(kept)), *copied]),
        example_groups=join_groups([example.group for example in kept]),
    )


def report_skipped(measured: Measured) -> None:
    for example, cause in measured.skipped:
        _log.warning("Left out %r: %s.", str(example.path), cause)


def require_enough(examples: Sequence[Example], classes: Sequence[str], groups: Array | None = None) -> None:
    """Raises `DataError`, saying what to add."""
    if len(classes) < 2:
        raise DataError(f"there is only one class, {classes[0]}; add photos of healthy leaves and of each disease")
    if len(classes) > MAX_CLASSES:
        raise DataError(f"there are {len(classes)} classes, and the limit is {MAX_CLASSES}; check the label column")
    if len(examples) > MAX_PHOTOS:
        raise DataError(f"there are {len(examples)} photos, and the limit is {MAX_PHOTOS}")
    if len(longest := max(classes, key=len)) > MAX_NAME_LENGTH:
        raise DataError(f"the class {longest:.40}… has a name of over {MAX_NAME_LENGTH} characters")
    counts = Counter(example.label for example in examples)
    if short := [f"{MIN_PHOTOS - counts[name]} more of {name}" for name in classes if counts[name] < MIN_PHOTOS]:
        raise DataError(
            f"too few usable photos: add {', '.join(short)}. A class needs {MIN_PHOTOS}; 20 or more is better"
        )
    if groups is not None:
        leaves = Counter(
            label for label, _ in {(one.label, group) for one, group in zip(examples, groups, strict=True)}
        )
        if lone := [name for name in classes if leaves[name] < 2]:
            raise DataError(f"all photos of {lone[0]} show one leaf, or are in one group; add photos of other leaves")


def _measure(example: Example, read: Callable[[Leaf], Reading], gauge: Gauge, copies: int, seed: int) -> _Photo:
    bgr = read_photo(example.path, WORKING_SIDE)
    leaf, foliage = (example.subject and example.subject.recall(bgr, gauge)) or find_subject(bgr, gauge)
    readings = [read(leaf)]
    if copies and foliage:  # it is asked for a second opinion
        readings.append(read(foliage))
    for copy in augment(bgr, leaf, copies, seed):
        try:
            readings.append(read(gauge.measure(copy, most=1).subject))
        except UnusablePhoto:
            continue
    side = min(bgr.shape[:2]) // _CORNER_SHARE
    ends = slice(side), slice(-side, None)
    corners = [bgr[down, across][::2, ::2].mean(axis=(0, 1)) for down in ends for across in ends]
    return _Photo(readings, np.ravel(corners))
