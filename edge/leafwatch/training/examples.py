"""A labelled photo, and a painted one."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from leafwatch.training.sheets import tidy


@dataclass(frozen=True)
class Example:
    path: Path
    label: str
    group: str | None = None  # shared by the photos of one leaf
    others: tuple[str, ...] = ()  # further diseases on the leaf; one may be no photo's label
    has_main: bool = True  # false for a label such as `rust+phoma`; `label` is then the rarest of its diseases
    healthy: bool = False

    @property
    def present(self) -> tuple[str, ...]:
        """Every disease on the leaf, its label first."""
        return () if self.healthy else (self.label, *self.others)


@dataclass(frozen=True)
class MaskedPhoto:
    path: Path
    mask: Path


def class_key(label: str) -> str:
    """Equal for two spellings of one class, such as `Leaf spot.` and `leaf_spot`, also in full-width letters."""
    return tidy(unicodedata.normalize("NFKC", label).replace("_", " ")).rstrip(".。").casefold()


def healthy_classes(examples: Iterable[Example]) -> tuple[str, ...]:
    return tuple(sorted({example.label for example in examples if example.healthy}))
