"""How well predictions match labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafwatch.core.arrays import Array
from leafwatch.reporting.proportions import Proportion, wilson_interval


@dataclass(frozen=True)
class Clustered(Proportion):
    """A share of photos that come in groups. Its interval counts each group once, as its photos err together."""

    photos_a_group: float = 1

    @property
    def interval(self) -> tuple[float, float]:
        groups = math.ceil(self.total / self.photos_a_group - 1e-9)
        return wilson_interval(round((self.value or 0) * groups), groups)


def clustered(proportion: Proportion, groups: Array) -> Clustered:
    """`groups` has the group of each photo that was scored."""
    return Clustered(proportion.hits, proportion.total, len(groups) / len(np.unique(groups)))


@dataclass(frozen=True)
class ClassScore:
    name: str
    photos: int
    precision: float | None  # None for a class that was never predicted
    recall: float | None  # None for a class with no photos
    f1: float | None


@dataclass(frozen=True)
class Confusion:
    """`counts[true, predicted]`. Photos with no prediction are counted in `missed[true]`, and as wrong."""

    classes: tuple[str, ...]
    counts: Array
    missed: Array

    @property
    def accuracy(self) -> Proportion:
        return Proportion(int(self.counts.trace()), int(self.counts.sum() + self.missed.sum()))

    @property
    def scores(self) -> list[ClassScore]:
        hits, predicted = map(int, self.counts.diagonal()), map(int, self.counts.sum(axis=0))
        photos = map(int, self.counts.sum(axis=1) + self.missed)
        return [
            ClassScore(
                name,
                true,
                Proportion(hit, said).value,
                Proportion(hit, true).value,
                Proportion(2 * hit, said + true).value,
            )
            for name, hit, said, true in zip(self.classes, hits, predicted, photos, strict=True)
        ]


def confusion_matrix(truth: Sequence[str], predicted: Sequence[str | None], classes: Sequence[str] = ()) -> Confusion:
    """Rows and columns follow `classes`, then any other names in alphabetical order."""
    others = {name for name in (*truth, *predicted) if name is not None} - set(classes)
    names = (*classes, *sorted(others))
    numbers = {name: number for number, name in enumerate((*names, None))}
    counts = np.zeros((len(names), len(names) + 1), dtype=np.int64)
    for true, said in zip(truth, predicted, strict=True):
        counts[numbers[true], numbers[said]] += 1
    return Confusion(names, counts[:, :-1], counts[:, -1])


def sign_test(wins: int, losses: int) -> float:
    """McNemar's exact test: the chance of so uneven a split between two equally good models."""
    total, term, tail = wins + losses, 1, 0
    for count in range(min(wins, losses) + 1):
        tail += term
        term = term * (total - count) // (count + 1)
    return min(1.0, 2 * tail / 2**total)
