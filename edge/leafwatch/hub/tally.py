"""Incidence, severity and trend. They count leaves, however often each was photographed. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from leafwatch.hub.verdicts import CAUSE_UNSURE, has_grown
from leafwatch.reporting.proportions import wilson_interval

Trend = Literal["worse", "better", "steady", "unclear"]


class Group(NamedTuple):
    """Sightings that are alike, as the database counts them."""

    station: str
    symptomatic: bool | None
    diseases: tuple[str, ...]
    shares: tuple[float, ...]  # of their lesions, for each disease; empty if each counts them all
    gauge: str | None
    leaves: int
    measured: int
    total: float | None  # the summed severity of those


@dataclass
class _Sick:
    leaves: int = 0
    measured: int = 0
    total: float = 0.0


@dataclass
class Tally:
    seen: int = 0
    judged: int = 0  # the rest are unsure
    gauges: set[str | None] = field(default_factory=set)
    stations: set[str] = field(default_factory=set)  # that had a leaf judged
    sick_stations: set[str] = field(default_factory=set)
    _measured: int = 0
    _sick: dict[str | None, _Sick] = field(default_factory=dict)  # by disease, and under None in all

    @classmethod
    def of(cls, groups: Iterable[Group]) -> "Tally":
        tally = cls()
        for group in groups:
            tally.add(group)
        return tally

    def add(self, group: Group) -> None:
        self.seen += group.leaves
        if group.symptomatic is None:
            return
        self.judged += group.leaves
        self._measured += group.measured
        self.stations.add(group.station)
        if group.measured:
            self.gauges.add(group.gauge)
        if group.symptomatic:
            self.sick_stations.add(group.station)
            shares: dict[str | None, float] = dict(zip(group.diseases, group.shares, strict=False))
            for disease in (None, *(group.diseases or [CAUSE_UNSURE])):
                sick = self._sick.get(disease) or self._sick.setdefault(disease, _Sick())
                sick.leaves += group.leaves
                sick.measured += group.measured
                sick.total += (group.total or 0.0) * shares.get(disease, 1.0)

    @property
    def unsure(self) -> int:
        return self.seen - self.judged

    @property
    def diseases(self) -> dict[str, int]:
        """The commonest first. A leaf with two diseases counts for each."""
        counts = {disease: sick.leaves for disease, sick in self._sick.items() if disease is not None}
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0] == CAUSE_UNSURE)))

    def sick(self, disease: str | None = None) -> int:
        """Leaves with this disease, or with any symptoms."""
        return self._sick[disease].leaves if disease in self._sick else 0

    def incidence(self, disease: str | None = None) -> float | None:
        return 100 * self.sick(disease) / self.judged if self.judged else None

    def interval(self) -> tuple[float, float] | None:
        if not self.judged:
            return None
        low, high = wilson_interval(self.sick(), self.judged)
        return 100 * low, 100 * high

    def severity(self, disease: str | None = None) -> float | None:
        """The mean of all judged leaves. A sick leaf that was not measured is taken to be like those that were."""
        if (sick := self._sick.get(disease)) is None:
            return 0.0 if self._measured else None
        return sick.total / sick.measured * sick.leaves / self.judged if sick.measured else None


def trend(before: Tally, now: Tally, lost: int) -> Trend | None:
    """None where there is nothing to compare. `lost` is how many sick leaves of `before` were followed, and are gone.

    A fall is `unclear`, not `better`, if such leaves or a station that had sick ones are no longer in the count.
    """
    if not (before.judged and now.judged):
        return None
    if _exceeds(now, before):
        return "worse"
    out_of_view = lost or before.sick_stations - now.stations
    if out_of_view and (_exceeds(before, now) or not now.sick()):
        return "unclear"
    return "better" if _exceeds(before, now) else "steady"


def _exceeds(high: Tally, low: Tally) -> bool:
    more_leaves = high.sick() / high.judged > wilson_interval(low.sick(), low.judged)[1]
    grown = high.gauges == low.gauges and has_grown(low.severity(), high.severity())
    return bool(high.sick()) and (more_leaves or grown)
