"""A small MQTT 5 server on loopback that announces limits in its CONNACK, and hangs up on whoever breaks one.

It follows the specification's sections 3.2.2.3 and 4.9, as HiveMQ does. It passes no message on.
"""

import select
import socketserver
import threading
import time
from contextlib import suppress

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

CONNECT, PUBLISH, SUBSCRIBE, PINGREQ, DISCONNECT = 1, 3, 8, 12, 14


def packet(first, body):
    return bytes([first]) + VariableByteIntegers.encode(len(body)) + body


class StrictBroker(socketserver.ThreadingTCPServer):
    """`limits` are CONNACK properties, by paho's names."""

    daemon_threads = True

    def __init__(self, **limits):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.limits, self.url = limits, f"mqtt://127.0.0.1:{self.server_address[1]}"
        self.messages, self.subscriptions, self.offences, self.pings = [], [], [], 0
        self.greeting = b""  # sent once, after the next SUBACK

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.limits, self.unanswered = self.server.limits, []
        with suppress(OSError, EOFError):
            while True:
                # Answers wait until the client pauses, as on a slow link.
                while self.unanswered and not select.select([self.request], [], [], 0.02)[0]:
                    self.request.sendall(b"".join(packet(0x40, number) for number in self.unanswered))
                    self.unanswered = []
                self.serve(*self.read_packet())

    def read(self, count):
        content = b""
        while len(content) < count:
            if not (more := self.request.recv(count - len(content))):
                raise EOFError
            content += more
        return content

    def read_packet(self):
        head = self.read(2)
        while head[-1] & 0x80:
            head += self.read(1)
        body = self.read(VariableByteIntegers.decode(head[1:])[0])
        self.require(len(head + body) <= self.limits.get("MaximumPacketSize", 2**28), 0x95)
        return head[0] >> 4, head[0] & 15, body

    def require(self, kept, reason, answer=lambda reason: packet(0xE0, bytes([reason, 0]))):
        if not kept:
            self.server.offences.append(reason)
            self.request.sendall(answer(reason))
            time.sleep(0.05)  # so that the answer is read before the connection is reset
            raise EOFError

    def require_allowed(self, qos, retain, **options):
        self.require(qos <= self.limits.get("MaximumQoS", 2), 0x9B, **options)
        self.require(retain <= self.limits.get("RetainAvailable", 1), 0x9A, **options)

    def serve(self, kind, flags, body):
        if kind == CONNECT:
            self.require_allowed(
                body[7] >> 3 & 3, body[7] >> 5 & 1, answer=lambda why: packet(0x20, bytes([0, why, 0]))
            )
            properties = Properties(PacketTypes.CONNACK)
            for name, value in self.limits.items():
                setattr(properties, name, value)
            self.request.sendall(packet(0x20, b"\0\0" + properties.pack()))
        elif kind == PUBLISH:
            self.require_allowed(qos := flags >> 1 & 3, flags & 1)
            end = 2 + int.from_bytes(body[:2])
            self.unanswered += [body[end : end + 2]] * bool(qos)
            self.require(len(self.unanswered) <= self.limits.get("ReceiveMaximum", 65_535), 0x93)
            self.server.messages.append((body[2:end].decode(), body[end + 2 * bool(qos) + 1 :]))
        elif kind == SUBSCRIBE:
            names, rest = [], body[3:]
            while rest:
                end = 2 + int.from_bytes(rest[:2])
                names, rest = [*names, rest[2:end].decode()], rest[end + 1 :]
            self.require(self.limits.get("WildcardSubscriptionAvailable", 1) or "+" not in "".join(names), 0xA2)
            self.server.subscriptions += names
            greeting, self.server.greeting = self.server.greeting, b""
            self.request.sendall(packet(0x90, body[:2] + bytes(1 + len(names))) + greeting)
        elif kind == PINGREQ:
            self.server.pings += 1
            self.request.sendall(packet(0xD0, b""))
        elif kind == DISCONNECT:
            raise EOFError
