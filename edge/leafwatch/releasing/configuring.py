"""Delivering a signed change of settings, and following what each station makes of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Unpack

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from leafwatch.core.clock import Clock
from leafwatch.protocol import topics
from leafwatch.protocol.configuration import MAX_WAITING, Edits, SettingsChange, SettingsReport, join_queue, split_queue
from leafwatch.protocol.message import MessageError
from leafwatch.protocol.release import ReleaseRefused, fingerprint
from leafwatch.protocol.requests import Command
from leafwatch.protocol.transport import (
    BrokerError,
    Connector,
    Disconnected,
    Event,
    Outgoing,
    Received,
    SessionOptions,
    Transport,
)
from leafwatch.releasing.fleet import Fleet
from leafwatch.releasing.planning import credible
from leafwatch.releasing.rollout import Outcome

_GRACE_SECONDS = 3  # for a station that is just starting
_RESTART_SECONDS = 60  # in which a station that was online may be away for its new settings
_TOO_OLD = f"it reports no settings, so it needs a newer Leafwatch. {topics.UPGRADE_ADVICE}"


class SettingsFleet(Fleet):
    """It also knows the stations' settings, and the changes that are retained for them."""

    def __init__(self, clock: Clock, connect: Connector) -> None:
        def connect_for_settings(client_id: str | None = None, **options: Unpack[SessionOptions]) -> Transport:
            more = (topics.topic(topics.ANY_STATION, channel) for channel in (topics.SETTINGS, topics.CONFIGURE))
            options["subscriptions"] = [*options.get("subscriptions", ()), *more]
            return connect(client_id, **options)

        super().__init__(clock, connect_for_settings)
        self.settings: dict[str, SettingsReport] = {}
        self.queues: dict[str, bytes] = {}
        self._fresh: set[str] = set()  # topics that have had news on this connection, so that a late replay is stale

    def listen(self, seconds: float) -> list[Event]:
        events = super().listen(seconds)
        for event in events:
            if isinstance(event, Disconnected):
                self._fresh.clear()
            elif isinstance(event, Received) and not (event.retained and event.topic in self._fresh):
                self._fresh.update([] if event.retained else [event.topic])
                match topics.split_topic(event.topic):
                    case station, topics.SETTINGS:
                        with suppress(MessageError):
                            self.settings[station] = SettingsReport.decode(event.payload)
                    case station, topics.CONFIGURE:
                        self.queues[station] = event.payload
        return events


def waiting_changes(retained: bytes, report: SettingsReport | None, now_ms: int) -> dict[bytes, SettingsChange]:
    """Those of a retained message that the station has yet to see. Whose they are is for the station to judge."""
    seen = credible(report.number, now_ms) if report else 0
    rejected = {one.release for one in report.rejected} if report else set()
    read = ((signed, SettingsChange.read_unverified(signed)) for signed in split_queue(retained))
    return {
        signed: change
        for signed, change in read
        if change and credible(change.number, now_ms) > seen and fingerprint(signed) not in rejected
    }


def plan_queue(
    edits: Edits, station: str, key: Ed25519PrivateKey, now_ms: int, retained: bytes, report: SettingsReport | None
) -> list[bytes]:
    """The changes that are waiting, and then this one. It is numbered as a release is. Raises `ReleaseRefused`."""
    waiting = waiting_changes(retained, report, now_ms)
    highest = max([credible(report.number, now_ms) if report else 0, *(change.number for change in waiting.values())])
    change = SettingsChange(number=max(now_ms, highest + 1), stations=(station,), **edits.edits)
    if change.but(number=highest).sign(key) in list(waiting)[-1:]:
        return list(waiting)
    if len(waiting) >= MAX_WAITING:
        raise ReleaseRefused(f"{MAX_WAITING} changes are waiting for it already; withdraw them, or let it connect")
    if len(signed := change.sign(key)) > SettingsChange.max_bytes:
        raise ReleaseRefused(f"the change is over the limit of {SettingsChange.max_bytes} bytes")
    return [*waiting, signed]


@dataclass
class Configuration:
    fleet: SettingsFleet
    tell: Callable[[str, str], None]  # hears each station's progress
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    _sent: dict[str, bytes] = field(default_factory=dict)
    _told: dict[str, str] = field(default_factory=dict)
    _seen_at: dict[str, float] = field(default_factory=dict)

    def send(self, edits: Edits, stations: Sequence[str], key: Ed25519PrivateKey) -> None:
        """Raises `BrokerError`."""
        fleet, queues = self.fleet, {}
        if unreported := [one for one in stations if fleet.is_online(one) and one not in fleet.settings]:
            asking = Command(command="status").encode()
            fleet.deliver(Outgoing(topics.topic(one, topics.COMMAND), asking) for one in unreported)
            fleet.wait_for(lambda: fleet.settings.keys() >= set(unreported))
        for station in stations:
            report = fleet.settings.get(station)
            try:
                if station in unreported and not report:
                    raise ReleaseRefused(_TOO_OLD)
                queue = plan_queue(edits, station, key, fleet.now_ms, fleet.queues.get(station, b""), report)
            except ReleaseRefused as refusal:
                self._note(station, Outcome.FAILED, f"not sent: {refusal}")
            else:
                self._sent[station], queues[station] = queue[-1], join_queue(queue)
        self._retain(queues)

    def withdraw(self, stations: Sequence[str]) -> None:
        """Take back the changes that have not reached their stations."""
        fleet, now_ms = self.fleet, self.fleet.now_ms
        counts = {
            one: len(waiting_changes(fleet.queues.get(one, b""), fleet.settings.get(one), now_ms)) for one in stations
        }
        self._retain(dict.fromkeys(stations, b""))
        for station, count in counts.items():
            self._note(station, Outcome.DONE, f"waiting changes withdrawn: {count}")

    def follow(self, timeout: float) -> dict[str, Outcome]:
        began, followed = self.fleet.clock.uptime(), list(self._sent)
        while followed:
            waited = self.fleet.clock.uptime() - began
            for station in followed:
                outcome, words = self._standing(station)
                if outcome is Outcome.AWAY and waited < _GRACE_SECONDS:
                    self.outcomes[station] = Outcome.BUSY
                else:
                    self._note(station, outcome, words)
            followed = [station for station in followed if self.outcomes[station] is Outcome.BUSY]
            if waited > max(timeout, _GRACE_SECONDS):
                break
            self.fleet.listen(0.2 if followed else 0)
        return self.outcomes

    def _retain(self, queues: dict[str, bytes]) -> None:
        try:
            self.fleet.deliver(Outgoing(topics.topic(one, topics.CONFIGURE), queues[one], True) for one in queues)
        except BrokerError as error:
            raise BrokerError(f"{error}. {topics.UPGRADE_ADVICE}") from None

    def _standing(self, station: str) -> tuple[Outcome, str]:
        signed, report, now = self._sent[station], self.fleet.settings.get(station), self.fleet.clock.uptime()
        name, change = fingerprint(signed), SettingsChange.read_unverified(signed)
        assert change
        if report:
            if result := next((one for one in report.results if one.change == name), None):
                if result.state == "trying":
                    return Outcome.BUSY, str(result)
                # One that is in force has a reason only if it revokes a key that the station does not know.
                return Outcome.DONE if result.state == "active" and not result.reason else Outcome.FAILED, str(result)
            if rejection := next((one for one in report.rejected if one.release == name), None):
                return Outcome.FAILED, f"refused: {rejection.reason}"
            if report.number >= change.number:
                return Outcome.FAILED, "overtaken by a newer change"
        status = self.fleet.statuses.get(station)
        if status and status.online:
            self._seen_at[station] = now
        if status and status.sleep:
            return Outcome.AWAY, "asleep; it gets the change when it wakes"
        if now < self._seen_at.get(station, float("-inf")) + _RESTART_SECONDS:
            return Outcome.BUSY, "sent"
        return Outcome.AWAY, f"{'offline' if status else 'not seen yet'}; it gets the change when it connects"

    def _note(self, station: str, outcome: Outcome, words: str) -> None:
        self.outcomes[station] = outcome
        if self._told.get(station) != words:
            self._told[station] = words
            self.tell(station, words)
