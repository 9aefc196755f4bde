"""Leaves counted by block, by station and by day."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from leafwatch.hub.curves import Curve, DayGroup
from leafwatch.hub.days import week_to
from leafwatch.hub.outbreaks import SickLeaves
from leafwatch.hub.store.sql import among, chunks
from leafwatch.hub.store.tables import observations, sightings
from leafwatch.hub.tally import Group, Tally
from leafwatch.hub.verdicts import CAUSE_UNSURE, STILL_IN_VIEW

LEAF = sightings.c

_KINDS = (LEAF.station, LEAF.symptomatic, LEAF.diseases, LEAF.shares, LEAF.gauge)
_TOTALS = (func.count(), func.count(LEAF.severity), func.sum(LEAF.severity))


class StationDay(NamedTuple):
    day: int
    model: str | None
    status: str
    first: float


def _groups(*by: ColumnElement[Any]) -> Any:
    """Rows of these columns, followed by those of a `Group`."""
    return select(*by, *_KINDS, *_TOTALS).where(LEAF.counts).group_by(*by, *_KINDS)


def latest_in_week(last_day: int) -> list[ColumnElement[bool]]:
    """Conditions that pick each leaf once, as it was last seen in the week up to that day."""
    return [LEAF.day.in_(week_to(last_day)), LEAF.until > last_day, LEAF.counts]


def week_by_block(connection: Connection, last_day: int, *conditions: ColumnElement[bool]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for block, *group in connection.execute(_groups(LEAF.block).where(*latest_in_week(last_day), *conditions)).all():
        tallies[block].add(Group._make(group))
    return dict(tallies)


def tally_of(connection: Connection, *conditions: ColumnElement[bool]) -> Tally:
    return Tally.of(map(Group._make, connection.execute(_groups().where(*conditions))))


def lost_by_block(connection: Connection, last_day: int, *conditions: ColumnElement[bool]) -> dict[str, int]:
    """Sick leaves that were followed for days, and were last seen in the week up to that day."""
    gone = LEAF.day.in_(week_to(last_day)), LEAF.until == STILL_IN_VIEW, LEAF.counts, LEAF.symptomatic, LEAF.followed
    query = select(LEAF.block, func.count()).where(*gone, *conditions).group_by(LEAF.block)
    return {row[0]: row[1] for row in connection.execute(query)}


def sick_by_block(
    connection: Connection, last_day: int, *conditions: ColumnElement[bool]
) -> dict[str, list[SickLeaves]]:
    kinds = [LEAF.block, *(LEAF[name] for name in SickLeaves._fields[:6])]
    query = select(*kinds, func.count(), func.max(LEAF.among), func.max(LEAF.severity)).group_by(*kinds)
    found = defaultdict(list)
    for block, *some in connection.execute(query.where(*latest_in_week(last_day), LEAF.symptomatic, *conditions)).all():
        found[block].append(SickLeaves._make(some))
    return dict(found)


def stations_showing(connection: Connection, block: str, disease: str, first_day: int) -> dict[str, int]:
    """The last day on which each had the disease on any leaf, also one that was judged otherwise later."""
    sick = LEAF.block == block, LEAF.day >= first_day, LEAF.counts, LEAF.symptomatic
    query = select(LEAF.station, LEAF.diseases, func.max(LEAF.day)).where(*sick).group_by(LEAF.station, LEAF.diseases)
    rows = sorted(connection.execute(query), key=lambda row: row[2])
    return {station: day for station, diseases, day in rows if disease in (diseases or [CAUSE_UNSURE])}


def last_days_by_station(connection: Connection, last_days: Mapping[str, int]) -> dict[str, Tally]:
    """Each station's leaves, on the day that is given for it."""
    by_day, tallies = defaultdict(list), defaultdict[str, Tally](Tally)
    for station, day in last_days.items():
        by_day[day].append(station)
    for day, names in by_day.items():
        for some in chunks(names):
            query = _groups().where(LEAF.day == day, among(connection, LEAF.station, some))
            for group in map(Group._make, connection.execute(query).all()):
                tallies[group.station].add(group)
    return dict(tallies)


def curve_of(connection: Connection, *conditions: ColumnElement[bool]) -> Curve:
    rows = connection.execute(_groups(LEAF.day, LEAF.until, LEAF.followed).where(*conditions))
    return Curve.of(DayGroup(row[0], row[1], row[2], Group._make(row[3:])) for row in rows.all())


def leaves_seen(connection: Connection, block: str) -> int:
    return connection.scalar(select(func.count(LEAF.leaf.distinct())).where(LEAF.block == block, LEAF.counts)) or 0


def station_days(connection: Connection, station: str, first_day: int) -> list[StationDay]:
    """In order of time."""
    observed = observations.c
    query = select(observed.day, observed.model, observed.status, func.min(observed.time))
    grouped = query.where(observed.station == station, observed.day >= first_day).group_by(
        observed.day, observed.model, observed.status
    )
    return sorted(map(StationDay._make, connection.execute(grouped)), key=lambda found: found.first)
