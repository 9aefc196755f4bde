"""Leaves counted by block, by station and by day."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, select

from leafwatch.hub.days import WEEK_DAYS
from leafwatch.hub.store.database import fetch, select_fields
from leafwatch.hub.store.tables import observations, sightings
from leafwatch.hub.tally import Tally

_LEAF = sightings.c
_TOTALS = (func.count(), func.count(_LEAF.severity), func.sum(_LEAF.severity))


class StationDay(NamedTuple):
    day: int
    model: str | None
    status: str
    first: float


class DiseaseWeek(NamedTuple):
    """One disease in one block over a week: what the outbreak rule needs."""

    block: str
    label: str
    leaves: int
    worst: float | None  # severity
    run: int  # the most confident photos of one leaf
    unmeasured_run: int  # the same, among leaves with no severity
    growing: int  # 1 if the lesions of any leaf have grown
    reviewed: int  # 1 if a person confirmed any leaf


def latest_in_week(last_day: int) -> list[ColumnElement[bool]]:
    """Conditions that pick each leaf once, as it was last seen in the week up to that day."""
    return [_LEAF.day.between(last_day - WEEK_DAYS + 1, last_day), _LEAF.until > last_day, _LEAF.counts]


def week_by_block(connection: Connection, last_day: int, block: str | None = None) -> dict[str, Tally]:
    kinds = (_LEAF.block, _LEAF.label, _LEAF.diseased)
    query = select(*kinds, *_TOTALS).where(*latest_in_week(last_day)).group_by(*kinds)
    tallies: dict[str, Tally] = defaultdict(Tally)
    for row in connection.execute(query if block is None else query.where(_LEAF.block == block)):
        tallies[row.block].add(*row[1:])
    return dict(tallies)


def by_day(
    connection: Connection, first_day: int, *, block: str | None = None, station: str | None = None
) -> dict[int, Tally]:
    owner = _LEAF.block == block if station is None else _LEAF.station == station
    query = select(_LEAF.day, _LEAF.diseased, *_TOTALS).where(owner, _LEAF.day >= first_day, _LEAF.counts)
    tallies: dict[int, Tally] = defaultdict(Tally)
    for row in connection.execute(query.group_by(_LEAF.day, _LEAF.diseased).order_by(_LEAF.day)):
        tallies[row.day].add(None, *row[1:])
    return dict(tallies)


def block_names(connection: Connection) -> list[str]:
    """Of those that have had a leaf. A loose index scan, which is far quicker than DISTINCT."""
    names: list[str] = []
    query = select(func.min(_LEAF.block))
    while (name := connection.scalar(query.where(_LEAF.block > names[-1]) if names else query)) is not None:
        names.append(name)
    return names


def leaves_seen(connection: Connection, block: str) -> int:
    return connection.scalar(select(func.count(_LEAF.leaf.distinct())).where(_LEAF.block == block, _LEAF.counts)) or 0


def station_days(connection: Connection, station: str, first_day: int) -> list[StationDay]:
    """In order of time."""
    observed = observations.c
    query = select(observed.day, observed.model, observed.status, func.min(observed.time))
    grouped = query.where(observed.station == station, observed.day >= first_day).group_by(
        observed.day, observed.model, observed.status
    )
    return sorted(map(StationDay._make, connection.execute(grouped)), key=lambda found: found.first)


def diseases_this_week(connection: Connection, today: int, steady_frames: int) -> list[DiseaseWeek]:
    spreading = _LEAF.growing & (_LEAF.run >= steady_frames)
    query = select_fields(
        DiseaseWeek,
        sightings,
        leaves=func.count(),
        worst=func.max(_LEAF.severity),
        run=func.max(_LEAF.run),
        # A leaf whose lesions cannot be measured could never be seen to grow.
        unmeasured_run=func.max(case((_LEAF.severity.is_(None), _LEAF.run), else_=0)),
        growing=func.max(case((spreading, 1), else_=0)),
        reviewed=func.max(case((_LEAF.reviewed, 1), else_=0)),
    )
    query = query.where(*latest_in_week(today), _LEAF.diseased).group_by(_LEAF.block, _LEAF.label)
    return fetch(connection, DiseaseWeek, query)


def seen_this_week(connection: Connection, today: int) -> set[tuple[str, str]]:
    """Each (block, disease) with any sighting, also of a leaf that was judged otherwise later."""
    week = _LEAF.day.between(today - WEEK_DAYS + 1, today)
    return {
        (row.block, row.label)
        for row in connection.execute(select(_LEAF.block, _LEAF.label).where(week, _LEAF.diseased).distinct())
    }
