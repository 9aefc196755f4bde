"""The hub's side of the broker. A message is acknowledged only when it has been committed."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from threading import Event

from sqlalchemy.exc import InterfaceError, OperationalError

from leafwatch.core.clock import Clock
from leafwatch.hub import inbox
from leafwatch.hub.cooperative import tell_leader
from leafwatch.hub.days import DAY
from leafwatch.hub.live import LiveViews
from leafwatch.hub.receipts import Receipts
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.photos import photos_to_ask_for
from leafwatch.hub.store.remote import Order, sort_orders, take_held
from leafwatch.hub.store.sql import ObservationKey
from leafwatch.hub.store.stations import count_drop
from leafwatch.hub.store.streams import StreamKey, stream_rows
from leafwatch.protocol import topics
from leafwatch.protocol.inventory import Holding
from leafwatch.protocol.requests import Command
from leafwatch.protocol.transport import Connected, Connector, Disconnected, Received

_OBSERVATIONS = topics.topic(topics.ANY_STATION, topics.OBSERVATION)
_BATCH = 1000
_SHARING_SECONDS = 3  # for which a gap may only mean that another hub is slower
_GATHER_SECONDS = 0.1  # in a flood, a fuller batch shares one commit
_ASK_SECONDS = 2
_CATCH_UP_SECONDS = 60  # after connecting, a flood or a failed write, in which a message may be an old one
_THUMBNAIL_RETRY_SECONDS = 600
_log = logging.getLogger(__name__)


class Link:
    """`run` has a thread of its own. The other methods and the attributes are safe from any.

    The hub that `leads` has the session that the broker keeps, and hears everything. Any other takes turns with it at
    the observations, and keeps no session, since its turns would go on waiting for it when it is gone.
    """

    def __init__(self, database: Database, clock: Clock, connect: Connector, hub_id: str, leads: bool = True) -> None:
        self._database, self._clock, self._leads = database, clock, leads
        self._share = f"$share/leafwatch-{hub_id}/{_OBSERVATIONS}"
        everything = [topics.topic(topics.ANY_STATION, channel) for channel in inbox.SUBSCRIBED]
        self.transport = connect(
            f"leafwatch-hub-{hub_id}" if leads else None,
            subscriptions=everything if leads else [self._share],
            keep_seconds=30 * DAY if leads else 0,
            manual_ack=True,
            receive_window=2 * _BATCH,  # so that the next batch arrives while the database works
        )
        self._grown: deque[StreamKey] = deque()  # by other hubs
        self._is_sharing = False
        self._unstored: list[Received] = []
        self._deaf: str | None = None  # why no station can be heard
        self._receipts, self._sensor_receipts = Receipts(), Receipts()
        self.live_views = LiveViews()
        self._orders: deque[Order] = deque(maxlen=1000)  # from other threads
        self._unsent: list[Order] = []  # kept through a failed write
        self._asked: dict[ObservationKey, float] = {}
        self._next_ask = self._caught_up_at = 0.0
        self._failed_at = float("-inf")
        self.keeps_thumbnails = True
        self.connected_since: float | None = None
        self.trouble: str | None = f"The hub is connecting to {self.transport.address}."
        self.has_news = Event()

    def order(self, station: str, command: Command) -> None:
        self._orders.append((station, command))
        self.transport.wake()

    def watch(self, station: str) -> None:
        """Keep its live view going for a little longer."""
        if self.live_views.watch(station, self._clock.uptime()):
            self.order(station, Command(command="aim"))

    def ask_for_thumbnail(self, key: ObservationKey) -> None:
        now = self._clock.uptime()
        self._asked = {one: when for one, when in self._asked.copy().items() if now < when + _THUMBNAIL_RETRY_SECONDS}
        if key not in self._asked and topics.is_station_id(key.station):
            self._asked[key] = now
            self.order(key.station, Command(command="thumbnail", stream=key.stream, seq=key.seq))

    def hear_of(self, grown: Iterable[StreamKey]) -> None:
        """Another hub has stored observations of these streams."""
        self._grown.extend(grown)

    def is_stalled(self) -> bool:
        """Whether a write has just failed, so that stations may have spoken unheard."""
        return self._clock.uptime() < self._failed_at + _CATCH_UP_SECONDS

    def run(self, stopping: Event) -> None:
        with self.transport:
            while not stopping.is_set():
                try:
                    self.turn(0.25)
                except (OperationalError, InterfaceError) as error:
                    self.note_trouble(f"The hub cannot write to its database: {error.orig}")
                    self._failed_at = self._clock.uptime()
                    self._clock.sleep(1, stopping)

    def turn(self, timeout: float) -> None:
        """Within `with transport`. A batch that the database could not take is tried again first."""
        self._unstored = self._unstored or self._gather(timeout)
        self._store(self._unstored)
        self._unstored = []
        self._note_others()
        self._speak()

    def _note_others(self) -> None:
        if not (grown := {self._grown.popleft() for _ in range(len(self._grown))}):
            return
        if self.transport.online and not self._is_sharing:  # only now is it sure that the broker can share
            self._is_sharing, self._receipts.grace = True, _SHARING_SECONDS
            self._follow()
            self.transport.leave(_OBSERVATIONS)
        with self._database.read() as connection:
            rows = stream_rows(connection, (station for station, _ in grown))
        for key in grown & rows.keys():
            self._receipts.note_held(*key, rows[key].holding, self._clock.uptime())
        self.has_news.set()

    def _follow(self) -> None:
        watched = self.live_views.watched(self._clock.uptime())
        live = {topics.topic(station, topics.LIVE) for station in watched}
        self.transport.follow(live | {self._share} if self._is_sharing else live)

    def _gather(self, timeout: float) -> list[Received]:
        events = self.transport.poll(timeout)
        deadline = self._clock.uptime() + _GATHER_SECONDS
        while timeout and 1 < len(events) < _BATCH and self._clock.uptime() < deadline:
            self._clock.sleep(_GATHER_SECONDS / 5)
            events += self.transport.poll(0)
        if len(events) > _BATCH // 2 or any(isinstance(event, Connected) for event in events):
            self._caught_up_at = self._clock.uptime() + _CATCH_UP_SECONDS
        for event in events:
            if isinstance(event, Connected):
                self.connected_since, self._deaf = self._clock.timestamp(), self._explain_refusal(event.refused)
                self.note_trouble(self._deaf)
                self._receipts.reconnected()
                self._sensor_receipts.reconnected()
                if self._leads and self._database.is_shared:  # its session may have shared before
                    self._is_sharing = False
                    self.transport.leave(self._share)
            elif isinstance(event, Disconnected):
                self.connected_since = None
                self.note_trouble(f"The hub cannot reach the broker at {self.transport.address}: {event.reason}.")
        return [event for event in events if isinstance(event, Received)]

    def _store(self, messages: Sequence[Received]) -> None:
        if not messages:
            return
        try:
            with self._database.write() as connection:
                now, prompt = (
                    self._clock.timestamp(),
                    self._clock.uptime() > self._caught_up_at and not self.is_stalled(),
                )
                committed = inbox.commit(connection, messages, now, prompt=prompt, thumbnails=self.keeps_thumbnails)
                online = {status.station: status.online for status, _ in committed.statuses}
                held_orders = take_held(connection, filter(online.get, online), now)
                if not self._leads:
                    tell_leader(connection, committed.held)
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            self._store_apart(messages, error)
            return
        for message in messages:
            message.acknowledge()
        for station, receipt in committed.clashes:  # if one is lost, the next clash makes another
            self.transport.publish(topics.topic(station, topics.RECEIPT), receipt.encode())
        if self._leads:
            for (station, stream), held in committed.held.items():
                self._receipts.note_held(station, stream, held, self._clock.uptime())
        for status, holdings in committed.statuses:
            self._receipts.note_status(status, holdings)
        self._note_readings(committed)
        self._unsent += held_orders
        self._unsent += ((station, Command(command="status")) for station in committed.unexpected)
        for frame in committed.frames:
            self.live_views.show(frame)
        if self.connected_since:
            self.trouble = self._deaf
        if len(committed.frames) < len(messages):
            self.has_news.set()

    def _note_readings(self, committed: inbox.Committed) -> None:
        held = committed.readings_held
        for key in committed.readings_grew:
            self._sensor_receipts.note_held(*key, held[key], self._clock.uptime())
        for status, _ in committed.statuses:
            if delivery := status.sensors:
                streams = delivery.stream, *(one.stream for one in delivery.earlier_streams)
                holdings = {stream: held.get((status.station, stream), Holding()) for stream in streams}
                self._sensor_receipts.note_delivery(status.station, status.online, delivery, holdings)

    def _store_apart(self, messages: Sequence[Received], error: Exception) -> None:
        """One message that the database cannot take must not hold up the rest."""
        if len(messages) > 1:
            self._store(messages[: len(messages) // 2])
            self._store(messages[len(messages) // 2 :])
            return
        with self._database.write() as connection:
            count_drop(
                connection,
                inbox.sender_of(messages[0]),
                1,
                f"it cannot be stored ({type(error).__name__})",
                self._clock.timestamp(),
            )
        messages[0].acknowledge()

    def _speak(self) -> None:
        if not self.transport.online:
            return
        now = self._clock.uptime()
        self._follow()
        for station, receipt in (*self._receipts.due(now), *self._sensor_receipts.due(now)):
            self.transport.publish(topics.topic(station, topics.RECEIPT), receipt.encode())
        if self._leads and self._clock.uptime() > self._next_ask:
            self._next_ask = self._clock.uptime() + _ASK_SECONDS
            with self._database.write() as connection:
                keys = photos_to_ask_for(connection, self._clock.timestamp())
            self._unsent += ((key.station, Command(command="photo", stream=key.stream, seq=key.seq)) for key in keys)
        self._unsent += (self._orders.popleft() for _ in range(len(self._orders)))
        if self._unsent:
            with self._database.write() as connection:
                orders = sort_orders(connection, self._unsent, self._clock.timestamp())
            self._unsent = []
            for station, command in orders:
                self.transport.publish(topics.topic(station, topics.COMMAND), command.encode())

    def _explain_refusal(self, refused: Sequence[str]) -> str | None:
        if not refused:
            return None
        cause = "check its access rules" if self.transport.limits.wildcards else "it allows no wildcards"
        return f"The broker does not let the hub subscribe to {', '.join(refused)}: {cause}."

    def note_trouble(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            _log.warning("%s", trouble)
        self.trouble = trouble
