"""A first look at every photo, before the long work: which can be used, and which show one leaf."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafwatch.core.errors import DataError, PhotoError, UnusablePhoto
from leafwatch.core.limits import MIN_PHOTOS
from leafwatch.core.workers import Progress, map_in_processes
from leafwatch.gauge.measuring import built_in_gauge
from leafwatch.imaging.photos import WORKING_SIDE, read_photo
from leafwatch.training.duplicates import Signature, find_duplicates, join_groups, signature
from leafwatch.training.examples import Example, LeftOut
from leafwatch.training.measuring import require_enough
from leafwatch.training.subjects import KeptSubject, find_subject

# Roboflow names each augmented copy after its original. Its mosaics and cut-outs may share too little to be matched.
_COPY_NAME = re.compile(r"(.+)\.rf\.[0-9a-f]{16,}")


@dataclass(frozen=True)
class Screened:
    examples: list[Example]  # each with its group and its subject
    test: list[Example]
    seen: list[Example]  # test photos of a leaf that is also among the examples
    duplicates: list[tuple[Example, Example]]
    left_out: list[LeftOut]


def screen(examples: Sequence[Example], test: Sequence[Example] = (), progress: Progress | None = None) -> Screened:
    """Leaves out unusable photos, classes that are too small, and test photos of a leaf that is also trained on.

    Raises `DataError` if too little is left to train on.
    """
    left_out: list[LeftOut] = []
    examples = _without_small_classes(examples, left_out)
    found = group_photos(examples, test, progress)
    left_out += found.left_out
    if not found.examples:
        raise DataError(
            f"none of the photos can be used; the first, {found.left_out[0].what}: {found.left_out[0].cause}"
        )
    kept = _without_small_classes(found.examples, left_out, classes=examples)
    classes = {example.label for example in kept}
    return replace(found, examples=kept, test=[one for one in found.test if one.label in classes], left_out=left_out)


def group_photos(examples: Sequence[Example], test: Sequence[Example], progress: Progress | None) -> Screened:
    """As `screen`, whatever the sizes of the classes."""
    photos = [*examples, *test]
    results = list(map_in_processes(_look_at, photos, progress, "Looking for copies"))
    usable = {number: result for number, result in enumerate(results) if not isinstance(result, str)}
    numbers, signatures = list(usable), [one for one, _ in usable.values()]
    looked = {number: replace(photos[number], subject=subject) for number, (_, subject) in usable.items()}
    pairs = [(numbers[first], numbers[second]) for first, second in find_duplicates(signatures)]
    copies = join_groups([_original(photo) for photo in photos], pairs)
    trained = copies[: len(examples)]
    _, firsts, places = np.unique(trained, return_index=True, return_inverse=True)
    groups = join_groups(
        [example.group for example in examples], [(number, int(firsts[place])) for number, place in enumerate(places)]
    )
    is_seen = np.isin(copies, trained)
    seen = [one for number, one in enumerate(test, len(examples)) if is_seen[number]]
    faults = [
        LeftOut(str(one.path), cause) for one, cause in zip(photos, results, strict=True) if isinstance(cause, str)
    ]
    return Screened(
        examples=[replace(looked[number], group=str(group)) for number, group in enumerate(groups) if number in looked],
        test=[one for number, one in looked.items() if number >= len(examples) and not is_seen[number]],
        seen=seen,
        duplicates=[(photos[first], photos[second]) for first, second in pairs],
        left_out=[*faults, *map(already_seen, seen)],
    )


def already_seen(example: Example) -> LeftOut:
    return LeftOut(str(example.path), "it is for the test, but its leaf is among the training photos")


def _look_at(example: Example) -> tuple[Signature, KeptSubject] | str:
    gauge = built_in_gauge()
    try:
        bgr = read_photo(example.path, WORKING_SIDE)
        subject = find_subject(bgr, gauge)
    except (PhotoError, UnusablePhoto) as fault:
        return str(fault)
    # On the plant, a turned copy may have another first leaf.
    return signature(subject.foliage or subject.leaf), KeptSubject.of(subject, bgr, gauge)


def _original(example: Example) -> str | None:
    match = _COPY_NAME.fullmatch(example.path.stem)
    return match and f"{example.label}/{match[1]}"


def _without_small_classes(
    examples: Sequence[Example], left_out: list[LeftOut], classes: Sequence[Example] = ()
) -> list[Example]:
    """Raises `DataError` unless two classes remain, and a healthy one if there was any. `classes` has them all."""
    names = sorted({example.label for example in (*examples, *classes)})
    photos = Counter(example.label for example in examples)
    leaves = Counter(label for label, _ in {(one.label, one.group or one.path) for one in examples})
    small = {name: "all its photos show one leaf, or are in one group" for name in names if leaves[name] < 2}
    for name in names:
        if photos[name] < MIN_PHOTOS:
            small[name] = f"it has {photos[name]} usable photo(s); add {MIN_PHOTOS - photos[name]} more"
    kept = [example for example in examples if example.label not in small]
    had_healthy = any(example.healthy for example in (*examples, *classes))
    if len(names) - len(small) < 2 or (had_healthy and not any(example.healthy for example in kept)):
        groups = join_groups([example.group for example in examples])
        require_enough(examples, names, groups)
    left_out += [LeftOut(f"the class {name}", cause) for name, cause in small.items()]
    require_enough(kept, [name for name in names if name not in small])
    return kept
