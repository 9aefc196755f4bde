import threading

import psutil
import pytest

from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.client import Client
from leafwatch.protocol.message import MessageError
from leafwatch.protocol.transport import BrokerError, Connected, Disconnected, Outgoing, Received
from tests.support.broker import wait_until


def next_events(client, kind, count=1):
    found = []

    def enough():
        found.extend(event for event in client.poll(0.05) if isinstance(event, kind))
        return len(found) >= count

    wait_until(enough)
    return found


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_round_trip_over_tls_with_a_password(make_broker, protocol):
    broker = make_broker(tls=True, users={"north": "pass wörd"})
    with Client(broker.settings("north", protocol=protocol), subscriptions=["a/#"]) as client:
        client.deliver("a/b", b"hello")
        assert next_events(client, Received) == [Received("a/b", b"hello", retained=False)]


def test_a_certificate_from_an_unknown_authority_is_refused(make_broker):
    broker = make_broker(tls=True)
    with Client(BrokerSettings(url=broker.url)) as client, pytest.raises(BrokerError, match="certificate verify"):
        client.wait_online()


def test_a_wrong_password_is_explained_and_not_shown(make_broker):
    broker = make_broker(users={"north": "right"})
    settings = BrokerSettings(url=broker.url.replace("//", "//north:mistaken@"))
    with Client(settings) as client, pytest.raises(BrokerError, match="check the username and password") as error:
        client.wait_online()
    assert "mistaken" not in str(error.value) + repr(settings)


def test_a_refused_publish_is_reported(make_broker):
    broker = make_broker(users={"north": "secret"}, acl="pattern write mine/%u\n")
    with Client(broker.settings("north")) as client:
        client.deliver("mine/north", b"")
        with pytest.raises(BrokerError, match="Not authorized"):
            client.deliver("mine/south", b"")


def test_an_oversized_message_is_refused_and_blocks_nothing(make_broker):
    broker = make_broker(extra="max_packet_size 5000")
    subscriber = broker.subscribe()
    with Client(broker.settings()) as client:
        client.wait_online()
        with pytest.raises(MessageError, match="oversized"):
            client.publish("a", bytes(5000))
        client.deliver("a", bytes(client.room("a")))
    assert len(wait_until(lambda: subscriber.payloads("a"))[0]) > 4900


def test_subscriptions_return_after_a_broker_restart(make_broker):
    broker = make_broker(start=False)
    with Client(broker.settings(), subscriptions=["a"]) as client:
        assert next_events(client, Disconnected)[0].reason == "Connection refused"
        assert client.publish("a", b"not kept") is None
        for payload in (b"first", b"second"):
            broker.restart()
            next_events(client, Connected)
            broker.publish("a", payload)
            assert [event.payload for event in next_events(client, Received)] == [payload]


def test_unacknowledged_messages_come_again(broker):
    options = {"subscriptions": ["a"], "keep_seconds": 60, "manual_ack": True}
    with Client(broker.settings(), "hub", **options) as client:
        client.deliver("a", b"1")
        client.deliver("a", b"2")
        next_events(client, Received, 2)[0].acknowledge()
    with Client(broker.settings(), "hub", **options) as client:
        assert next_events(client, Received)[0].payload == b"2"


def test_only_a_lost_connection_sends_the_will_and_none_leaks(broker):
    subscriber = broker.subscribe()
    before = psutil.Process().num_fds(), threading.active_count()
    with Client(broker.settings(), will=Outgoing("will", b"gone")) as client:
        next_events(client, Connected)
        for _ in range(2):
            client.reconnect("stuck")
            next_events(client, Connected)
        assert psutil.Process().num_fds() <= before[0] + 3
    wait_until(lambda: threading.active_count() <= before[1])
    subscriber.publish("end", b"1")
    subscriber.wait_for("end")
    assert subscriber.payloads("will") == [b"gone"] * 2


def test_publishing_goes_on_while_too_many_events_wait(broker, monkeypatch):
    monkeypatch.setattr("leafwatch.protocol.client._MAX_WAITING_EVENTS", 5)
    with Client(broker.settings()) as client:
        client.wait_online()
        subscriber = broker.subscribe("a")

        def publish():
            for count in range(1, 21):
                client.publish("a", b"{}")
                subscriber.wait_for("a", count)

        (thread := threading.Thread(target=publish, daemon=True)).start()
        thread.join(20)
        assert not thread.is_alive()
