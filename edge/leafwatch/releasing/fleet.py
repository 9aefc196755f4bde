"""The stations and releases that a broker knows of, as its retained messages tell."""

import secrets
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from leafwatch.core.clock import Clock
from leafwatch.protocol import topics
from leafwatch.protocol.events import Disconnected, Published, Received, Ticket
from leafwatch.protocol.message import MessageError
from leafwatch.protocol.status import StationStatus
from leafwatch.protocol.transport import BrokerError, Connector, Outgoing
from leafwatch.protocol.update import UpdateReport

_WINDOW = 10
_ANSWER_SECONDS = 60
_MOST_DROPS = 10


class Fleet:
    def __init__(self, clock: Clock, connect: Connector) -> None:
        self.clock = clock
        self._echo = f"{topics.MODELS_ROOT}/echo/{secrets.token_hex(8)}"
        channels = (topics.STATUS, topics.UPDATE, topics.RELEASE)
        subscriptions = [self._echo, *(topics.topic(topics.ANY_STATION, channel) for channel in channels)]
        self._transport = connect(subscriptions=subscriptions)
        self._echoed = False
        self._flying: dict[Ticket, Outgoing] = {}
        self._waiting: deque[Outgoing] = deque()
        self._drops = 0
        self.statuses: dict[str, StationStatus] = {}
        self.reports: dict[str, UpdateReport] = {}
        self.releases: dict[str, bytes] = {}

    def __enter__(self) -> Self:
        """Retained messages come first, so they are all here when a message of our own is back."""
        self._transport.__enter__()
        try:
            self._transport.wait_online()
            self.deliver([Outgoing(self._echo, b"?")])
            deadline = self.clock.uptime() + _ANSWER_SECONDS / 4
            while not self._echoed:
                if self.clock.uptime() > deadline:
                    raise BrokerError(f"this user may not read and write {topics.MODELS_ROOT}/#; use the releaser's")
                self.listen(0.2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.__exit__()

    def is_online(self, station: str) -> bool:
        return station in self.statuses and self.statuses[station].online

    def deliver(self, messages: Iterable[Outgoing]) -> None:
        """In order, and across a dropped link. Raises `BrokerError` unless the broker takes them all."""
        self._waiting.extend(messages)
        last_answer = self.clock.uptime()
        while left := len(self._waiting) + len(self._flying):
            while self._waiting and len(self._flying) < _WINDOW and self._transport.online:
                message = self._waiting.popleft()
                if ticket := self._transport.publish(message.topic, message.payload, message.retain):
                    self._flying[ticket] = message
            self.listen(0.2)
            if len(self._waiting) + len(self._flying) < left:
                last_answer, self._drops = self.clock.uptime(), 0
            elif self.clock.uptime() > last_answer + _ANSWER_SECONDS or self._drops > _MOST_DROPS:
                raise BrokerError("the broker takes no more messages; run the same command again")

    def listen(self, seconds: float) -> None:
        for event in self._transport.poll(seconds):
            if isinstance(event, Received):
                with suppress(MessageError):
                    self._note(event)
            elif isinstance(event, Disconnected):
                self._waiting.extendleft(reversed(self._flying.values()))
                self._flying.clear()
                self._drops += 1
            elif isinstance(event, Published) and (message := self._flying.pop(event.ticket, None)) and event.refusal:
                raise BrokerError(f"the broker refused a message to {message.topic}: {event.refusal}")

    def _note(self, message: Received) -> None:
        self._echoed |= message.topic == self._echo
        match topics.split_topic(message.topic):
            case station, topics.STATUS:
                self.statuses[station] = StationStatus.decode(message.payload)
            case station, topics.UPDATE:
                self.reports[station] = UpdateReport.decode(message.payload)
            case station, topics.RELEASE:
                self.releases[station] = message.payload
