"""A copy of the retained releases, put back when the broker has lost them. Stations check them; the hub need not."""

import logging
from collections.abc import Iterator
from threading import Event

from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from leafwatch.core.clock import Clock
from leafwatch.core.errors import LeafwatchError
from leafwatch.hub.store.database import Database, upsert
from leafwatch.hub.store.tables import retained
from leafwatch.protocol import topics
from leafwatch.protocol.events import Connected, Received
from leafwatch.protocol.release import CHUNK_BYTES, ModelFile, Release, read_unverified
from leafwatch.protocol.transport import Connector

_RELEASES = topics.topic(topics.ANY_STATION, topics.RELEASE)
_QUIET_SECONDS = 2  # after which the broker has replayed all that it has
_log = logging.getLogger(__name__)


class Mirror:
    def __init__(self, database: Database, clock: Clock, connect: Connector) -> None:
        self._database, self._clock = database, clock
        self.transport = connect(subscriptions=[_RELEASES])
        self._on_broker: set[str] = set()  # topics that it has shown to be up to date since connecting
        self._check_at: float | None = None

    def run(self, stopping: Event) -> None:
        with self.transport:
            while not stopping.is_set():
                try:
                    self.turn(0.5)
                except (DBAPIError, LeafwatchError) as error:
                    _log.debug("Releases cannot be mirrored: %s", error)
                    self.transport.reconnect("starting the mirror again")
                    self._clock.sleep(5, stopping)

    def turn(self, timeout: float) -> None:
        events = self.transport.poll(timeout)
        if any(isinstance(event, Connected) for event in events):
            self._on_broker.clear()
        elif not any(isinstance(event, Received) for event in events):
            if self._check_at and self._clock.uptime() > self._check_at and self.transport.online:
                self._check_at = None
                self._restore()
            return
        with self._database.write() as connection:
            for event in events:
                if isinstance(event, Received):
                    self._keep(connection, event)
            files = _files(connection)
            wanted = [topics.chunk_topic(file.sha256, "%") for file in files]
            unused = [~retained.c.topic.like(pattern) for pattern in wanted]
            connection.execute(retained.delete().where(retained.c.topic.startswith(topics.MODELS_ROOT), *unused))
        self.transport.follow({topics.chunk_topic(file.sha256, "+") for file in files})
        self._check_at = self._clock.uptime() + _QUIET_SECONDS

    def _keep(self, connection: Connection, message: Received) -> None:
        stored = connection.scalar(select(retained.c.payload).where(retained.c.topic == message.topic))
        if not message.payload:
            connection.execute(retained.delete().where(retained.c.topic == message.topic))
            return
        if message.topic.startswith(topics.MODELS_ROOT):
            sound = len(message.payload) <= CHUNK_BYTES
        else:
            # A broker that was killed comes back with what it last saved, which may be an older release.
            new, old = read_unverified(message.payload), read_unverified(stored or b"")
            sound = new is not None and not (message.retained and old and old.number > new.number)
        if sound:
            self._on_broker.add(message.topic)
            if stored != message.payload:
                upsert(connection, retained, [{"topic": message.topic, "payload": message.payload}])

    def _restore(self) -> None:
        with self._database.read() as connection:
            lost = set(connection.scalars(select(retained.c.topic))) - self._on_broker
        for name in sorted(lost, key=lambda name: not name.startswith(topics.MODELS_ROOT)):
            with self._database.read() as connection:
                payload = connection.execute(select(retained.c.payload).where(retained.c.topic == name)).scalar_one()
            self.transport.deliver(name, payload, retain=True)
            self._on_broker.add(name)
        if lost:
            _log.info("Put %d retained messages of releases back on the broker", len(lost))


def released_model(connection: Connection, model_id: str) -> bytes | None:
    """The file of a model that a retained release names, if all of it has been mirrored."""
    for release in _releases(connection):
        if release.model == model_id and (file := release.file):
            query = select(retained).where(retained.c.topic.like(topics.chunk_topic(file.sha256, "%")))
            chunks = {row.topic: row.payload for row in connection.execute(query)}
            packed = b"".join(chunks.get(topics.chunk_topic(file.sha256, n), b"") for n in range(len(file.chunks)))
            if ModelFile.of(packed or b"?") == file:
                return packed
    return None


def _releases(connection: Connection) -> Iterator[Release]:
    query = select(retained.c.payload).where(retained.c.topic.startswith(f"{topics.ROOT}/"))
    return filter(None, map(read_unverified, connection.scalars(query).all()))


def _files(connection: Connection) -> set[ModelFile]:
    return {release.file for release in _releases(connection) if release.file}
