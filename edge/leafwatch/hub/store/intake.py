"""Storing observations, each exactly once, with a reading for each of their leaves."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from leafwatch.core.diagnosis import Diagnosis, LeafDiagnosis
from leafwatch.hub.curves import SCOUT
from leafwatch.hub.days import day_of
from leafwatch.hub.store.blocks import block_called
from leafwatch.hub.store.filing import Whereabouts, first_ids
from leafwatch.hub.store.rollup import count_new_readings
from leafwatch.hub.store.sql import among, chunks, insert_new, new_id, same_observation
from leafwatch.hub.store.streams import Placed, place_observations
from leafwatch.hub.store.tables import observations, placements, readings, stations
from leafwatch.hub.store.times import Start, best_time, is_plausible, learn_starts
from leafwatch.protocol.observation import Observation

FROM_A_FOLDER = "file"  # an observation's trigger
DIAGNOSIS_COLUMNS = (
    *("status", "label", "diseased", "best", "confidence", "scores", "severity_percent", "lesion_count", "reason"),
    *("model", "symptomatic", "present", "gauge"),
)

_COPIED = ("station", "stream", "seq", "boot", "uptime", "scene", "source", "trigger", "camera", *DIAGNOSIS_COLUMNS)
_NO_LEAF_IN_0_1_0 = "it does not look like one leaf"  # that version has no code for it, and its wording cannot change

Stored = Mapping[str, Any]


def add_observations(connection: Connection, batch: Sequence[Observation], now: float) -> Placed:
    register_stations(connection, {one.station: one.stream for one in batch}, now)
    placed = place_observations(connection, batch)
    repeating = {one.station for one in batch} - {one.station for one in placed.new}
    _update_stations(connection, repeating, heard=now)
    store_rows(connection, placed.new, now, heard=now, recorded=now)
    return placed


def _update_stations(connection: Connection, ids: Collection[str], **values: object) -> None:
    for some in chunks(list(ids)):
        connection.execute(stations.update().where(among(connection, stations.c.id, some)).values(values))


def unknown_stations(connection: Connection, ids: Collection[str]) -> set[str]:
    queries = (select(stations.c.id).where(among(connection, stations.c.id, some)) for some in chunks(list(ids)))
    return set(ids).difference(*(connection.scalars(query).all() for query in queries))


def register_stations(connection: Connection, first_streams: Mapping[str, str | None], now: float) -> None:
    """A new station is a block of its own, until somebody says otherwise."""
    for name in sorted(unknown_stations(connection, first_streams)):
        block = block_called(connection, name, named=False).id
        row = {"id": name, "block": block, "heard": now, "recorded": now, "stream": first_streams[name]}
        connection.execute(stations.insert(), row | {"retired": False})
        connection.execute(placements.insert(), {"id": new_id(), "station": name, "since": 0, "block": block})


def store_rows(connection: Connection, batch: Sequence[Observation], now: float, **news: float) -> None:
    """`news` are values for their stations' rows, which are written once."""
    senders = {one.station for one in batch}
    _update_stations(connection, senders, revision=new_id(), **news)
    sound = [one.clock_trusted and is_plausible(one.time.timestamp(), now) for one in batch]
    trusted = (one for one, is_sound in zip(batch, sound, strict=True) if is_sound and one.time_source == "clock")
    clocks = {(one.station, one.boot): Start(one.time.timestamp() - one.uptime, True) for one in trusted}
    starts = learn_starts(connection, ((one.station, one.boot) for one in batch), clocks.items(), now)
    whereabouts, origins = Whereabouts(connection, senders), first_ids(connection)
    earlier_tracks = _tracks_of_files_read_before(connection, batch)
    photos, leaves = [], list[Stored]()
    for one, is_sound in zip(batch, sound, strict=True):
        reported = one.time.timestamp()
        if is_sound:
            time, clock = reported, "trusted"
        elif one.time_source != "clock" and is_plausible(reported, now):
            time, clock = reported, "file"  # the uptime tells only when the file was read
        else:
            time, clock = best_time(reported, one.uptime, starts.get((one.station, one.boot)), now)
        row: dict[str, Any] = {name: getattr(one, name) for name in _COPIED}
        row |= {"block": whereabouts.block(one.station, time, one.stream), "time": time, "day": day_of(time)}
        photos.append(row | {"clock": clock, "reported_time": reported, "size": one.photo_size})
        for leaf in readings_of(one, row):
            track = earlier_tracks.get((one.station, one.scene, reported, leaf["box"]), leaf["track"])
            season = whereabouts.lineage.mark(one.station, row["block"])
            leaves.append(leaf | {"track": track, "leaf": f"{origins.get(one.station, one.station)}:{track}{season}"})
    insert_new(connection, observations, photos)
    insert_new(connection, readings, leaves)
    latest_first = sorted(leaves, key=lambda leaf: -leaf["day"])
    count_new_readings(connection, {leaf["leaf"]: leaf["day"] for leaf in latest_first}, senders)


def readings_of(diagnosis: Diagnosis, photo: Stored) -> Iterator[dict[str, Any]]:
    """Rows of `readings`, but for `leaf`. A photo that lists no leaves is judged as a whole, and is its scene."""
    if diagnosis.status not in ("ok", "unknown"):
        return
    shared = {name: photo[name] for name in ("station", "stream", "seq", "block", "time", "day")}
    shared |= {"among": len(diagnosis.leaves) or 1, "gauge": diagnosis.gauge}
    verdicts: Sequence[Diagnosis | LeafDiagnosis] = diagnosis.leaves or [diagnosis]
    for place, verdict in enumerate(verdicts):
        symptomatic = verdict.diseased if verdict.symptomatic is None else verdict.symptomatic
        present = verdict.present or ((verdict.label,) if verdict.label and verdict.diseased else ())
        parts = verdict.severity_by_disease or {}
        divided = parts and parts.keys() == set(present) and all(0 <= part <= 100 for part in parts.values())
        box, track = (verdict.box, verdict.track) if isinstance(verdict, LeafDiagnosis) else (None, None)
        if box or symptomatic is not None:
            found = True
        else:  # the gauge outlines no leaf in a street or a face, and a station of version 0.1.0 has no gauge
            found = not (diagnosis.gauge or (verdict.reason or "").startswith(_NO_LEAF_IN_0_1_0))
        yield shared | {
            "place": place,
            "track": track or untracked(photo["scene"], place),
            "box": box,
            "found": found,
            "symptomatic": True if present else symptomatic,
            "present": present,
            "label": verdict.label,
            "best": verdict.best,
            "severity": verdict.severity_percent,
            "parts": tuple(parts[name] for name in present) if divided else None,
            "reason": verdict.reason,
        }


def untracked(scene: str, place: int) -> str:
    """What stands for the track of a leaf that has none."""
    return f"{scene}-{place}" if place else scene


def _tracks_of_files_read_before(connection: Connection, batch: Sequence[Observation]) -> dict[object, str]:
    """A restored card reads its folder again, and gives the leaves new tracks. A file's scene is its content's hash."""
    files = [one for one in batch if one.trigger == FROM_A_FOLDER and one.leaves and one.station != SCOUT]
    photo, found = observations.c, dict[object, str]()
    query = select(photo.station, photo.scene, photo.reported_time, readings.c.box, readings.c.track).join_from(
        observations, readings, same_observation(observations, readings)
    )
    for some in chunks(files):
        alike = (
            photo.station.in_({one.station for one in some}),
            photo.day.in_({day_of(time) for one in some if is_plausible(time := one.time.timestamp(), 2**32)}),
            photo.scene.in_({one.scene for one in some}),
            photo.reported_time.in_({one.time.timestamp() for one in some}),
        )
        found |= {tuple(row[:4]): row.track for row in connection.execute(query.where(*alike))}
    return found
