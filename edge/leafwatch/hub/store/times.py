"""Repairing timestamps. Uptime is monotonic, so one trusted reading of the clock dates every photo of that boot."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from leafwatch.hub.days import DAY, day_of
from leafwatch.hub.store.database import chunks, upsert
from leafwatch.hub.store.tables import boots, observations

BootKey = tuple[str, str]  # station and boot

_EARLIEST = 946_684_800  # the year 2000
_SLACK_SECONDS = 120
_RETIME = update(observations).where(
    observations.c.station == bindparam("of"),
    observations.c.stream == bindparam("within"),
    observations.c.seq == bindparam("number"),
)


class Start(NamedTuple):
    began: float  # the time at uptime 0
    trusted: bool  # otherwise it is estimated from when a status arrived


def is_plausible(time: float, now: float) -> bool:
    return _EARLIEST < time < now + DAY


def best_time(reported: float, uptime: float, start: Start | None, now: float) -> tuple[float, str]:
    """For an observation whose own clock was not trusted: the time, and how it is known."""
    if start and is_plausible(derived := start.began + uptime, now):
        if start.trusted:
            return derived, "repaired"
        return (reported if abs(reported - derived) < _SLACK_SECONDS else derived), "estimated"
    return (reported if _EARLIEST < reported < now else now), "doubtful"


def learn_starts(
    connection: Connection, keys: Iterable[BootKey], readings: Iterable[tuple[BootKey, Start]], now: float
) -> tuple[dict[BootKey, Start], set[tuple[str, int]]]:
    """What is known of these boots after the readings, and the (leaf, day) whose photos moved."""
    known: dict[BootKey, Start] = {}
    for some in chunks(sorted(set(keys))):
        query = select(boots).where(
            boots.c.station.in_({key[0] for key in some}), boots.c.boot.in_({key[1] for key in some})
        )
        known |= {(row.station, row.boot): Start(row.began, row.trusted) for row in connection.execute(query)}
    improved = {}
    for key, start in readings:
        old = known.get(key)
        # A message can only be late, so the earliest estimate is the best.
        if not old or (not old.trusted and (start.trusted or start.began < old.began - _SLACK_SECONDS)):
            known[key] = improved[key] = start
    upsert(
        connection, boots, [{"station": key[0], "boot": key[1], **start._asdict()} for key, start in improved.items()]
    )
    return known, {touched for key, start in improved.items() for touched in _retime(connection, key, start, now)}


def _retime(connection: Connection, key: BootKey, start: Start, now: float) -> list[tuple[str, int]]:
    column = observations.c
    query = select(column.stream, column.seq, column.reported_time, column.uptime, column.leaf, column.day).where(
        column.station == key[0], column.boot == key[1], column.clock.not_in(("trusted", "file"))
    )
    changes, touched = [], []
    for row in connection.execute(query).all():
        time, clock = best_time(row.reported_time, row.uptime, start, now)
        changes.append(
            {"of": key[0], "within": row.stream, "number": row.seq, "time": time, "day": day_of(time), "clock": clock}
        )
        if row.leaf:
            touched += [(row.leaf, row.day), (row.leaf, day_of(time))]
    if changes:
        connection.execute(_RETIME, changes)
    return touched
