"""What stations say about themselves, and what people say about them."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, and_, case, func, select

from leafwatch.hub.store.database import Record, insert_into, same_leaf_and_day
from leafwatch.hub.store.intake import learn_classes, register_stations
from leafwatch.hub.store.rollup import roll_up
from leafwatch.hub.store.tables import drops, notes, observations, sightings, stations, streams
from leafwatch.hub.store.times import Start, is_plausible, learn_starts
from leafwatch.protocol.status import StationStatus
from leafwatch.protocol.update import UpdateReport

_LIGHT_COLUMNS = [column for column in stations.c if column.name != "status"]
_SHOWN_ELSEWHERE = ("camera:", "the disk is nearly full", "no model yet")


def note_status(connection: Connection, status: StationStatus, now: float, *, live: bool) -> None:
    """A status that is not `live` was replayed by the broker, and may be old."""
    said_at = status.time.timestamp() if status.time else None
    sound = status.clock_trusted and said_at is not None and is_plausible(said_at, now)
    register_stations(connection, {status.station: status.stream}, min(said_at, now) if said_at and sound else now)
    values: dict[str, Any] = {"online": status.online}
    if health := status.health:
        fault = (health.camera_detail or "fault") if health.camera == "fault" else None
        values |= {
            "status": status.model_dump(mode="json"),
            "heartbeat": status.heartbeat_seconds,
            "model": status.model,
            "model_crop": status.crop,
            "camera_fault": fault,
            "camera_fault_since": func.coalesce(stations.c.camera_fault_since, now) if fault else None,
            "disk_free": health.disk_free_bytes,
            "trouble": "; ".join(one for one in health.problems if not one.startswith(_SHOWN_ELSEWHERE)) or None,
        }
    if status.stream:
        values["stream"] = status.stream
        values["former_stream"] = case(
            (stations.c.stream != status.stream, stations.c.stream), else_=stations.c.former_stream
        )
        if live and status.online:  # a stream that was replaced never comes back, unless it is another device's
            values["twin_heard"] = case((stations.c.former_stream == status.stream, now), else_=stations.c.twin_heard)
    if live and status.time:
        values["heard"] = now
    connection.execute(stations.update().where(stations.c.id == status.station).values(values))
    learn_classes(connection, {name: name != status.healthy for name in status.classes})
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


def list_stations(connection: Connection, only: str | None = None) -> Sequence[Record]:
    """Each with its last observation, and the time of the last one that showed a leaf."""
    first, last, usable = (observations.alias(name) for name in ("first", "last", "usable"))

    def at(alias: Any, seq: Any) -> Any:
        return and_(alias.c.station == stations.c.id, alias.c.stream == stations.c.stream, alias.c.seq == seq)

    named = ("time", "status", "reason")
    seen = sightings.alias("seen")
    query = (
        select(
            *_LIGHT_COLUMNS,
            *(last.c[name].label(f"last_{name}") for name in named),
            func.coalesce(usable.c.time, first.c.time, last.c.time).label("usable_time"),
            *(seen.c[name].label(f"leaf_{name}") for name in ("label", "diseased", "severity")),
        )
        .outerjoin(streams, and_(streams.c.station == stations.c.id, streams.c.stream == stations.c.stream))
        .outerjoin(first, at(first, 1))
        .outerjoin(last, at(last, streams.c.last_seq))
        .outerjoin(usable, at(usable, streams.c.usable_seq))
        .outerjoin(seen, same_leaf_and_day(seen, last))
        .order_by(stations.c.id)
    )
    return connection.execute(query if only is None else query.where(stations.c.id == only)).all()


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


def list_notes(connection: Connection, station: str) -> Sequence[Record]:
    return connection.execute(select(notes).where(notes.c.station == station).order_by(notes.c.time.desc())).all()


def list_drops(connection: Connection) -> Sequence[Record]:
    return connection.execute(select(drops).order_by(drops.c.time.desc())).all()


def recent_observations(connection: Connection, station: str, stream: str | None, count: int) -> Sequence[Record]:
    query = select(observations).where(observations.c.station == station, observations.c.stream == stream)
    return connection.execute(query.order_by(observations.c.seq.desc()).limit(count)).all()
