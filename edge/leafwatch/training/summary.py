"""What was understood of a labelled set, in words, for the terminal and the report alike."""

from collections import Counter
from collections.abc import Sequence

from leafwatch.core.limits import MIN_PHOTOS
from leafwatch.training.examples import Example, healthy_classes
from leafwatch.training.labelled import LabelledSet
from leafwatch.training.masks import MaskSet
from leafwatch.training.screening import Screened

Line = tuple[str, str]  # a heading, and its text


def describe_reading(labelled: LabelledSet) -> list[Line]:
    lines = [("Read as", note) for note in labelled.notes]
    if labelled.held_out:
        lines.append(("Held out", f"{len(labelled.held_out)} photos of the test part"))
    return lines


def describe_labels(examples: Sequence[Example]) -> list[Line]:
    lines = [
        ("Classes", _counted(Counter(example.label for example in examples))),
        ("Healthy", ", ".join(healthy_classes(examples)) or "none: every class is a disease"),
    ]
    if mixed := Counter(" + ".join(sorted(example.present)) for example in examples if example.others):
        lines.append(("Mixed", _counted(mixed)))
    if untaught := sorted({name for one in examples for name in one.others} - {one.label for one in examples}):
        remedy = f"Add {MIN_PHOTOS} photos of each alone, or its leaves may get another disease's name"
        lines.append(("Untaught", f"{', '.join(untaught)}: seen only beside other diseases. {remedy}"))
    return lines


def describe_groups(screened: Screened) -> Line:
    groups = len({example.group for example in screened.examples})
    text = f"{len(screened.examples)} usable photos in {groups} groups"
    if screened.duplicates:
        text += (
            "; 1 is a copy, or shows a leaf again, and shares its group"
            if len(screened.duplicates) == 1
            else f"; {len(screened.duplicates)} are copies, or show a leaf again, and share its group"
        )
    return "Groups", text


def describe_masks(masks: MaskSet) -> Line:
    return "Masks", f"{len(masks.photos)}: {masks.legend}. Lesions cover {masks.painted_percent:.1f}% of their leaves"


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in sorted(counts.items()))
