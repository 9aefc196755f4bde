"""One connection to the broker, on one paho client that is never used again.

A paho client that reconnects re-sends from an unbounded queue in memory, repeats an oversized message for ever, and
would acknowledge an old connection's packet numbers on the new one.
"""

import logging
import socket
import ssl
import threading
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.events import Connected, Event, Published, Received
from leafwatch.protocol.message import MAX_PAYLOAD_BYTES

_HEADER_BYTES = 16
_MAX_INCOMING_BYTES = 2 * MAX_PAYLOAD_BYTES
_HINTS = {
    "Unsupported protocol version": 'set protocol = "3.1.1"',
    "Not authorized": "check the username and password",
    "Bad user name or password": "check the username and password",
    "Session taken over": "another device uses the same id",
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outgoing:
    topic: str
    payload: bytes
    retain: bool = False


@dataclass(frozen=True)
class Session:
    """What is the same for each connection of a client."""

    settings: BrokerSettings
    client_id: str
    credentials: tuple[str | None, str | None]
    tls: ssl.SSLContext | None
    subscriptions: Sequence[str]
    keep_seconds: int
    receive_window: int


class Connection(paho.Client):
    def __init__(self, session: Session, number: int, report: Callable[[Event], None]) -> None:
        self._v5 = session.settings.protocol == "5"
        super().__init__(
            CallbackAPIVersion.VERSION2,
            session.client_id,
            clean_session=None if self._v5 else not session.keep_seconds,
            protocol=paho.MQTTv5 if self._v5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self.number = number
        self.ended = threading.Event()
        self.reason: str | None = None
        self.room = MAX_PAYLOAD_BYTES + 1024  # for topic and payload together
        self._session = session
        self._report = report
        self._followed: Set[str] = frozenset()
        self._announced = False
        self.connect_timeout = 15
        self.on_connect, self.on_subscribe, self.on_disconnect = self._accepted, self._subscribed, self._dropped
        self.on_message, self.on_publish = self._received, self._answered

    def open(self, will: Outgoing | None) -> None:
        """Raises `OSError`. Otherwise `ended` is set when the connection is over."""
        session, settings = self._session, self._session.settings
        self.username_pw_set(*session.credentials)
        if session.tls:
            self.tls_set_context(session.tls)
        if will:
            self.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        options: dict[str, Any] = {}
        if self._v5:
            properties: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = session.keep_seconds
            properties.ReceiveMaximum = session.receive_window
            properties.MaximumPacketSize = _MAX_INCOMING_BYTES
            options = {"clean_start": not session.keep_seconds, "properties": properties}
        self.connect(settings.host, settings.port, settings.keepalive_seconds, **options)
        if isinstance(link := self.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.loop_start()

    def follow(self, topics: Set[str]) -> None:
        if dropped := sorted(self._followed - topics):
            self.unsubscribe(dropped)
        if added := sorted(topics - self._followed):
            self.subscribe([(name, 1) for name in added])
        self._followed = frozenset(topics)

    def loop_forever(self, *arguments: Any, **options: Any) -> Any:
        """The network thread. Left to paho, an exception would end it while the client still seems connected."""
        try:
            return super().loop_forever(*arguments, **options)
        except Exception as error:
            _log.debug("The network thread failed", exc_info=True)
            self.reason = f"{type(error).__name__}: {error}"
        finally:
            self.ended.set()

    def release(self) -> None:
        """Close the socket without a goodbye, and undo the cycles that would keep paho's own sockets open."""
        self.on_connect = self.on_subscribe = self.on_disconnect = self.on_message = self.on_publish = None
        self._report = lambda _: None
        if link := self.socket():
            link.close()

    def sever(self, reason: str) -> None:
        """End the connection from any thread, even if the link is dead."""
        self.reason = self.reason or reason
        if isinstance(link := self.socket(), socket.socket):
            try:
                socket.socket.shutdown(link, socket.SHUT_RDWR)  # beneath TLS, which is the network thread's
            except OSError:
                self.ended.set()

    def _accepted(self, _client: Any, _data: Any, _flags: Any, code: ReasonCode, properties: Any) -> None:
        if code.is_failure:
            self.reason = f"the broker refused the connection: {_explain(code)}"
            return
        if limit := getattr(properties, "MaximumPacketSize", None):
            self.room = min(self.room, limit - _HEADER_BYTES)
        if self._session.subscriptions:
            self.subscribe([(name, 1) for name in self._session.subscriptions])
        else:
            self._subscribed(self, None, 0, [], None)

    def _subscribed(self, _client: Any, _data: Any, _mid: int, codes: list[ReasonCode], _properties: Any) -> None:
        if self._announced:
            return
        self._announced = True
        for name, code in zip(self._session.subscriptions, codes, strict=False):
            if code.is_failure:
                _log.warning("The broker refused the subscription to %s: %s", name, code)
        self._report(Connected())

    def _dropped(self, _client: Any, _data: Any, flags: Any, code: ReasonCode, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self.reason = self.reason or f"the broker ended the connection: {_explain(code)}"

    def _received(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        mid, qos = message.mid, message.qos
        self._report(Received(message.topic, bytes(message.payload), bool(message.retain), lambda: self.ack(mid, qos)))

    def _answered(self, _client: Any, _data: Any, mid: int, code: ReasonCode, _properties: Any) -> None:
        self._report(Published((self.number, mid), str(code) if code.is_failure else None))


def _explain(code: ReasonCode) -> str:
    return f"{code} ({_HINTS[str(code)]})" if str(code) in _HINTS else str(code)
