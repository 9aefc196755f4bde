"""A labelled set made ready for the long work, with what was understood printed as soon as it is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leafwatch.cli.terminal import progress_bar, say, warn
from leafwatch.core.errors import LeafwatchError
from leafwatch.training.examples import Example, LeftOut, MaskedPhoto
from leafwatch.training.labelled import LabelledSet
from leafwatch.training.masks import read_masks
from leafwatch.training.screening import Screened, screen
from leafwatch.training.summary import Line, describe_groups, describe_labels, describe_masks, describe_reading


@dataclass(frozen=True)
class Prepared:
    screened: Screened
    masks: list[MaskedPhoto]
    understood: list[Line]
    left_out: list[LeftOut]


def prepare(
    labelled: LabelledSet, test: Sequence[Example], mask_sheet: Path | None, lesion_colours: Sequence[str]
) -> Prepared:
    if lesion_colours and not mask_sheet:
        raise LeafwatchError("--lesion-colour goes with --masks")
    print_reading(labelled)
    _print(describe_labels(labelled.examples))
    masks, of_masks, left_out = [], [], []
    if mask_sheet:
        with progress_bar() as progress:
            read = read_masks(mask_sheet, lesion_colours, progress)
        masks, of_masks, left_out = read.photos, [describe_masks(read)], read.left_out
        _print(of_masks, left_out)
    with progress_bar() as progress:
        screened = screen(labelled.examples, test, progress)
    _print([describe_groups(screened)], screened.left_out)
    say()
    understood = [
        *describe_reading(labelled),
        *describe_labels(screened.examples),
        describe_groups(screened),
        *of_masks,
    ]
    return Prepared(screened, masks, understood, [*labelled.left_out, *left_out, *screened.left_out])


def print_reading(labelled: LabelledSet) -> None:
    _print(describe_reading(labelled), labelled.left_out)


def _print(lines: Sequence[Line], left_out: Sequence[LeftOut] = ()) -> None:
    for one in left_out:
        warn(one)
    for heading, text in lines:
        say(f"{heading:9}{text}")
