"""Checking what stations send, and committing it a batch at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from leafwatch.core.limits import MAX_CLASSES, MAX_NAME_LENGTH
from leafwatch.hub.store.intake import add_observations
from leafwatch.hub.store.photos import store_pictures
from leafwatch.hub.store.remote import note_settings
from leafwatch.hub.store.results import join_rescores
from leafwatch.hub.store.sensors import add_readings, sensor_holdings
from leafwatch.hub.store.stations import Said, count_drop, note_pulses, note_statuses, note_update
from leafwatch.hub.store.streams import StreamKey, StreamRow, reconcile, stream_rows
from leafwatch.hub.store.tables import stations
from leafwatch.protocol import topics
from leafwatch.protocol.configuration import SettingsReport
from leafwatch.protocol.inventory import Holding
from leafwatch.protocol.live import LiveFrame
from leafwatch.protocol.message import MessageError
from leafwatch.protocol.observation import Observation, Pictures
from leafwatch.protocol.requests import Receipt
from leafwatch.protocol.sensors import SensorReading
from leafwatch.protocol.status import StationStatus
from leafwatch.protocol.transport import Received
from leafwatch.protocol.update import UpdateReport

Incoming = Observation | StationStatus | Pictures | UpdateReport | SettingsReport | SensorReading | LiveFrame

CHANNELS: dict[str, type[Incoming]] = {
    topics.OBSERVATION: Observation,
    topics.STATUS: StationStatus,
    topics.THUMBNAIL: Pictures,
    topics.PHOTO: Pictures,
    topics.UPDATE: UpdateReport,
    topics.SETTINGS: SettingsReport,
    topics.SENSORS: SensorReading,
    topics.LIVE: LiveFrame,
}
# The live view is followed only while somebody watches.
SUBSCRIBED = (*(channel for channel in CHANNELS if channel != topics.LIVE), topics.PULSE)
NO_STATION = "(no station)"

_MAX_THUMBNAIL_BYTES = 300_000
_MAY_BE_EMPTY = (topics.STATUS, topics.UPDATE, *topics.ADDED_CHANNELS)


@dataclass
class Committed:
    held: dict[StreamKey, Holding] = field(default_factory=dict)  # of the streams that grew
    statuses: list[tuple[StationStatus, dict[str, Holding]]] = field(default_factory=list)  # held by stream
    clashes: list[tuple[str, Receipt]] = field(default_factory=list)
    readings_held: dict[StreamKey, Holding] = field(default_factory=dict)  # of the stations that spoke of any
    readings_grew: list[StreamKey] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)  # stations that pulse, whose status must have been lost
    frames: list[LiveFrame] = field(default_factory=list)


def commit(
    connection: Connection, messages: Sequence[Received], now: float, *, prompt: bool = True, thumbnails: bool = True
) -> Committed:
    """Messages that are not `prompt` may have waited, at the broker or for the database."""
    observations, readings, said, others, causes, pulses = [], [], [], [], {}, {}
    dropped: Counter[str] = Counter()
    for message in messages:
        try:
            channel = message.topic.rpartition("/")[2]
            if not message.payload and channel in _MAY_BE_EMPTY:
                continue  # somebody cleared a retained message, or `doctor` tried the topic
            if channel == topics.PULSE:
                if not message.retained and topics.is_station_id(station := sender_of(message)):
                    pulses[station] = _pulse_seconds(message.payload)
            elif isinstance(content := _decode(connection, message), Observation):
                observations.append(content)
            elif isinstance(content, SensorReading):
                readings.append(content)
            elif isinstance(content, StationStatus):
                said.append(Said(content, live=not message.retained))
            else:
                others.append((content, message.retained))
        except MessageError as error:
            dropped[station := sender_of(message)] += 1
            causes[station] = str(error).replace("\0", "")
    result = Committed()
    if observations:
        new, result.held, result.clashes = add_observations(connection, observations, now)
        join_rescores(connection, new, now)
    if readings:
        result.readings_held = add_readings(connection, readings, now)
        result.readings_grew = list(result.readings_held)
    note_statuses(connection, said, now, prompt=prompt)
    statuses = [status for status, _ in said if status.stream]
    for content, retained in others:
        match content:
            case UpdateReport():
                note_update(connection, content, now)
            case SettingsReport():
                note_settings(connection, content, now)
            case LiveFrame() if not retained:
                result.frames.append(content)
            case Pictures() if thumbnails or content.size == "photo":
                store_pictures(connection, content, now)
    result.unexpected = sorted(note_pulses(connection, pulses, now))
    result.readings_held |= sensor_holdings(connection, {status.station for status in statuses if status.sensors})
    streams = stream_rows(connection, (status.station for status in statuses))
    for status in statuses:
        rows = {
            name: streams.get((status.station, name)) or StreamRow(status.station, name)
            for name in [status.stream or "", *(listed.stream for listed in status.earlier_streams)]
        }
        for listed in status.earlier_streams:
            rows[listed.stream] = streams[status.station, listed.stream] = reconcile(
                connection, rows[listed.stream], listed, now
            )
        result.statuses.append((status, {name: row.holding for name, row in rows.items()}))
    for station, count in dropped.items():
        count_drop(connection, station, count, causes[station], now)
    return result


def sender_of(message: Received) -> str:
    return (topics.split_topic(message.topic) or (NO_STATION,))[0]


def _pulse_seconds(payload: bytes) -> int:
    if not (payload.isdigit() and len(payload) <= 5):
        raise MessageError("malformed: a pulse is a number of seconds")
    return int(payload)


def _decode(connection: Connection, message: Received) -> Incoming:
    station, channel = topics.split_topic(message.topic) or (None, "")
    if channel not in CHANNELS:
        raise MessageError("its topic names no station")
    content = CHANNELS[channel].decode(message.payload)
    if content.station != station:
        # A station of version 0.1.0 that is given a new id sends the rest of its stream as it was recorded.
        writing = connection.scalar(select(stations.c.stream).where(stations.c.id == station))
        if not isinstance(content, Observation) or content.stream != writing:
            raise MessageError(f"it names another station, {content.station}")
        content = content.model_copy(update={"station": station, "recorded_as": content.station})
    if b"\\u0000" in message.payload.replace(b"\\\\", b""):  # PostgreSQL cannot hold it
        raise MessageError("malformed: its text has a null character")
    if isinstance(content, Observation):
        names = (content.label, content.best, content.model, *(content.scores or ()))
        said = {name for one in (content, *content.leaves) for name in (one.label, one.best, *one.present) if name}
        too_long = any(len(name or "") > MAX_NAME_LENGTH for name in (*names, *said))
        if len(names) > MAX_CLASSES + 3 or len(said) > MAX_CLASSES or too_long:
            raise MessageError("oversized: too many classes, or too long a name")
    elif isinstance(content, Pictures):
        if any(jpeg and not jpeg.startswith(b"\xff\xd8") for jpeg in (content.photo, content.overlay)):
            raise MessageError("malformed: a picture is not a JPEG")
        if content.size == "thumbnail" and len(message.payload) > _MAX_THUMBNAIL_BYTES:
            raise MessageError(f"oversized: a thumbnail of {len(message.payload)} bytes")
    return content
