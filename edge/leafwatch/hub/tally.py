"""Incidence, severity, trend and AUDPC. They count leaves, however often each was photographed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from leafwatch.hub.verdicts import has_grown
from leafwatch.reporting.proportions import wilson_interval


@dataclass
class Tally:
    seen: int = 0
    judged: int = 0  # the rest are unsure
    diseased: int = 0
    diseases: Counter[str] = field(default_factory=Counter)
    _measured: int = 0
    _measured_diseased: int = 0
    _lesions: float = 0.0

    def add(self, label: str | None, diseased: bool | None, count: int, measured: int, total: float | None) -> None:
        """Count leaves of one kind. `total` is the summed severity of the `measured` ones."""
        self.seen += count
        if diseased is not None:
            self.judged += count
            self._measured += measured
        if diseased:
            self.diseased += count
            self._measured_diseased += measured
            self._lesions += total or 0.0
            if label:
                self.diseases[label] += count

    @property
    def unsure(self) -> int:
        return self.seen - self.judged

    @property
    def incidence(self) -> float | None:
        return 100 * self.diseased / self.judged if self.judged else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if not self.judged:
            return None
        low, high = wilson_interval(self.diseased, self.judged)
        return 100 * low, 100 * high

    @property
    def severity(self) -> float | None:
        """The mean of all judged leaves. A diseased leaf that was not measured is taken to be like those that were."""
        if not self.diseased:
            return 0.0 if self._measured else None
        if not self._measured_diseased:
            return None
        return self._lesions / self._measured_diseased * self.diseased / self.judged


def trend(before: Tally, now: Tally) -> str | None:
    """`worse`, `better` or `steady`; None where there is nothing to compare."""
    if not (before.judged and now.judged):
        return None
    if _exceeds(now, before):
        return "worse"
    return "better" if _exceeds(before, now) else "steady"


def _exceeds(high: Tally, low: Tally) -> bool:
    more_leaves = high.diseased / high.judged > wilson_interval(low.diseased, low.judged)[1]
    return bool(high.diseased) and (more_leaves or has_grown(low.severity, high.severity))


def area_under(points: Sequence[tuple[int, float | None]]) -> float | None:
    """The area under a disease progress curve of (day, percent), by trapezoids, in percent-days."""
    known = [(day, value) for day, value in points if value is not None]
    if len(known) < 2:
        return None
    return sum((end - start) * (first + second) / 2 for (start, first), (end, second) in pairwise(known))
