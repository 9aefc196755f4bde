"""Delivering a release, and following what each station makes of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from leafwatch.protocol import topics
from leafwatch.protocol.release import ReleaseRefused, fingerprint, read_unverified, sha256, split_chunks
from leafwatch.protocol.requests import Command
from leafwatch.protocol.transport import Outgoing
from leafwatch.protocol.update import UNFINISHED
from leafwatch.releasing.fleet import Fleet
from leafwatch.releasing.planning import WITHDRAWAL, Order, Rollback, Unaffected, plan

_GRACE_SECONDS = 3  # for a station that is just starting
_PROMPT_SECONDS = 15  # between the photos that hurry a canary's probation


class Outcome(Enum):
    DONE = "done"
    FAILED = "failed"
    AWAY = "offline"  # the broker keeps the release for it
    BUSY = "not finished"
    HELD = "held back"  # behind a canary that did not pass
    UNAFFECTED = "left alone"  # by a rollback of a release that it is not running


@dataclass
class Rollout:
    fleet: Fleet
    key: Ed25519PrivateKey
    order: Order | Rollback
    packed: bytes  # empty for a rollback
    tell: Callable[[str, str], None]  # hears each station's progress
    timeout: float
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    _sent: dict[str, bytes] = field(default_factory=dict)
    _told: dict[str, str] = field(default_factory=dict)

    def run(self, stations: Sequence[str], canaries: int = 0, *, everyone: bool = False) -> dict[str, Outcome]:
        """With `everyone`, stations that show up meanwhile are taken in too."""
        before = list(self.fleet.releases.values())
        if self.packed:
            self.fleet.require_room_for_chunks()
        digest = sha256(self.packed)
        chunks = enumerate(split_chunks(self.packed))
        self.fleet.deliver(Outgoing(topics.chunk_topic(digest, number), chunk, retain=True) for number, chunk in chunks)
        ordered = sorted(stations, key=lambda station: not self.fleet.is_online(station))
        first, rest = ordered[:canaries], ordered[canaries:]
        self._send(first)
        self._follow(first, through_probation=True)
        passed = all(self.outcomes[station] is Outcome.DONE for station in first)
        while rest := rest or sorted(self.fleet.stations - self.outcomes.keys() if everyone else ()):
            if passed:
                self._send(rest)
                self._follow(rest, through_probation=False)
            else:
                for station in rest:
                    self._note(station, Outcome.HELD, "held back, since a canary has not passed")
            rest = []
        self._clear_chunks_of([*before, *self._sent.values()])
        return self.outcomes

    def _send(self, stations: Iterable[str]) -> None:
        messages, withdrawn, now_ms = [], [], self.fleet.now_ms
        for station in stations:
            try:
                signed = plan(self.order, station, self.key, now_ms, *self.fleet.known_of(station))
            except ReleaseRefused as refusal:
                self._note(station, Outcome.FAILED, f"not sent: {refusal}")
                continue
            except Unaffected as cause:
                self._note(station, Outcome.UNAFFECTED, f"left alone: {cause}")
                continue
            if signed == WITHDRAWAL:
                withdrawn.append(station)
                del self.fleet.releases[station]
            else:
                self._sent[station] = self.fleet.releases[station] = signed
            messages.append(Outgoing(topics.topic(station, topics.RELEASE), signed, retain=True))
        self.fleet.deliver(messages)
        for station in withdrawn:
            words = "the release was withdrawn before it arrived"
            if station not in self.fleet.reports:  # it has never connected, or the broker has lost its report
                words = "the release was withdrawn. In case it had taken it already, run this again once it is online"
            self._note(station, Outcome.DONE, words)

    def _follow(self, stations: Sequence[str], *, through_probation: bool) -> None:
        began, prompted = self.fleet.clock.uptime(), float("-inf")
        followed = [station for station in stations if station in self._sent]
        while followed:
            waited = self.fleet.clock.uptime() - began
            for station in followed:
                outcome, words = self._standing(station, through_probation)
                if outcome is Outcome.AWAY and waited < _GRACE_SECONDS:
                    self.outcomes[station] = Outcome.BUSY
                else:
                    self._note(station, outcome, words)
            followed = [station for station in followed if self.outcomes[station] is Outcome.BUSY]
            if waited > max(self.timeout, _GRACE_SECONDS):
                return
            waiting = [
                one for one in followed if (report := self.fleet.reports.get(one)) and report.state == "probation"
            ]
            if through_probation and waiting and self.fleet.clock.uptime() > prompted + _PROMPT_SECONDS:
                prompted, order = self.fleet.clock.uptime(), Command(command="capture").encode()
                self.fleet.deliver(Outgoing(topics.topic(station, topics.COMMAND), order) for station in waiting)
            self.fleet.listen(0.2 if followed else 0)

    def _standing(self, station: str, through_probation: bool) -> tuple[Outcome, str]:
        signed, report = self._sent[station], self.fleet.reports.get(station)
        release = read_unverified(signed)
        assert release
        if report and report.release == fingerprint(signed):
            if report.state in ("refused", "rolled_back", "stalled"):
                return Outcome.FAILED, str(report)
            if report.state in ("active", "tried") or (report.state == "probation" and not through_probation):
                return Outcome.DONE, str(report)
            if self.fleet.is_online(station):
                return Outcome.BUSY, str(report)
        elif report and report.rejected and report.rejected.release == fingerprint(signed):
            return Outcome.FAILED, f"refused: {report.rejected.reason}"
        elif report and report.number >= release.number:
            return Outcome.FAILED, "overtaken by a newer release"
        if self.fleet.is_online(station):
            return Outcome.BUSY, "sent"
        state = "offline" if station in self.fleet.statuses else "not seen yet"
        return Outcome.AWAY, f"{state}; it gets the release when it connects"

    def _note(self, station: str, outcome: Outcome, words: str) -> None:
        self.outcomes[station] = outcome
        if self._told.get(station) != words:
            self._told[station] = words
            self.tell(station, words)

    def _clear_chunks_of(self, releases: Iterable[bytes]) -> None:
        """Take those models off the broker that no retained release names any more."""

        def files(messages: Iterable[bytes]) -> dict[str, tuple[str, int]]:
            read = filter(None, map(read_unverified, set(messages)))
            return {one.file.sha256: (one.model, len(one.file.chunks)) for one in read if one.file}

        needed = files(self.fleet.releases.values())
        # A station's release may be late to reach us, while its report shows what it is fetching.
        reports = (report for station, report in self.fleet.reports.items() if station not in self.outcomes)
        fetched = {report.candidate for report in reports if report.state in UNFINISHED}
        unused = [
            (digest, count)
            for digest, (model, count) in files(releases).items()
            if digest not in needed and model not in fetched
        ]
        self.fleet.deliver(
            Outgoing(topics.chunk_topic(one, n), b"", True) for one, count in unused for n in range(count)
        )
