"""The geometry of a chart of days. A day with no leaf is a gap, never a zero."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from leafwatch.hub.days import short_day
from leafwatch.hub.tally import Tally
from leafwatch.hub.text import leaves

WIDTH, HEIGHT = 420, 190
LEFT, RIGHT, TOP, BOTTOM = 40, 404, 22, 160
DAYS_SHOWN = 180

_FEWEST_DAYS = 14
_CEILINGS = (2, 5, 10, 20, 40, 60, 100)


class Point(NamedTuple):
    x: float
    y: float
    words: str


class Mark(NamedTuple):
    day: int
    kind: str  # model or note
    words: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[list[Point]]  # unbroken runs of days
    levels: list[tuple[float, str]]
    dates: list[tuple[float, str]]
    marks: list[tuple[float, Mark]]
    blind: list[float]
    day_width: float


def charts_of(
    days: Mapping[int, Tally], today: int, marks: Iterable[Mark] = (), blind: Collection[int] = ()
) -> list[Chart]:
    first, last = min([today - _FEWEST_DAYS, *days, *blind]), max([today, *days])
    step = (RIGHT - LEFT) / (last - first)

    def across(day: int) -> float:
        return round(LEFT + (day - first) * step, 1)

    def chart(title: str, value_of: Callable[[Tally], float | None], least_ceiling: float) -> Chart:
        values = {day: value for day, tally in days.items() if (value := value_of(tally)) is not None}
        ceiling = next((one for one in _CEILINGS if one >= max([least_ceiling, *values.values()])), 100)

        def down(value: float) -> float:
            return round(BOTTOM - (BOTTOM - TOP) * value / ceiling, 1)

        runs = groupby(enumerate(sorted(values)), key=lambda numbered: numbered[1] - numbered[0])
        return Chart(
            title=title,
            lines=[
                [
                    Point(
                        across(day),
                        down(values[day]),
                        f"{short_day(day)}: {values[day]:.1f}%, {leaves(days[day].judged)}",
                    )
                    for _, day in run
                ]
                for _, run in runs
            ],
            levels=[(down(level), f"{level:g}%") for level in (0, ceiling / 2, ceiling)],
            dates=[(across(day), short_day(day)) for day in (first + (last - first) * n // 3 for n in range(4))],
            marks=[(across(mark.day), mark) for mark in marks if first <= mark.day <= last],
            blind=[across(day) for day in blind],
            day_width=round(min(step, 12), 1),
        )

    return [
        chart("Severity: leaf area with lesions", lambda tally: tally.severity, 0),
        chart("Incidence: leaves diseased", lambda tally: tally.incidence, 100),
    ]
