"""Brokers that are stricter than Mosquitto, or that were set up by somebody else."""

import json
import subprocess

import pytest

from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.client import Client
from leafwatch.protocol.transport import BrokerError, Connected, Disconnected
from tests.support.broker import program, wait_until
from tests.support.strict_broker import StrictBroker, packet


def wait_for_event(client, kind):
    return wait_until(lambda: [event for event in client.poll(0.05) if isinstance(event, kind)])[0]


@pytest.mark.parametrize(
    ("limits", "offences"),
    [
        ({"ReceiveMaximum": 10, "MaximumPacketSize": 4000}, []),
        # The will comes before the CONNACK, so these two can be learnt only from a refusal.
        ({"MaximumQoS": 0, "RetainAvailable": 0}, [0x9B, 0x9A]),
    ],
)
def test_a_station_s_backlog_drains_within_the_broker_s_limits(make_station, limits, offences):
    with StrictBroker(**limits) as broker:
        station = make_station(broker, model=None, start=False)
        station.fill_journal(100)
        station.start()

        def sent(channel):
            return [json.loads(payload) for topic, payload in list(broker.messages) if topic == station.topic(channel)]

        wait_until(lambda: any(status["sent"] == 100 for status in sent("status")) or len(broker.offences) > 2)
        assert broker.offences == offences
        assert [one["seq"] for one in sent("observation")] == list(range(1, 101))
        assert ("models cannot arrive over the air" in station.log) == bool(offences)


def test_the_broker_s_keep_alive_counts_in_place_of_ours():
    with StrictBroker(ServerKeepAlive=1) as broker, Client(BrokerSettings(url=broker.url, keepalive_seconds=3600)):
        wait_until(lambda: broker.pings)


def test_no_wildcard_is_sent_to_a_broker_that_has_none():
    with (
        StrictBroker(WildcardSubscriptionAvailable=0) as broker,
        Client(BrokerSettings(url=broker.url), subscriptions=["a/+", "b"]) as client,
    ):
        assert wait_for_event(client, Connected).refused == ("a/+",)
        client.follow({"c/+", "d"})
        client.deliver("e", b"")
        assert (broker.subscriptions, broker.offences) == (["b", "d"], [])


def test_a_packet_that_raises_in_the_network_thread_ends_in_a_new_connection():
    with StrictBroker() as broker:
        broker.greeting = packet(0x30, b"\x00\x01\xff\x00")  # a topic that is not UTF-8
        with Client(BrokerSettings(url=broker.url), subscriptions=["a"]) as client:
            assert "UnicodeDecodeError" in wait_for_event(client, Disconnected).reason
            client.deliver("a", b"after")
    assert broker.messages == [("a", b"after")]


def test_an_authority_made_by_mosquitto_s_recipe_is_taken_and_the_host_name_still_counts(make_broker):
    broker = make_broker(start=False, tls=True)
    new_key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for command in (
        f"req -new -x509 -days 2 -extensions v3_ca {new_key} -keyout ca.key -out ca.crt -subj /CN=farm",
        f"req -new {new_key} -keyout broker.key -out broker.csr -subj /CN=localhost",
        "x509 -req -in broker.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out broker.crt -days 2",
    ):
        subprocess.run([program("openssl"), *command.split()], cwd=broker.folder, check=True, capture_output=True)
    broker.start()
    by_name, authority = f"mqtts://localhost:{broker.port}", broker.folder / "ca.crt"
    with Client(BrokerSettings(url=by_name, ca_file=authority)) as client:
        client.deliver("a", b"")
    for url, ca_file, words in ((broker.url, authority, "a name for the broker"), (by_name, None, "as ca_file")):
        with Client(BrokerSettings(url=url, ca_file=ca_file)) as client, pytest.raises(BrokerError, match=words):
            client.wait_online()


@pytest.mark.parametrize(("prefix", "is_problem"), [("ha", True), ("homeassistant", False)])
def test_a_prefix_that_the_broker_refuses_is_reported_until_its_rules_are_mended(memory_farm, prefix, is_problem):
    memory_farm.broker.refuses = lambda topic: topic.startswith(f"{prefix}/")
    station = memory_farm.add_station(home_assistant={"prefix": prefix}).start()
    memory_farm.run(5)
    words, health = (
        f"the broker refuses messages to {prefix}/device/leafwatch/north-1/config",
        station.retained("status")["health"],
    )
    assert health["faults"][0]["detail"].startswith(words)
    assert ("broker" in health["problem_codes"]) == is_problem
    memory_farm.broker.refuses = lambda topic: False
    memory_farm.run(70)
    assert "broker" not in station.retained("status")["health"]["problem_codes"]
