"""The one MQTT client. It keeps itself connected, and everything that happens comes out of `poll`."""

import queue
import random
import secrets
import threading
import time
from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Self

from leafwatch.core.errors import LeafwatchError
from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.connection import Connection, Outgoing, Session
from leafwatch.protocol.events import Connected, Disconnected, Event, Published, Received, Ticket
from leafwatch.protocol.message import MAX_PAYLOAD_BYTES, MessageError

__all__ = ["BrokerError", "Client", "Outgoing"]

_RETRY_SECONDS = (0.25, 30.0)
_STABLE_SECONDS = 10  # a connection that ends sooner does not reset the back-off
_MAX_WAITING_EVENTS = 5000


class BrokerError(LeafwatchError):
    """The broker cannot be reached, or refused a message."""


class Client:
    """All messages go at QoS 1. One thread polls and publishes; `wake` and `online` are safe from any.

    With `keep_seconds`, the broker holds the session and queues its messages that long. With `manual_ack`, call each
    message's `acknowledge()`, in order; at most `receive_window` arrive unacknowledged.
    """

    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str | None = None,
        *,
        subscriptions: Sequence[str] = (),
        will: Outgoing | None = None,
        keep_seconds: int = 0,
        manual_ack: bool = False,
        receive_window: int = 20,
    ) -> None:
        self.will = will  # a change applies from the next connection
        self._session = Session(
            settings=settings,
            client_id=client_id or f"leafwatch-{secrets.token_hex(6)}",
            credentials=settings.credentials(),
            tls=settings.tls_context() if settings.tls else None,
            subscriptions=subscriptions,
            keep_seconds=keep_seconds,
            receive_window=receive_window,
        )
        self._manual_ack = manual_ack
        self._events: queue.SimpleQueue[tuple[Connection, Event] | None] = queue.SimpleQueue()
        self._put_aside: list[Event] = []
        self._latest: Connection | None = None  # as the connecting thread sees it
        self._current: Connection | None = None  # as `poll` has reported it
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Disconnect cleanly, which cancels the will."""
        self._closing.set()
        if connection := self._latest:
            connection.disconnect()
            if connection.is_connected() or connection is self._current:
                self._thread.join(2)
            connection.sever("closed")
        self._current = None

    @property
    def online(self) -> bool:
        """True from the `Connected` that `poll` returned until its `Disconnected`."""
        return self._current is not None

    def room(self, topic: str) -> int:
        """The largest payload that this broker takes."""
        connection = self._current
        return min(MAX_PAYLOAD_BYTES, connection.room - len(topic.encode())) if connection else MAX_PAYLOAD_BYTES

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> Ticket | None:
        """A `Published` with this ticket follows, or a `Disconnected`. Offline, nothing is kept and None returned."""
        if len(payload) > self.room(topic):
            raise MessageError(f"oversized: {len(payload)} bytes for {topic}, where the limit is {self.room(topic)}")
        if connection := self._current:
            return connection.number, connection.publish(topic, payload, qos=1, retain=retain).mid
        return None

    def follow(self, topics: Set[str]) -> None:
        """Be subscribed to just these, besides the fixed subscriptions. Call it again after each `Connected`."""
        if connection := self._current:
            connection.follow(topics)

    def poll(self, timeout: float) -> list[Event]:
        """All that has happened, in order. Waits until there is something, or for `wake`."""
        events, self._put_aside = self._put_aside, []
        return events or self._take(timeout)

    def wake(self) -> None:
        self._events.put(None)

    def reconnect(self, reason: str) -> None:
        """Drop a connection that makes no progress."""
        if connection := self._current:
            connection.sever(reason)

    def wait_online(self, timeout: float = 30) -> None:
        """For short-lived commands: raise `BrokerError` if the next attempt to connect fails."""
        if not self.online:
            self._await(None, timeout)

    def deliver(self, topic: str, payload: bytes, retain: bool = False, timeout: float = 60) -> None:
        """Publish, and raise `BrokerError` unless the broker takes it. Other events are kept for `poll`."""
        self.wait_online(timeout)
        answer = self._await(self.publish(topic, payload, retain), timeout)
        if isinstance(answer, Published) and answer.refusal:
            raise BrokerError(f"the broker refused a message to {topic}: {answer.refusal}")

    def _await(self, ticket: Ticket | None, timeout: float) -> Event:
        address, deadline = self._session.settings.address, time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            events = self._take(left)
            answers = [event for event in events if isinstance(event, Published) and event.ticket == ticket]
            self._put_aside += [event for event in events if event not in answers]
            if answers:
                return answers[0]
            if ticket is None and self.online:
                return Connected()
            for event in events:
                if isinstance(event, Disconnected):
                    raise BrokerError(f"{address}: {event.reason}")
        raise BrokerError(f"{address}: no answer in {timeout:.0f} seconds")

    def _take(self, timeout: float) -> list[Event]:
        items = []
        with suppress(queue.Empty):
            items.append(self._events.get(timeout=max(0.0, timeout)))
            while len(items) < _MAX_WAITING_EVENTS:
                items.append(self._events.get_nowait())
        events = []
        for connection, event in filter(None, items):
            if isinstance(event, Connected | Disconnected):
                self._current = connection if isinstance(event, Connected) else None
            elif isinstance(event, Received) and not self._manual_ack:
                event.acknowledge()
            events.append(event)
        return events

    def _stay_connected(self) -> None:
        delay, number = _RETRY_SECONDS[0], 0
        while not self._closing.is_set():
            number += 1
            lasted = self._connect_once(number)
            delay = _RETRY_SECONDS[0] if lasted > _STABLE_SECONDS else min(1.5 * delay, _RETRY_SECONDS[1])
            self._closing.wait(delay * random.uniform(0.5, 1))

    def _connect_once(self, number: int) -> float:
        """Returns how long the connection lasted."""

        def report(event: Event) -> None:
            # Leave a flood with the broker. An answer must not wait: paho holds a lock then that `publish` needs.
            while isinstance(event, Received) and self._events.qsize() > _MAX_WAITING_EVENTS:
                if self._closing.wait(0.05):
                    break
            self._events.put((connection, event))

        connection = self._latest = Connection(self._session, number, report)
        try:
            connection.open(self.will)
        except OSError as error:
            connection.reason, lasted = error.strerror or str(error), 0.0
        else:
            began = time.monotonic()
            if self._closing.is_set():
                connection.disconnect()
            connection.ended.wait()
            lasted = time.monotonic() - began
        connection.release()
        report(Disconnected(connection.reason or "the connection was lost"))
        return lasted
