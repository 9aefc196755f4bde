"""The uplink's thread: it keeps going whatever the camera and the model do."""

import logging
import random
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from leafwatch.core.clock import Clock
from leafwatch.core.errors import LeafwatchError
from leafwatch.protocol import topics
from leafwatch.protocol.message import MessageError
from leafwatch.protocol.observation import Observation
from leafwatch.protocol.requests import Command, Receipt
from leafwatch.protocol.status import PULSE_SECONDS, StationStatus
from leafwatch.protocol.transport import (
    Connected,
    Connector,
    Disconnected,
    Event,
    Outgoing,
    Published,
    Received,
)
from leafwatch.station.aiming import LiveView
from leafwatch.station.configuring.configurator import Configurator
from leafwatch.station.evidence import Evidence
from leafwatch.station.faults import Faults
from leafwatch.station.journal import Journal
from leafwatch.station.recency import latest_in, supersedes
from leafwatch.station.sensors.log import SensorLog
from leafwatch.station.settings import StationSettings
from leafwatch.station.updates.updater import Updater
from leafwatch.station.uplink.announcer import Announcer
from leafwatch.station.uplink.home_assistant import discovery
from leafwatch.station.uplink.meter import DataMeter
from leafwatch.station.uplink.outbox import Outbox
from leafwatch.station.uplink.pacing import StatusPacing
from leafwatch.station.uplink.pictures import PictureSender

_LATEST_SECONDS = 2
_STUCK_SECONDS = 300
_KEEPALIVES_PER_PULSE = 4
_log = logging.getLogger(__name__)


class Services(NamedTuple):
    """The parts of a station that the uplink speaks for."""

    journal: Journal
    evidence: Evidence
    faults: Faults
    updater: Updater
    configurator: Configurator
    sensors: SensorLog
    live_view: LiveView
    status: Callable[[bool], StationStatus]  # with False, it may leave out what is slow to measure
    capture: Callable[[], None]


class Uplink:
    def __init__(self, settings: StationSettings, clock: Clock, connect: Connector, services: Services) -> None:
        self._settings, self._clock, self._services = settings, clock, services
        self._station, self._faults, self._updater = settings.station.id, services.faults, services.updater
        subscriptions = [self._topic(channel) for channel in topics.READ_BY_STATION]
        if settings.home_assistant.enabled:
            subscriptions.append(topics.birth_topic(settings.home_assistant.prefix))
        # With the stream in it, no other station can guess the id and so push this one off the broker.
        self._transport = connect(f"leafwatch-{self._station}-{services.journal.stream}", subscriptions=subscriptions)
        self.outbox = Outbox(services.journal, self._transport, clock)
        readings = services.sensors.journal
        self.sensor_outbox = Outbox(readings, self._transport, clock, topics.SENSORS) if readings else None
        self._outboxes = [outbox for outbox in (self.outbox, self.sensor_outbox) if outbox]
        self.meter = DataMeter(settings.data, settings.station.state_dir, clock)
        self._pictures = PictureSender(settings, services.evidence, self._transport, self.meter)
        self._pacing = StatusPacing(settings.station.heartbeat_seconds)
        self._announcer = Announcer(self._transport, clock, services.faults)
        self._latest: Observation | None = None
        self._trouble: str | None = None
        self._had_live: set[str] = set()  # topics of signed orders, on this connection
        self._next_pulse = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="uplink", daemon=True)
        self.last_turn = self.last_traffic = self._clock.uptime()
        self.conflicts: deque[Receipt] = deque(maxlen=1000)  # with the journal, for the station's loop to settle

    @property
    def online(self) -> bool:
        return self._transport.online

    @property
    def refusal(self) -> str | None:
        """What the broker will not let the station do, if anything."""
        return next(filter(None, (*(outbox.refusal for outbox in self._outboxes), self._announcer.problem)), None)

    @property
    def trouble(self) -> str | None:
        """None once the broker has taken a status on this connection."""
        if not self.online:
            return self._trouble or "it does not answer"
        return None if self._topic(topics.STATUS) in self._announcer.taken else self.refusal or "it takes no status"

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join(10)

    def wake(self) -> None:
        self._transport.wake()

    def announce(self, observation: Observation) -> None:
        """Called when the journal has it."""
        if not self._latest and observation.time_source != "clock":
            self._latest = latest_in(self._services.journal, self._clock.now())
        if supersedes(observation, self._latest.time if self._latest else None, self._clock.now()):
            self._latest = observation
        if observation.has_photo and self._settings.evidence.thumbnails:
            self._pictures.offer(observation)
        if self.online:
            self.last_traffic = self._clock.uptime()
        self.wake()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Within this, call `turn`. `start` does both on the uplink's own thread."""
        for outbox in self._outboxes:
            outbox.catch_up()
        self._transport.will = self._will(self._services.status(False))
        with self._transport:
            yield
            self._say_goodbye()
        self.meter.update(self._transport.traffic)
        self.meter.save()

    def turn(self, timeout: float) -> None:
        for event in self._transport.poll(timeout):
            self._guarded(self._hear, event)
        self._guarded(self.meter.update, self._transport.traffic)
        for outbox in self._outboxes:
            self._guarded(self._send_journal, outbox)
        self._guarded(self._send_the_rest)
        self.last_turn = self._clock.uptime()
        if self.online and (self._pictures.is_busy or any(outbox.is_busy for outbox in self._outboxes)):
            self.last_traffic = self.last_turn

    def _run(self) -> None:
        with self.connected():
            while not self._stopping.is_set():
                self.turn(1.0)

    def _guarded(self, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except MessageError as error:
            self._faults.note("message", error)
        except LeafwatchError as error:
            self._faults.note("journal", error)
        except Exception as error:
            _log.debug("The uplink failed", exc_info=True)
            self._faults.note("broker", f"{type(error).__name__}: {error}")

    def _hear(self, event: Event) -> None:
        self._announcer.hear(event)
        match event:
            case Connected():
                _log.info("Connected to %s", self._transport.address)
                self._trouble, self._next_pulse, self.last_traffic = None, 0.0, self._clock.uptime()
                self._had_live.clear()
                self._pacing.forget()
                if not self._transport.limits.retain:
                    self._faults.note("broker", "it retains no messages, so models cannot arrive over the air")
            case Disconnected(reason):
                for outbox in self._outboxes:
                    outbox.forget_flights()
                self._pictures.try_smaller()
                if reason != self._trouble:
                    self._faults.note("broker", f"{self._transport.address}: {reason}")
                self._trouble = reason
            case Published():
                for outbox in self._outboxes:
                    outbox.hear(event)
                self._pictures.hear(event)
            case Received():
                self.last_traffic = self._clock.uptime()
                self._receive(event)

    def _receive(self, message: Received) -> None:
        signed = {
            self._topic(topics.RELEASE): self._updater.hear_release,
            self._topic(topics.CONFIGURE): self._services.configurator.hear,
        }
        if hear := signed.get(message.topic):
            if not message.retained:
                self._had_live.add(message.topic)
            if not (message.retained and message.topic in self._had_live):  # some brokers replay after newer messages
                hear(message.payload)
        elif message.topic.startswith(topics.MODELS_ROOT):
            self.meter.note_model(len(message.payload))
            self._updater.hear_chunk(message.topic, message.payload)
        elif message.retained or not message.payload:
            pass  # an old order, replayed at each subscription
        elif message.topic == self._topic(topics.RECEIPT):
            self._take_receipt(Receipt.decode(message.payload))
        elif message.topic == self._topic(topics.COMMAND):
            self._obey(Command.decode(message.payload))
        elif message.payload == b"online":  # Home Assistant has started
            self._announcer.forget_all()
            self._pacing.forget()

    def _take_receipt(self, receipt: Receipt) -> None:
        """Each outbox knows its own streams."""
        if receipt.clash or self.outbox.is_contradicted_by(receipt):
            self.conflicts.append(receipt)
            return
        self.outbox.take_receipt(receipt)
        if self.sensor_outbox and (readings := self._services.sensors.journal):
            if self.sensor_outbox.is_contradicted_by(receipt):  # a restored card. The hub tells readings by their boot
                readings.begin_stream(resend=True)
            else:
                self.sensor_outbox.take_receipt(receipt)

    def _obey(self, order: Command) -> None:
        match order.command:
            case "capture":
                self._services.capture()
            case "status":
                self._pacing.forget()
                self._announcer.forget(self._topic(topics.UPDATE), self._topic(topics.SETTINGS))
            case "aim" | "focus":
                if self.meter.is_holding:
                    self._services.live_view.refuse("this month's data for pictures is used up; raise monthly_mb")
                else:
                    self._services.live_view.ask(refocus=order.command == "focus")
            case "thumbnail" | "photo" if order.stream and order.seq:
                self._pictures.request((order.stream, order.seq), order.command)

    def _send_journal(self, outbox: Outbox) -> None:
        outbox.catch_up()
        outbox.save()
        if outbox.waiting_seconds > _STUCK_SECONDS:
            self._transport.reconnect("the broker stopped answering")
        elif self.online and (outbox is self.outbox or not self.outbox.is_busy):
            outbox.send()
        if outbox.refusal:
            self._faults.note("broker", outbox.refusal)

    def _send_the_rest(self) -> None:
        if not self.online:
            return
        self._transport.follow(self._updater.wanted_topics)
        self._send_status()
        self._send_reports()
        self._send_pulse()
        self._send_live_frame()
        if self._settings.home_assistant.enabled:
            self._send_to_home_assistant()
        if not self.outbox.backlog:
            self._pictures.send()

    def _send_status(self) -> None:
        status = self._services.status(False)
        if reason := self._pacing.due(status, bool(self._announcer.refusals), self._clock.uptime()):
            if reason == "heartbeat":  # the broker's rules may have been mended
                self._announcer.forget(*self._announcer.refusals)
            self._transport.will = self._will(status)
            self._announcer.publish(self._topic(topics.STATUS), self._fitted(self._services.status(True)))
            for outbox in self._outboxes:
                outbox.turn_page()

    def _send_reports(self) -> None:
        update, settings = self._updater.report, self._services.configurator.report
        self._announcer.tell(self._topic(topics.UPDATE), update, update.encode, 0.2 * (update.state == "downloading"))
        self._announcer.tell(self._topic(topics.SETTINGS), settings, settings.encode)

    def _send_pulse(self) -> None:
        """A few bytes, by which a hub notices silence even when the broker has lost the last will."""
        seconds = max(PULSE_SECONDS, _KEEPALIVES_PER_PULSE * self._settings.mqtt.keepalive_seconds)
        if self._settings.station.heartbeat_seconds > seconds and self._clock.uptime() >= self._next_pulse:
            self._next_pulse = self._clock.uptime() + seconds
            self._announcer.publish(self._topic(topics.PULSE), b"%d" % seconds, retain=False)

    def _send_live_frame(self) -> None:
        view, name = self._services.live_view, self._topic(topics.LIVE)
        if (frame := view.frame) and not self._announcer.is_flying(name):
            view.frame, payload = None, frame.encode()
            if not frame.picture or self.meter.spend(len(payload), asked=True):
                self._announcer.publish(name, payload, retain=False)

    def _send_to_home_assistant(self) -> None:
        tell, name = self._announcer.tell, topics.discovery_topic(self._station, self._settings.home_assistant.prefix)
        tell(name, True, lambda: discovery(self._station, self._settings))
        if latest := self._latest:
            tell(self._topic(topics.LATEST), latest.id, latest.encode, _LATEST_SECONDS)
            if self._settings.evidence.thumbnails:
                photo = partial(self._pictures.latest_photo, latest)
                tell(self._topic(topics.LATEST_PHOTO), latest.id, photo, _LATEST_SECONDS)
        if reading := self._services.sensors.latest:
            tell(self._topic(topics.LATEST_SENSORS), reading.id, reading.encode)

    def _fitted(self, status: StationStatus) -> bytes:
        if len(payload := status.encode()) <= self._transport.room(self._topic(topics.STATUS)) or not status.health:
            return payload
        health = status.health.model_copy(update={"faults": (), "versions": {}})
        one = tuple(random.sample(status.earlier_streams, min(1, len(status.earlier_streams))))  # each gets its turn
        return status.but(classes=(), health=health, earlier_streams=one, data=None).encode()

    def _say_goodbye(self) -> None:
        """A clean disconnection cancels the will, so the station reports that it is offline itself."""
        deadline = self._clock.uptime() + 2
        while self.online and self.outbox.backlog and self._clock.uptime() < deadline:
            self._guarded(self._send_journal, self.outbox)
            for event in self._transport.poll(0.05):
                self._guarded(self._hear, event)
        for outbox in self._outboxes:
            outbox.forget_flights()
            outbox.save()
        if self.online:
            self._guarded(self._send_reports)
            farewell = self._fitted(self._services.status(True).but(online=False))
            with suppress(LeafwatchError):
                self._transport.deliver(self._topic(topics.STATUS), farewell, retain=True, timeout=2)

    def _will(self, status: StationStatus) -> Outgoing:
        stale = dict.fromkeys(("time", "uptime", "boot", "health", "sleep", "data", "sensors"))
        will = status.but(online=False, clock_trusted=False, earlier_streams=(), **stale)
        return Outgoing(self._topic(topics.STATUS), will.encode(), retain=True)

    def _topic(self, channel: str) -> str:
        return topics.topic(self._station, channel)
