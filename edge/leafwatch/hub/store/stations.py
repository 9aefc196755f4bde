"""Stations: their reported status, and the block, crop and notes that people give them."""

import secrets
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, and_, case, func, select

from leafwatch.hub.store.database import fetch, insert_into, same_leaf_and_day, select_fields
from leafwatch.hub.store.intake import learn_classes, register_stations
from leafwatch.hub.store.rollup import roll_up
from leafwatch.hub.store.tables import drops, notes, observations, sightings, stations, streams
from leafwatch.hub.store.times import Start, is_plausible, learn_starts
from leafwatch.protocol.status import Problem, StationStatus
from leafwatch.protocol.update import UpdateReport

_SHOWN_ELSEWHERE = (Problem.CAMERA, Problem.LOW_DISK, Problem.NO_MODEL)
_FROM_A_FOLDER = "file"  # an observation's trigger


class StationRow(NamedTuple):
    """A row of `stations`, with its last observation and that leaf's verdict."""

    id: str
    block: str
    heard: float
    stream: str | None
    twin_heard: float | None
    crop: str | None
    retired: bool
    online: bool | None
    heartbeat: float | None
    model: str | None
    model_crop: str | None
    camera_fault: str | None
    camera_fault_since: float | None
    disk_free: float | None
    trouble: str | None
    update_words: str | None
    update_failed: bool | None
    last_time: float | None
    last_status: str | None
    last_reason: str | None
    usable_time: float | None  # of the last photo that showed a leaf, or else of the first photo
    leaf_label: str | None
    leaf_diseased: bool | None
    leaf_severity: float | None


class RecentObservation(NamedTuple):
    station: str
    stream: str
    seq: int
    time: float
    clock: str
    status: str
    label: str | None
    diseased: bool | None
    severity_percent: float | None
    reason: str | None


class Note(NamedTuple):
    time: float
    text: str


class Drop(NamedTuple):
    """How many of a station's messages could not be stored, with the cause and time of the last."""

    station: str
    messages: int
    cause: str
    time: float


def note_status(connection: Connection, status: StationStatus, now: float, *, live: bool) -> None:
    """A status that is not `live` was replayed by the broker, and may be old."""
    said_at = status.time.timestamp() if status.time else None
    sound = status.clock_trusted and said_at is not None and is_plausible(said_at, now)
    register_stations(connection, {status.station: status.stream}, min(said_at, now) if said_at and sound else now)
    values: dict[str, Any] = {"online": status.online}
    if health := status.health:
        fault = (health.camera_detail or "fault") if health.camera == "fault" else None
        troubles = [words for code, words in health.coded_problems() if code not in _SHOWN_ELSEWHERE]
        values |= {
            "status": status.model_dump(mode="json"),
            "heartbeat": status.heartbeat_seconds,
            "model": status.model,
            "model_crop": status.crop,
            "camera_fault": fault,
            "camera_fault_since": func.coalesce(stations.c.camera_fault_since, now) if fault else None,
            "disk_free": health.disk_free_bytes,
            "trouble": "; ".join(troubles) or None,
        }
    if status.stream:
        values["stream"] = status.stream
        values["former_stream"] = case(
            (stations.c.stream != status.stream, stations.c.stream), else_=stations.c.former_stream
        )
        if live and status.online:  # a replaced stream that speaks again is a second device with the same id
            values["twin_heard"] = case((stations.c.former_stream == status.stream, now), else_=stations.c.twin_heard)
    if live and status.time:
        values["heard"] = now
    connection.execute(stations.update().where(stations.c.id == status.station).values(values))
    learn_classes(connection, {name: name not in (status.healthy, *status.also_healthy) for name in status.classes})
    if status.boot and status.uptime is not None and said_at and (sound or live):
        key, start = (status.station, status.boot), Start((said_at if sound else now) - status.uptime, sound)
        roll_up(connection, learn_starts(connection, [key], [(key, start)], now)[1])


def note_update(connection: Connection, report: UpdateReport, now: float) -> None:
    register_stations(connection, {report.station: None}, now)
    words = f"model {report.candidate}: {report}" if report.candidate else None
    if report.rejected:
        words = f"a release was refused: {report.rejected.reason}"
    failed = bool(report.rejected) or report.state in ("refused", "rolled_back", "stalled")
    values = {"update_words": words, "update_failed": failed}
    connection.execute(stations.update().where(stations.c.id == report.station).values(values))


def count_drop(connection: Connection, station: str, count: int, cause: str, now: float) -> None:
    statement = insert_into(connection, drops).values(station=station, messages=count, cause=cause, time=now)
    changes = {"messages": drops.c.messages + count, "cause": cause, "time": now}
    connection.execute(statement.on_conflict_do_update(index_elements=["station"], set_=changes))


def list_stations(connection: Connection, only: str | None = None) -> list[StationRow]:
    """A live camera's last photo is the one with the highest number, whatever its clock did.

    A folder gives photos in any order, and a new stream has none yet. Then it is the one that was taken last.
    """
    names = ("first", "numbered", "last", "usable", "dated")
    first, numbered, last, usable, dated = (observations.alias(name) for name in names)
    is_live = numbered.c.trigger != _FROM_A_FOLDER

    def at(alias: FromClause, seq: ColumnElement[int] | int) -> ColumnElement[bool]:
        return and_(alias.c.station == stations.c.id, alias.c.stream == stations.c.stream, alias.c.seq == seq)

    def by_time(column: str, *conditions: ColumnElement[bool], newest: bool = True) -> ColumnElement[Any]:
        found = select(dated.c[column]).where(dated.c.station == stations.c.id, *conditions)
        return found.order_by(*_in_time_order(dated, newest=newest)).limit(1).correlate(stations).scalar_subquery()

    is_last = [last.c[key] == case((is_live, numbered.c[key]), else_=by_time(key)) for key in ("stream", "seq")]
    usable_time = case(
        (is_live, func.coalesce(usable.c.time, first.c.time, last.c.time)),
        else_=func.coalesce(by_time("time", dated.c.status.in_(("ok", "unknown"))), by_time("time", newest=False)),
    )
    seen = sightings.alias("seen")
    query = (
        select_fields(
            StationRow,
            stations,
            **{f"last_{name}": last.c[name] for name in ("time", "status", "reason")},
            usable_time=usable_time,
            **{f"leaf_{name}": seen.c[name] for name in ("label", "diseased", "severity")},
        )
        .outerjoin(streams, and_(streams.c.station == stations.c.id, streams.c.stream == stations.c.stream))
        .outerjoin(first, at(first, 1))
        .outerjoin(numbered, at(numbered, streams.c.last_seq))
        .outerjoin(last, and_(last.c.station == stations.c.id, *is_last))
        .outerjoin(usable, at(usable, streams.c.usable_seq))
        .outerjoin(seen, same_leaf_and_day(seen, last))
        .order_by(stations.c.id)
    )
    return fetch(connection, StationRow, query if only is None else query.where(stations.c.id == only))


def blocks_in_use(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(stations.c.block).where(~stations.c.retired).distinct()))


def full_status(connection: Connection, station: str) -> StationStatus | None:
    stored = connection.scalar(select(stations.c.status).where(stations.c.id == station))
    return StationStatus.model_validate(stored) if stored else None


def describe_station(
    connection: Connection, station: str, block: str, crop: str, *, retired: bool, moved: bool
) -> None:
    """A station that was `moved` leaves its earlier leaves with the block that it stood in."""
    before = connection.scalar(select(stations.c.block).where(stations.c.id == station))
    values = {"block": block, "crop": crop or None, "retired": retired}
    connection.execute(stations.update().where(stations.c.id == station).values(values))
    if block != before and not moved:
        for table in (observations, sightings):
            connection.execute(
                table.update().where(table.c.station == station, table.c.block == before).values(block=block)
            )


def add_note(connection: Connection, station: str, text: str, now: float) -> None:
    connection.execute(notes.insert().values(id=secrets.token_hex(8), station=station, time=now, text=text))


def list_notes(connection: Connection, station: str) -> list[Note]:
    query = select_fields(Note, notes).where(notes.c.station == station)
    return fetch(connection, Note, query.order_by(notes.c.time.desc()))


def list_drops(connection: Connection) -> list[Drop]:
    return fetch(connection, Drop, select_fields(Drop, drops).order_by(drops.c.time.desc()))


def recent_observations(
    connection: Connection, station: str, stream: str | None, count: int
) -> list[RecentObservation]:
    """Newest first, by the rule of `list_stations`."""
    own, of_stream = observations.c.station == station, observations.c.stream == stream
    trigger = select(observations.c.trigger).where(own, of_stream).order_by(observations.c.seq.desc()).limit(1)
    query = select_fields(RecentObservation, observations).where(own).limit(count)
    if connection.scalar(trigger) in (None, _FROM_A_FOLDER):
        return fetch(connection, RecentObservation, query.order_by(*_in_time_order(observations, newest=True)))
    return fetch(connection, RecentObservation, query.where(of_stream).order_by(observations.c.seq.desc()))


def _in_time_order(table: FromClause, *, newest: bool) -> list[ColumnElement[Any]]:
    """The day comes first, so that the index serves."""
    return [table.c[name].desc() if newest else table.c[name].asc() for name in ("day", "time", "seq", "stream")]
