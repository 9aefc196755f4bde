"""Proportions of a count, with their uncertainty."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

_Z = 1.959964  # for 95%


def wilson_interval(hits: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share, from 0 to 1."""
    if not total:
        return 0.0, 1.0
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


@dataclass(frozen=True)
class Proportion:
    hits: int
    total: int

    @classmethod
    def of(cls, flags: Iterable[object]) -> "Proportion":
        counted = [bool(flag) for flag in flags]
        return cls(sum(counted), len(counted))

    @property
    def value(self) -> float | None:
        return self.hits / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.hits, self.total)

    def __str__(self) -> str:
        if not self.total:
            return "none to count"
        low, high = self.interval
        return f"{self.value:.1%} ({self.hits} of {self.total}; 95% interval {100 * low:.1f}–{high:.1%})"
