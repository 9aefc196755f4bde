"""A real Mosquitto on loopback, with its default limits, and a subscriber that records."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest

from tests.support.needs import missing


def wait_until(condition, timeout=90, what=None, pause=0.03):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if callable(what) else what or condition}"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin") or missing(f"{name} is not installed")


class Broker:
    """`users` maps names to passwords, `acl` is an ACL file's text, and `extra` more lines of configuration."""

    def __init__(self, folder, *, users=None, acl=None, tls=False, persistence=False, extra=""):
        folder.mkdir()
        self.folder, self.users, self.port = folder, users or {}, free_port()
        self.url = f"{'mqtts' if tls else 'mqtt'}://127.0.0.1:{self.port}"
        self.ca_file = folder / "broker.crt" if tls else None
        self.log = folder / "mosquitto.log"
        self._process = None
        self._clients = ExitStack()
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", "set_tcp_nodelay true"]
        lines.append(f"allow_anonymous {str(not users).lower()}")
        if users:
            (folder / "passwords").write_text("".join(f"{name}:{word}\n" for name, word in users.items()))
            subprocess.run([program("mosquitto_passwd"), "-U", folder / "passwords"], check=True, capture_output=True)
            lines.append(f"password_file {folder / 'passwords'}")
        if acl:
            (folder / "acl").write_text(acl)
            lines.append(f"acl_file {folder / 'acl'}")
        if tls:
            write_certificate(self.ca_file, folder / "broker.key")
            lines += [f"certfile {self.ca_file}", f"keyfile {folder / 'broker.key'}"]
        if persistence:
            lines += ["persistence true", f"persistence_location {folder}/"]
        (folder / "mosquitto.conf").write_text("\n".join([*lines, extra, ""]))

    def start(self):
        with self.log.open("w") as log:
            command = [program("mosquitto"), "-c", self.folder / "mosquitto.conf"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(lambda: " running" in self.log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        """As a power cut would: sessions and retained messages are lost."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)

    def restart(self):
        self.kill()
        self.start()

    def settings(self, user=None, **options):
        from leafwatch.protocol.broker import BrokerSettings

        if user:
            options |= {"username": user, "password_file": self.password_file(user)}
        return BrokerSettings(**{"url": self.url, "ca_file": self.ca_file, **options})

    def password_file(self, user):
        path = self.folder / f"{user}.password"
        if not path.exists():
            path.write_text(self.users[user] + "\n")
        return path

    def subscribe(self, *topics, user=None):
        """A plain paho subscriber, subscribed when this returns and again after a restart."""
        subscriber = Subscriber(self, topics, user)
        self._clients.callback(subscriber.close)
        wait_until(subscriber.subscribed.is_set)
        return subscriber

    def publish(self, topic, payload, retain=False, user=None):
        subscriber = self.subscribe("unused", user=user)
        subscriber.publish(topic, payload, retain)
        subscriber.close()

    def close(self):
        self._clients.close()
        self.kill()


class Subscriber:
    """`messages` holds paho's messages, with `topic`, `payload`, `retain` and `qos`."""

    def __init__(self, broker, topics, user):
        import paho.mqtt.client as paho

        self.messages = []
        self.subscribed = threading.Event()
        client = self._client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
        client.on_connect = lambda *_: client.subscribe([(topic, 1) for topic in topics or ["#"]])
        client.on_subscribe = lambda *_: self.subscribed.set()
        client.on_disconnect = lambda *_: self.subscribed.clear()
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.reconnect_delay_set(0.05, 0.05)
        if user:
            client.username_pw_set(user, broker.users[user])
        if broker.ca_file:
            client.tls_set(str(broker.ca_file))
        client.connect("127.0.0.1", broker.port)
        client.loop_start()

    def payloads(self, topic):
        """`topic` may hold wildcards."""
        from paho.mqtt.client import topic_matches_sub

        matching = {name for name in {m.topic for m in list(self.messages)} if topic_matches_sub(topic, name)}
        return [message.payload for message in list(self.messages) if message.topic in matching]

    def json(self, topic):
        return [json.loads(payload) for payload in self.payloads(topic) if payload]

    def wait_for(self, topic, count=1, where=lambda _: True, timeout=90):
        """The JSON messages that satisfy `where`, once there are `count` of them."""

        def enough():
            found = [message for message in self.json(topic) if where(message)]
            return found if len(found) >= count else None

        return wait_until(enough, timeout, lambda: f"{count} on {topic}; the last was {self.json(topic)[-1:]}")

    def publish(self, topic, payload, retain=False):
        wait_until(self.subscribed.is_set)
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(60)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


def write_certificate(certificate_file, key_file):
    """Self-signed, for 127.0.0.1."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test broker")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    certificate_file.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))


@pytest.fixture
def make_broker(tmp_path):
    """Takes the options of `Broker`, and `start=False` for one that is down at first."""
    brokers = []

    def make(start=True, **options):
        brokers.append(Broker(tmp_path / f"broker-{len(brokers)}", **options))
        return brokers[-1].start() if start else brokers[-1]

    yield make
    for broker in brokers:
        broker.close()


@pytest.fixture
def broker(make_broker):
    return make_broker()
