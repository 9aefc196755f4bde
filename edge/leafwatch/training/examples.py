"""A labelled photo, and a painted one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from leafwatch.training.paints import RED_ON_GREEN, Legend

if TYPE_CHECKING:
    from leafwatch.training.subjects import KeptSubject

USEFUL_PHOTOS, GOOD_PHOTOS = 20, 200  # of each class


@dataclass(frozen=True)
class Example:
    path: Path
    label: str
    group: str | None = None  # shared by the photos of one leaf
    others: tuple[str, ...] = ()  # further diseases on the leaf; one may be no photo's label
    has_main: bool = True  # false for a label such as `rust+phoma`; `label` is then the rarest of its diseases
    healthy: bool = False
    subject: "KeptSubject | None" = field(default=None, compare=False, repr=False)  # as screening found it

    @property
    def present(self) -> tuple[str, ...]:
        """Every disease on the leaf, its label first."""
        return () if self.healthy else (self.label, *self.others)

    def truth_for(self, guess: str | None) -> str:
        """The label; but where that names several diseases and no main one, any of them is right."""
        return guess if guess and guess in self.others and not self.has_main else self.label


class LeftOut(NamedTuple):
    what: str  # a file, a row or a class
    cause: str

    def __str__(self) -> str:
        return f"Left out {self.what}: {self.cause}."


@dataclass(frozen=True)
class MaskedPhoto:
    path: Path
    mask: Path
    legend: Legend = RED_ON_GREEN


def healthy_classes(examples: Iterable[Example]) -> tuple[str, ...]:
    return tuple(sorted({example.label for example in examples if example.healthy}))
