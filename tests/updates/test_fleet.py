"""Releases and rollbacks across several stations, and through brokers unlike Mosquitto, all in memory."""

import json
import math
from contextlib import contextmanager

import pytest

from leafwatch.core.errors import LeafwatchError
from leafwatch.imaging.photos import decode_photo
from leafwatch.inference import load_model
from leafwatch.protocol.keys import make_keys, read_private_key
from leafwatch.protocol.release import ModelFile, read_unverified
from leafwatch.protocol.transport import BrokerUnsuited, Limits, Outgoing
from leafwatch.releasing.choosing import UnknownStation, find_model, require_seen
from leafwatch.releasing.fleet import Fleet
from leafwatch.releasing.planning import Order, Rollback, last_released
from leafwatch.releasing.rollout import Outcome, Rollout
from tests.support.models import leaf_jpeg, variant


class Releaser:
    """Two stations that run model A, and models B and C to release."""

    def __init__(self, farm, drawn_model):
        self.farm, self.said = farm, {}
        key_file, public = make_keys(farm.folder / "keys")
        self.key = read_private_key(key_file)
        self.files = {name: farm.folder / f"{name}.lwm" for name in "ABC"}
        self.ids = {name: variant(drawn_model, path).id for name, path in self.files.items()}
        tables = {
            "station": {"model": str(self.files["A"])},
            "updates": {"trusted_keys": [public], "probation_photos": 1},
        }
        self.north, self.south = (farm.add_station(name, **tables).start() for name in ("north-1", "south-1"))
        farm.run(3)

    @contextmanager
    def fleet(self):
        self.farm.broker.while_waiting = self.farm.step
        try:
            with Fleet(self.farm.clock, self.farm.broker.connect) as fleet:
                yield fleet
        finally:
            self.farm.broker.while_waiting = lambda: None

    def release(self, name, *stations, **options):
        packed = self.files[name].read_bytes()
        with self.fleet() as fleet:
            return self._run(fleet, Order(self.ids[name], ModelFile.of(packed), **options), packed, stations)

    def rollback(self, name=None, *stations):
        with self.fleet() as fleet:
            known = map(fleet.known_of, stations or fleet.stations)
            model = self.ids[name] if name else last_released(self.key, fleet.now_ms, known)
            return self._run(fleet, Rollback(model), b"", stations)

    def _run(self, fleet, order, packed, stations):
        rollout = Rollout(fleet, self.key, order, packed, self.said.__setitem__, 600)
        outcomes = rollout.run(stations or sorted(fleet.statuses), everyone=not stations)
        return [outcome for _, outcome in sorted(outcomes.items())]

    def prove(self, *stations):
        for station in stations:
            station.record(1, decode_photo(leaf_jpeg(0)))
        self.farm.run(2)

    def in_use(self):
        self.farm.run(3)
        names = {model: name for name, model in self.ids.items()}
        return "".join(names[station.retained("update")["model"]] for station in (self.north, self.south))

    def kept(self, station):
        return "".join(name for name, model in self.ids.items() if (station.state / f"updates/{model}.lwm").exists())

    def speak_as_0_1_0(self):
        """Reports lose what they have gained since."""

        def without_new_keys(message):
            if found := message.topic.endswith("/update") and b"last_release" in message.payload:
                report = {key: value for key, value in json.loads(message.payload).items() if key != "last_release"}
                self.farm.broker.publish(Outgoing(message.topic, json.dumps(report).encode(), True))
            return found

        self.farm.broker.loses = without_new_keys


@pytest.fixture
def releaser(memory_farm, drawn_model):
    return Releaser(memory_farm, drawn_model)


@pytest.fixture
def c_on_the_canary(releaser):
    releaser.release("B")
    releaser.prove(releaser.north, releaser.south)
    releaser.release("C", "north-1")
    return releaser


def test_a_rollback_leaves_alone_a_station_that_never_got_the_release_however_often_it_is_run(c_on_the_canary):
    releaser = c_on_the_canary
    for _ in range(2):
        assert (releaser.rollback(), releaser.in_use()) == ([Outcome.DONE, Outcome.UNAFFECTED], "BB")
    releaser.release("A", trial=True)
    assert (releaser.rollback(), releaser.in_use()) == ([Outcome.UNAFFECTED] * 2, "BB")
    assert releaser.kept(releaser.south) == "AB"


def test_a_named_rollback_undoes_an_earlier_release(c_on_the_canary):
    assert (c_on_the_canary.rollback("B"), c_on_the_canary.in_use()) == ([Outcome.UNAFFECTED, Outcome.DONE], "CA")
    assert c_on_the_canary.kept(c_on_the_canary.south) == "AB"


def test_a_trial_or_a_broker_that_forgets_does_not_hide_the_last_release(c_on_the_canary):
    c_on_the_canary.release("A", "south-1", trial=True)
    c_on_the_canary.farm.broker.restart()
    c_on_the_canary.farm.run(3)
    c_on_the_canary.rollback()
    assert c_on_the_canary.in_use() == "BB"


def test_a_rollback_on_one_station_is_carried_on_to_the_rest(releaser):
    releaser.release("B")
    assert (releaser.rollback(None, "north-1"), releaser.in_use()) == ([Outcome.DONE], "AB")
    assert (releaser.rollback(), releaser.in_use()) == ([Outcome.DONE] * 2, "AA")


def test_with_stations_of_0_1_0_a_second_rollback_asks_rather_than_guesses(releaser):
    releaser.speak_as_0_1_0()
    releaser.release("B")
    releaser.release("C", "north-1")
    assert (releaser.rollback(), releaser.in_use()) == ([Outcome.DONE, Outcome.UNAFFECTED], "BB")
    assert (releaser.rollback(), releaser.in_use()) == ([Outcome.DONE, Outcome.FAILED], "BB")
    assert f"run: rollback {releaser.ids['B']}" in releaser.said["south-1"]


def test_a_release_that_every_station_refused_leaves_nothing_to_undo(releaser, drawn_model):
    releaser.release("B")
    releaser.ids["C"] = variant(drawn_model, releaser.files["C"], crop="tea").id
    assert releaser.release("C") == [Outcome.FAILED] * 2
    assert (releaser.rollback(), releaser.in_use()) == ([Outcome.UNAFFECTED] * 2, "BB")


def test_a_release_is_undone_before_it_reaches_a_station_that_is_offline_or_unseen(releaser):
    releaser.release("B")
    releaser.south.stop()
    assert releaser.release("C", "north-1", "south-1", "west-1") == [Outcome.DONE, Outcome.AWAY, Outcome.AWAY]
    assert releaser.rollback(None, "north-1", "south-1", "west-1") == [Outcome.DONE, Outcome.AWAY, Outcome.DONE]
    releaser.south.start()
    assert releaser.in_use() == "BB"
    assert not [topic for topic in releaser.farm.broker.retained if "west-1" in topic or "models" in topic]


def test_a_release_during_probation_keeps_the_proven_model(releaser):
    releaser.release("B", "north-1")
    releaser.release("C", "north-1")
    assert releaser.kept(releaser.north) == "ABC"
    releaser.rollback("C")
    assert (releaser.in_use(), releaser.north.retained("update")["state"]) == ("BA", "probation")
    releaser.rollback("B")
    assert releaser.in_use() == "AA"


def test_the_settings_model_is_kept_as_it_was_read_even_if_its_file_is_overwritten(releaser):
    original = releaser.files["A"].read_bytes()
    releaser.files["A"].write_bytes(b"another")
    releaser.release("B", "north-1")
    assert (releaser.north.state / f"updates/{releaser.ids['A']}.lwm").read_bytes() == original


def test_chunks_that_never_come(releaser):
    releaser.farm.broker.loses = lambda message: message.topic.endswith("/1")
    assert (releaser.release("B", "north-1"), releaser.in_use()) == ([Outcome.FAILED], "AA")
    assert "chunk 1 has not arrived" in releaser.said["north-1"]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("nort-1", "did you mean north-1"),
        ("SOUTH-1", "did you mean south-1"),
        ("shed", r"shed\. It knows north-1, south-1"),
    ],
)
def test_an_id_that_nobody_has_seen_is_refused_with_the_likely_one(releaser, typed, words):
    with releaser.fleet() as fleet, pytest.raises(UnknownStation, match=words):
        require_seen(fleet, ["north-1", typed])


def test_a_model_is_found_by_the_start_of_its_id(releaser):
    with releaser.fleet() as fleet:
        assert find_model(fleet, releaser.ids["A"][:8]) == load_model(releaser.files["A"]).id
        with pytest.raises(LeafwatchError, match="names none"):
            find_model(fleet, releaser.ids["B"])


def test_retained_messages_that_come_late_miss_no_station_and_clear_no_chunk_in_use(releaser):
    releaser.south.stop()
    releaser.release("B")
    broker, delays = releaser.farm.broker, {"status": 3, "update": 2, "release": 4}
    broker.replay_delay = lambda pattern, topic: delays.get(topic.rpartition("/")[2], 1.5) * ("+" in pattern)
    assert releaser.release("C", "north-1") == [Outcome.DONE]
    assert releaser.release("A", trial=True) == [Outcome.DONE, Outcome.FAILED]
    releaser.south.start()
    releaser.farm.run(60)
    assert releaser.in_use() == "CB"


def test_a_station_that_shows_up_during_a_release_to_all_is_taken_in(releaser):
    releaser.south.stop()
    releaser.farm.broker.replay_delay = lambda pattern, topic: 2.0 * ("south" in topic and "+" in pattern)
    with releaser.fleet() as fleet:
        assert sorted(fleet.statuses) == ["north-1"]
        fleet.listen(2)
        packed = releaser.files["B"].read_bytes()
        rollout = Rollout(fleet, releaser.key, Order(releaser.ids["B"], ModelFile.of(packed)), packed, print, 600)
        assert rollout.run(["north-1"], everyone=True) == {"north-1": Outcome.DONE, "south-1": Outcome.AWAY}


@pytest.mark.parametrize(
    ("trait", "value", "words"),
    [
        ("replay_delay", lambda pattern, topic: math.inf if "+" in pattern else 0, "like AWS IoT Core"),
        ("limits", Limits(retain=False), "retains no messages"),
        ("limits", Limits(wildcards=False), "no wildcard"),
        ("limits", Limits(packet_bytes=20_000), "raise its packet limit"),
    ],
)
def test_a_broker_that_cannot_carry_releases_is_named_and_left_as_it_was(releaser, trait, value, words):
    before = set(releaser.farm.broker.retained)
    setattr(releaser.farm.broker, trait, value)
    with pytest.raises(BrokerUnsuited, match=words):
        releaser.release("B", "north-1")
    assert set(releaser.farm.broker.retained) == before


def test_a_station_ignores_an_older_release_that_is_replayed_after_a_newer_one(releaser):
    releaser.release("B", "north-1")
    releaser.north.stop()
    releaser.farm.broker.replay_delay = lambda pattern, topic: 30 * (pattern == "leafwatch/north-1/release")
    releaser.north.start()
    releaser.release("C", "north-1")
    releaser.farm.run(40)
    assert (releaser.in_use(), releaser.north.retained("update")["rejected"]) == ("CA", None)


def retained_model(releaser):
    return read_unverified(releaser.farm.broker.retained["leafwatch/south-1/release"]).model


@pytest.mark.parametrize(("delay", "marker_delay"), [(6, 6), (30, 0), (math.inf, math.inf)])
def test_a_hub_does_not_undo_a_release_that_is_only_late(releaser, delay, marker_delay):
    farm = releaser.farm
    releaser.south.stop()
    farm.start_hub()
    releaser.release("B", "south-1")
    farm.run(5)
    farm.stop_hub()
    releaser.release("C", "south-1")
    farm.broker.replay_delay = lambda pattern, topic: marker_delay if "/echo/" in topic else delay
    farm.start_hub()
    seen = set()
    for _ in range(120):
        farm.run(1)
        seen.add(retained_model(releaser))
    assert retained_model(releaser) == releaser.ids["C"]
    assert delay > marker_delay or seen == {releaser.ids["C"]}


def test_a_hub_puts_back_a_chunk_that_is_cleared_while_a_release_names_it(releaser):
    farm = releaser.farm
    releaser.south.stop()
    farm.start_hub()
    releaser.release("B", "south-1")
    farm.run(5)
    before = dict(farm.broker.retained)
    chunk = next(topic for topic in before if topic.startswith("leafwatch-models/"))
    farm.broker.publish(Outgoing(chunk, b"", retain=True))
    farm.run(10)
    assert farm.broker.retained.keys() == before.keys()
    assert farm.broker.retained[chunk] == before[chunk]


def test_a_trial_has_the_photos_from_before_a_new_id(releaser):
    north = releaser.north
    north.stop()
    north.tables = north.tables | {"evidence": {"quota_mb": 10}}
    releaser.prove(north.start(), north)
    north.stop()
    north.name = "north-2"
    north.start()
    releaser.farm.run(3)
    releaser.release("B", "north-2", trial=True)
    assert north.retained("update")["trial"]["photos"] == 2


def forget_all_but_the_release(releaser):
    """As when a broker restarts while the station is offline, and a hub puts its release back."""
    releaser.release("B")
    releaser.south.stop()
    for channel in ("status", "update"):
        del releaser.farm.broker.retained[f"leafwatch/south-1/{channel}"]


def test_a_release_to_all_includes_a_station_that_is_known_only_by_its_release(releaser):
    forget_all_but_the_release(releaser)
    assert releaser.release("C") == [Outcome.DONE, Outcome.AWAY]
    releaser.south.start()
    releaser.farm.run(10)
    assert releaser.in_use() == "CC"


def test_a_rollback_does_not_claim_that_a_station_with_no_report_never_took_the_release(releaser):
    forget_all_but_the_release(releaser)
    releaser.rollback()
    assert "run this again" in releaser.said["south-1"]
    releaser.south.start()
    assert releaser.in_use() == "AB"
    releaser.rollback()
    assert releaser.in_use() == "AA"
