"""Storing observations, each exactly once."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from leafwatch.hub.days import day_of
from leafwatch.hub.receipts import with_numbers
from leafwatch.hub.store.database import ObservationKey, chunks, fetch, insert_new, select_fields, upsert
from leafwatch.hub.store.rollup import roll_up
from leafwatch.hub.store.tables import classes, observations, stations, streams
from leafwatch.hub.store.times import Start, best_time, is_plausible, learn_starts
from leafwatch.protocol.observation import Observation
from leafwatch.protocol.requests import Clash, Receipt, Span

StreamKey = tuple[str, str]  # station and stream

SCOUT = "_scout"  # stands where a station's id would; no station can have it

_COPIED = (
    *("station", "stream", "seq", "boot", "uptime", "scene", "source", "trigger", "camera", "status", "label"),
    *("diseased", "best", "confidence", "scores", "severity_percent", "lesion_count", "reason", "model"),
)


class StreamRow(NamedTuple):
    station: str
    stream: str
    held: Sequence[Sequence[int]] = ()  # the stored ranges of seq, as [first, last]
    last_seq: int = 0
    usable_seq: int = 0  # of the last observation that showed a leaf


class Parted(NamedTuple):
    observations: list[Observation]
    notices: list[tuple[str, Receipt]]  # for these stations


def add_observations(connection: Connection, batch: Sequence[Observation], now: float) -> dict[StreamKey, list[Span]]:
    """Returns what is now held of each stream in the batch."""
    blocks = register_stations(connection, {one.station: one.stream for one in batch}, now)
    for some in chunks(list(blocks)):
        connection.execute(stations.update().where(stations.c.id.in_(some)).values(heard=now))
    store_rows(connection, batch, blocks, now)
    return _note_streams(connection, batch)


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


def stream_rows(connection: Connection, names: Iterable[str]) -> dict[StreamKey, StreamRow]:
    queries = (
        select_fields(StreamRow, streams).where(streams.c.station.in_(some)) for some in chunks(sorted(set(names)))
    )
    return {(row.station, row.stream): row for query in queries for row in fetch(connection, StreamRow, query)}


def _note_streams(connection: Connection, batch: Sequence[Observation]) -> dict[StreamKey, list[Span]]:
    arrivals = defaultdict(list)
    for one in batch:
        arrivals[one.station, one.stream].append(one)
    known = stream_rows(connection, (station for station, _ in arrivals))
    rows, held = [], {}
    for key, arrived in arrivals.items():
        row = known.get(key) or StreamRow(*key)
        held[key] = spans = with_numbers(row.held, (one.seq for one in arrived))
        usable = max([row.usable_seq, *(one.seq for one in arrived if one.status in ("ok", "unknown"))])
        rows.append(StreamRow(*key, spans, spans[-1][1], usable)._asdict())
    upsert(connection, streams, rows)
    return held


def part_clashes(connection: Connection, batch: Sequence[Observation]) -> Parted:
    """Move observations whose `seq` is taken by a different one to a new stream, the same each time they are sent.

    A station that is restored from an older copy of its card gives old numbers to new observations.
    """
    taken = _stored_moments(connection, batch)
    parted, moved = [], dict[tuple[str, str, str], list[int]]()
    for one in batch:
        moment = one.boot, one.uptime
        if taken.setdefault(ObservationKey(one.station, one.stream, one.seq), moment) == moment:
            parted.append(one)
        else:
            branch = hashlib.sha256(f"{one.stream}:{one.boot}".encode()).hexdigest()[:12]
            parted.append(one.model_copy(update={"stream": branch}))
            moved.setdefault((one.station, one.stream, branch), []).append(one.seq)
    notices = [
        (station, Receipt(stream=stream, committed=0, clash=Clash(first=min(seqs), last=max(seqs), stored_as=branch)))
        for (station, stream, branch), seqs in moved.items()
    ]
    return Parted(parted, notices)


def _stored_moments(connection: Connection, batch: Sequence[Observation]) -> dict[ObservationKey, tuple[str, float]]:
    known, again = stream_rows(connection, (one.station for one in batch)), dict[tuple[str, str], list[int]]()
    for one in batch:
        if (row := known.get((one.station, one.stream))) and one.seq <= row.last_seq:
            again.setdefault((one.station, one.stream), []).append(one.seq)
    frame, moments = observations.c, {}
    for (station, stream), seqs in again.items():
        query = select(frame.seq, frame.boot, frame.uptime).where(frame.station == station, frame.stream == stream)
        for some in chunks(seqs):
            for seq, boot, uptime in connection.execute(query.where(frame.seq.in_(some))):
                moments[ObservationKey(station, stream, seq)] = boot, uptime
    return moments
