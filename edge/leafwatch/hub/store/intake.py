"""Storing observations, each exactly once."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from leafwatch.hub.days import day_of
from leafwatch.hub.store.database import chunks, insert_new
from leafwatch.hub.store.rollup import roll_up
from leafwatch.hub.store.streams import Placed, place_observations
from leafwatch.hub.store.tables import classes, observations, stations
from leafwatch.hub.store.times import Start, best_time, is_plausible, learn_starts
from leafwatch.protocol.observation import Observation

SCOUT = "_scout"  # stands where a station's id would; no station can have it

_COPIED = (
    *("station", "stream", "seq", "boot", "uptime", "scene", "source", "trigger", "camera", "status", "label"),
    *("diseased", "best", "confidence", "scores", "severity_percent", "lesion_count", "reason", "model"),
)


def add_observations(connection: Connection, batch: Sequence[Observation], now: float) -> Placed:
    blocks = register_stations(connection, {one.station: one.stream for one in batch}, now)
    for some in chunks(list(blocks)):
        connection.execute(stations.update().where(stations.c.id.in_(some)).values(heard=now))
    placed = place_observations(connection, batch)
    store_rows(connection, placed.new, blocks, now)
    return placed


def register_stations(connection: Connection, first_streams: Mapping[str, str | None], now: float) -> dict[str, str]:
    """Each station's block. A new station is a block of its own, until somebody says otherwise."""
    blocks: dict[str, str] = {}
    for some in chunks(list(first_streams)):
        blocks |= {
            row.id: row.block
            for row in connection.execute(select(stations.c.id, stations.c.block).where(stations.c.id.in_(some)))
        }
    new = [name for name in first_streams if name not in blocks]
    rows = [{"id": name, "block": name, "heard": now, "stream": first_streams[name], "retired": False} for name in new]
    insert_new(connection, stations, rows)
    return blocks | {name: name for name in new}


def store_rows(connection: Connection, batch: Sequence[Observation], blocks: Mapping[str, str], now: float) -> None:
    sound = [one.clock_trusted and is_plausible(one.time.timestamp(), now) for one in batch]
    trusted = (one for one, is_sound in zip(batch, sound, strict=True) if is_sound and one.time_source == "clock")
    readings = {(one.station, one.boot): Start(one.time.timestamp() - one.uptime, True) for one in trusted}
    starts, touched = learn_starts(connection, ((one.station, one.boot) for one in batch), readings.items(), now)
    rows = []
    for one, is_sound in zip(batch, sound, strict=True):
        reported = one.time.timestamp()
        if is_sound:
            time, clock = reported, "trusted"
        elif one.time_source != "clock" and is_plausible(reported, now):
            time, clock = reported, "file"  # the uptime tells only when the file was read
        else:
            time, clock = best_time(reported, one.uptime, starts.get((one.station, one.boot)), now)
        # A scout's photo that is sent again, on another visit to its block, still shows one leaf.
        place = blocks[one.station] if one.station == SCOUT else one.stream
        leaf = f"{one.station}:{place}:{one.scene}" if one.status in ("ok", "unknown") else None
        row: dict[str, Any] = {name: getattr(one, name) for name in _COPIED}
        row |= {"block": blocks[one.station], "time": time, "day": day_of(time), "clock": clock}
        rows.append(row | {"reported_time": reported, "leaf": leaf})
        if leaf:
            touched.add((leaf, row["day"]))
    insert_new(connection, observations, rows)
    learn_classes(connection, {one.label: bool(one.diseased) for one in batch if one.label})
    roll_up(connection, touched)


def learn_classes(connection: Connection, diseased: Mapping[str, bool]) -> None:
    insert_new(connection, classes, [{"name": name, "diseased": flag} for name, flag in diseased.items()])
