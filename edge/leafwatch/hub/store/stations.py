"""Stations, as they report themselves."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, and_, case, func, select

from leafwatch.hub.store.blocks import suggest_crop
from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.fleet_tables import station_states
from leafwatch.hub.store.intake import FROM_A_FOLDER, register_stations, unknown_stations
from leafwatch.hub.store.sensors import retime_readings
from leafwatch.hub.store.sql import AnyRow, among, chunks, fetch, insert_into, select_fields, upsert
from leafwatch.hub.store.tables import drops, observations, stations, streams
from leafwatch.hub.store.times import BootKey, Start, is_plausible, learn_starts
from leafwatch.protocol.status import PULSE_SECONDS, Problem, StationStatus
from leafwatch.protocol.update import UpdateReport

_SHOWN_ELSEWHERE = (Problem.CAMERA, Problem.LOW_DISK, Problem.NO_MODEL)
_SUGGESTED = 200
_NOT_SAID = ("block", "recorded", "retired")  # but an upsert must name them
_SAID = [
    stations.c[name]
    for name in (
        *("id", *_NOT_SAID, "heard", "online", "stream", "former_stream", "twin_heard", "heartbeat", "model"),
        "camera_fault_since",
    )
]


class Said(NamedTuple):
    status: StationStatus
    live: bool  # or else the broker replayed it


class StationRow(NamedTuple):
    """A row of `stations`, with its last observation."""

    id: str
    block: str
    heard: float
    recorded: float
    successor: str | None
    stream: str | None
    twin_heard: float | None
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
    asleep_until: float | None
    pulsed: float | None
    pulse_seconds: float | None
    last_time: float | None
    last_day: int | None
    last_trigger: str | None
    last_status: str | None
    last_reason: str | None
    usable_time: float | None  # of the last photo that showed a leaf, or else of the first photo


STATE_FIELDS = StationRow._fields.index("last_time")


class RecentObservation(NamedTuple):
    station: str
    stream: str
    seq: int
    time: float
    clock: str
    status: str
    label: str | None
    diseased: bool | None
    symptomatic: bool | None
    present: tuple[str, ...] | None
    severity_percent: float | None
    reason: str | None


class Drop(NamedTuple):
    """How many of a station's messages could not be stored, with the cause and time of the last."""

    station: str
    messages: int
    cause: str
    time: float


def note_statuses(connection: Connection, batch: Sequence[Said], now: float, *, prompt: bool) -> None:
    """In the order in which they came. Those that are not `prompt` may have waited at the broker."""
    first = {said.status.station: said for said in reversed(batch)}
    for name in sorted(unknown_stations(connection, first)):
        status = first[name].status
        register_stations(connection, {name: status.stream}, min(_sound_time(status, now) or now, now))
    queries = (select(*_SAID).where(among(connection, stations.c.id, some)) for some in chunks(list(first)))
    rows = {row["id"]: dict(row) for query in queries for row in connection.execute(query).mappings()}
    for status, live in batch:
        row = rows[status.station]
        if status.classes and (status.model is None or status.model != row["model"]):
            _learn_model(connection, status)
        row |= _changes(row, status, now, live=live, prompt=prompt)
    starts, states = _learn_boots(connection, batch, now, prompt=prompt), defaultdict[str, dict[str, Any]](dict)
    for status, _ in batch:
        spoke, key = now, (status.station, status.boot or "")
        if status.time and status.uptime is not None and (start := starts.get(key)):
            spoke = min(now, start.began + status.uptime)
            if status.sensors:
                retime_readings(connection, key, start, now)
        state = states[status.station]
        state |= {"station": status.station, "asleep_until": spoke + status.sleep.seconds if status.sleep else None}
        if status.health:
            state["pictures_held"] = bool(status.data and status.data.pictures_held)
    for table, changed in ((stations, rows), (station_states, states)):
        for _, alike in groupby(sorted(changed.values(), key=len), key=len):  # a status with no health names fewer
            upsert(connection, table, list(alike), keep=_NOT_SAID)


def _sound_time(status: StationStatus, now: float) -> float | None:
    said_at = status.time.timestamp() if status.time and status.clock_trusted else None
    return said_at if said_at and is_plausible(said_at, now) else None


def _changes(row: Mapping[str, Any], status: StationStatus, now: float, *, live: bool, prompt: bool) -> dict[str, Any]:
    """What a status does to its station's row."""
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
            "camera_fault_since": (row["camera_fault_since"] or now) if fault else None,
            "disk_free": health.disk_free_bytes,
            "trouble": "; ".join(troubles) or None,
        }
    if status.stream:
        values["stream"] = status.stream
        if row["stream"] not in (None, status.stream):
            values["former_stream"] = row["stream"]
        if live and status.online and row["former_stream"] == status.stream:
            values["twin_heard"] = now  # a replaced stream that speaks again is a second device with the same id
    if live and status.time:
        values["heard"] = now
    elif live and prompt and not status.online and row["online"] and (row["heartbeat"] or 0) > PULSE_SECONDS:
        # A last will. Statuses are far apart, so without pulses the station may have been well long after the last.
        values["heard"] = max(row["heard"], now - PULSE_SECONDS)
    return values


def _learn_boots(connection: Connection, batch: Sequence[Said], now: float, *, prompt: bool) -> dict[BootKey, Start]:
    keys, readings = [], []
    for status, live in batch:
        if status.boot and status.uptime is not None and status.time:
            keys.append(key := (status.station, status.boot))
            if (said_at := _sound_time(status, now)) or live:
                readings.append((key, Start((said_at or now) - status.uptime, bool(said_at), prompt)))
    return learn_starts(connection, keys, readings, now)


def note_pulses(connection: Connection, seconds: Mapping[str, int], now: float) -> set[str]:
    """Returns the stations among these that the hub did not know to be online."""
    known = set[str]()
    for some in chunks(list(seconds)):
        update = stations.update().where(among(connection, stations.c.id, some), stations.c.online).values(heard=now)
        known.update(connection.scalars(update.returning(stations.c.id)))
    upsert(
        connection, station_states, [{"station": one, "pulsed": now, "pulse_seconds": seconds[one]} for one in known]
    )
    return seconds.keys() - known


def _learn_model(connection: Connection, status: StationStatus) -> None:
    """A model that is new to the station tells its block's crop, if nobody has, and that crop's classes."""
    block = connection.execute(select(stations.c.block).where(stations.c.id == status.station)).scalar_one()
    crop = suggest_crop(connection, block, status.crop)
    Catalogue(connection).learn_model(crop, status.classes, (status.healthy, *status.also_healthy))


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


def list_states(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[AnyRow]:
    """The fields of `list_stations` that come before `last_time`, and then the revision. It is far quicker."""
    columns = [
        (stations.c if name in stations.c else station_states.c)[name] for name in StationRow._fields[:STATE_FIELDS]
    ]
    query = select(*columns, stations.c.revision).outerjoin(station_states, station_states.c.station == stations.c.id)
    return connection.execute(query.where(*conditions).order_by(stations.c.id)).all()


def list_stations(connection: Connection, *conditions: ColumnElement[bool]) -> list[StationRow]:
    """A live camera's last photo is the one with the highest number, whatever its clock did.

    A folder gives photos in any order, and a new stream has none yet. Then it is the one that was taken last.
    """
    names = ("first", "numbered", "last", "usable", "dated")
    first, numbered, last, usable, dated = (observations.alias(name) for name in names)
    is_live = numbered.c.trigger != FROM_A_FOLDER

    def at(alias: FromClause, seq: ColumnElement[int] | int) -> ColumnElement[bool]:
        return and_(alias.c.station == stations.c.id, alias.c.stream == stations.c.stream, alias.c.seq == seq)

    def by_time(column: str, *among: ColumnElement[bool], newest: bool = True) -> ColumnElement[Any]:
        found = select(dated.c[column]).where(dated.c.station == stations.c.id, *among)
        return found.order_by(*_in_time_order(dated, newest=newest)).limit(1).correlate(stations).scalar_subquery()

    is_last = [last.c[key] == case((is_live, numbered.c[key]), else_=by_time(key)) for key in ("stream", "seq")]
    usable_time = case(
        (is_live, func.coalesce(usable.c.time, first.c.time, last.c.time)),
        else_=func.coalesce(by_time("time", dated.c.status.in_(("ok", "unknown"))), by_time("time", newest=False)),
    )
    query = (
        select_fields(
            StationRow,
            stations,
            **{f"last_{name}": last.c[name] for name in ("time", "day", "trigger", "status", "reason")},
            **{name: station_states.c[name] for name in ("asleep_until", "pulsed", "pulse_seconds")},
            usable_time=usable_time,
        )
        .select_from(stations)
        .outerjoin(station_states, station_states.c.station == stations.c.id)
        .outerjoin(streams, and_(streams.c.station == stations.c.id, streams.c.stream == stations.c.stream))
        .outerjoin(first, at(first, 1))
        .outerjoin(numbered, at(numbered, streams.c.last_seq))
        .outerjoin(last, and_(last.c.station == stations.c.id, *is_last))
        .outerjoin(usable, at(usable, streams.c.usable_seq))
        .order_by(stations.c.id)
    )
    return fetch(connection, StationRow, query.where(*conditions))


def other_ids(connection: Connection, station: str) -> list[str]:
    """Of the stations in use, the last few to be heard."""
    others = select(stations.c.id).where(stations.c.id != station, ~stations.c.retired)
    return list(connection.scalars(others.order_by(stations.c.heard.desc()).limit(_SUGGESTED)))


def full_status(connection: Connection, station: str) -> StationStatus | None:
    stored = connection.scalar(select(stations.c.status).where(stations.c.id == station))
    return StationStatus.model_validate(stored) if stored else None


def list_drops(connection: Connection) -> list[Drop]:
    return fetch(connection, Drop, select_fields(Drop, drops).order_by(drops.c.time.desc()))


def recent_observations(
    connection: Connection, station: str, stream: str | None, count: int
) -> list[RecentObservation]:
    """Newest first, by the rule of `list_stations`."""
    own, of_stream = observations.c.station == station, observations.c.stream == stream
    trigger = select(observations.c.trigger).where(own, of_stream).order_by(observations.c.seq.desc()).limit(1)
    query = select_fields(RecentObservation, observations).where(own).limit(count)
    if connection.scalar(trigger) in (None, FROM_A_FOLDER):
        return fetch(connection, RecentObservation, query.order_by(*_in_time_order(observations, newest=True)))
    return fetch(connection, RecentObservation, query.where(of_stream).order_by(observations.c.seq.desc()))


def _in_time_order(table: FromClause, *, newest: bool) -> list[ColumnElement[Any]]:
    """The day comes first, so that the index serves."""
    return [table.c[name].desc() if newest else table.c[name].asc() for name in ("day", "time", "seq", "stream")]
