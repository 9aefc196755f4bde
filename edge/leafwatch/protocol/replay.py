"""Finding out when a broker has replayed its retained messages, for which MQTT has no signal.

Mosquitto sends them before anything newer, EMQX some time later, and AWS IoT Core never, to a wildcard. So a retained
marker is left and subscribed to by a wildcard, last of all; when it is back and all has been quiet, the rest has come.
"""

import secrets

from leafwatch.core.clock import Clock
from leafwatch.protocol import topics
from leafwatch.protocol.transport import BrokerError, BrokerUnsuited, Event, Published, Received, Transport

_QUIET_SECONDS = 1.0
_PATIENCE_SECONDS = 15
_NO_UPDATES = "so models cannot be released through it. Use another broker, such as Mosquitto"


class ReplayProbe:
    """For one connection. Let it `hear` each event, keep the transport following its `topics`, and `close` it."""

    def __init__(self, transport: Transport, clock: Clock) -> None:
        """Raises `BrokerUnsuited`."""
        if not transport.limits.retain:
            raise BrokerUnsuited(f"{transport.address} retains no messages, {_NO_UPDATES}")
        if not transport.limits.wildcards:
            raise BrokerUnsuited(f"{transport.address} allows no wildcard subscriptions, {_NO_UPDATES}")
        self._transport, self._clock = transport, clock
        self._folder = f"{topics.MODELS_ROOT}/echo/{secrets.token_hex(8)}"
        self._marker = f"{self._folder}/retained"
        self._ticket = transport.publish(self._marker, b"?", retain=True)
        self._asked_at = self._heard_at = clock.uptime()
        self._lag: float | None = None  # how long the marker took
        self._refusal: str | None = None
        self.topics: set[str] = set()

    def hear(self, event: Event) -> None:
        now = self._clock.uptime()
        if isinstance(event, Published) and event.ticket == self._ticket:
            self._refusal, self._asked_at, self.topics = event.refusal, now, {f"{self._folder}/+"}
        elif isinstance(event, Received) and event.topic == self._marker and self._lag is None:
            self._lag, self._heard_at = now - self._asked_at, now
        elif isinstance(event, Received) and event.retained:
            self._heard_at = now

    def is_over(self) -> bool:
        """Raises `BrokerError` if it never will be."""
        now, address = self._clock.uptime(), self._transport.address
        if self._refusal:
            raise BrokerError(f"the broker refused a message to {self._marker}: {self._refusal}")
        if self._lag is not None:
            return now >= self._heard_at + max(_QUIET_SECONDS, 2 * self._lag)
        if now < max(self._asked_at, self._heard_at) + _PATIENCE_SECONDS:
            return False
        if not self.topics:
            raise BrokerError(f"{address}: no answer in {_PATIENCE_SECONDS} seconds")
        raise BrokerUnsuited(
            f"{address}, like AWS IoT Core, sends no retained messages to a wildcard subscription, {_NO_UPDATES}"
        )

    def close(self) -> None:
        self._transport.publish(self._marker, b"", retain=True)
