"""Signed settings on a real station, with the broker in memory and the clock simulated."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from leafwatch.core.settings import SettingsError
from leafwatch.protocol.configuration import Edits, SettingsChange, join_queue
from leafwatch.protocol.keys import key_id, key_text, make_keys, read_private_key
from leafwatch.protocol.release import Release, sign_text
from leafwatch.protocol.transport import Outgoing
from leafwatch.releasing.configuring import Configuration, SettingsFleet
from leafwatch.releasing.rollout import Outcome
from leafwatch.station.cameras.base import cut_region
from leafwatch.station.cameras.feed import CameraHealth
from leafwatch.station.faults import Faults
from leafwatch.station.journal import read_journal
from leafwatch.station.supervisor import Supervisor
from tests.support.scenes import tray

OTHER_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
EVERY = "trigger.every_minutes"


def text_of(key):
    return key_text(key.public_key())


class Remote:
    def __init__(self, farm):
        private, public = make_keys(farm.folder / "etc")
        self.farm, self.key, self.number = farm, read_private_key(private), 0
        self.station = farm.add_station(updates={"trusted_keys": [public]}, trigger={"every_minutes": 45}).start()
        farm.run(3)

    @property
    def report(self):
        return self.station.retained("settings")

    @property
    def settings(self):
        return self.station.configurator.settings

    def change(self, values=None, **fields):
        self.number += 1
        return SettingsChange(**{"number": self.number, "stations": ["north-1"], "values": values or {}} | fields)

    def put(self, signed, steps=12):
        self.farm.broker.publish(Outgoing("leafwatch/north-1/configure", signed, retain=True))
        self.farm.run(steps)
        return signed

    def send(self, values=None, key=None, steps=12, **fields):
        """Returns how it went, in the station's words."""
        self.put(self.change(values, **fields).sign(key or self.key), steps)
        return self.outcome

    @property
    def outcome(self):
        last = (self.report["rejected"] or self.report["results"])[0]
        return f"{last.get('state', 'rejected')}: {last['reason']}".removesuffix(": None")

    def restart(self):
        self.station.stop()
        self.station.start()
        self.farm.run(5)

    def configure(self, key=None, **edits):
        self.farm.broker.while_waiting = self.farm.step
        with SettingsFleet(self.farm.clock, self.farm.broker.connect) as fleet:
            configuration = Configuration(fleet, lambda *_: None)
            configuration.send(Edits(**edits), ["north-1"], key or self.key)
            outcome = configuration.follow(600)["north-1"]
        self.farm.broker.while_waiting = lambda: None
        return outcome


@pytest.fixture
def remote(memory_farm):
    return Remote(memory_farm)


def test_changes_add_up_outlast_a_restart_and_can_be_taken_back(remote):
    assert remote.configure(values={EVERY: 30}) is Outcome.DONE
    assert remote.configure(values={"camera.region": [10, 10, 90, 90]}) is Outcome.DONE
    remote.restart()
    assert (remote.settings.trigger.every_minutes, remote.settings.camera.region) == (30, (10, 10, 90, 90))
    assert remote.report["from_afar"] == [EVERY, "camera.region"]
    assert not remote.report["rejected"]
    assert remote.configure(values={EVERY: None}) is Outcome.DONE
    assert remote.report["values"][EVERY] == 60
    assert remote.configure(reset=[EVERY]) is Outcome.DONE
    assert (remote.report["values"][EVERY], remote.report["from_afar"]) == (45, ["camera.region"])


def test_what_fails_the_rules_of_trust_changes_nothing(remote):
    key, good = remote.key, remote.change({EVERY: 1}, number=50)
    signed = good.sign(key)
    later = json.dumps(json.loads(good.encode()) | {"schema": 2}).encode()
    conditional = json.dumps(json.loads(good.encode()) | {"only_if": "dry"}).encode()
    for payload, words in [
        (good.encode(), "not signed"),
        (good.sign(OTHER_KEY), "not from a key that this station trusts"),
        (signed.replace(b'":1}', b'":3}'), "not from a key"),
        (signed[:-20], "sign"),
        (good.but(stations=("south-1",)).sign(key), "another station"),
        (bytes(500_000), "oversized"),
        (SettingsChange.sign_text(b'{"number": "x"}', key), "malformed"),
        (SettingsChange.sign_text(later, key), "newer Leafwatch"),
        (SettingsChange.sign_text(conditional, key), "only_if"),
        (sign_text(good.encode(), key), "not from a key"),  # signed as a release
    ]:
        remote.put(payload, steps=3)
        assert remote.outcome.startswith("rejected")
        assert words in remote.outcome
        assert (remote.report["number"], remote.settings.trigger.every_minutes) == (0, 45)
    release = Release(number=1, stations=("north-1",), model="0" * 16).encode()
    remote.farm.broker.publish(Outgoing("leafwatch/north-1/release", SettingsChange.sign_text(release, key)))
    remote.farm.run(3)
    assert "not from a key" in remote.station.retained("update")["rejected"]["reason"]


def test_a_replay_is_refused_even_with_the_record_damaged(remote):
    first = remote.put(remote.change({EVERY: 10}).sign(remote.key))
    remote.send({EVERY: 20})
    (remote.station.state / "settings/record.json").write_bytes(b"")
    remote.restart()
    remote.put(first)
    assert "not newer" in remote.outcome
    assert remote.settings.trigger.every_minutes == 20


def test_settings_that_are_wrong_or_reach_outside_are_refused_whole(remote, tmp_path):
    (tmp_path / "etc/way-out").symlink_to(tmp_path / "elsewhere")
    folder = {"camera.source": "folder"}
    for values, words in [
        ({"trigger.evry_minutes": 5}, "did you mean trigger.every_minutes"),
        ({"trigger.burst": 9}, "less than or equal to 5"),
        ({"trigger.latitude": 9}, "both latitude and longitude"),
        ({"camera.source": None}, "camera.source is missing"),
        ({"camera.simulation": {"seed": 1}}, "no setting"),
        ({"power.alarm": "wittypi", "camera.lamp_pin": 17}, "which Witty Pi uses"),
        ({"sensors.battery": "../../secret"}, "Not a path"),
        (folder | {"camera.path": str(tmp_path / "elsewhere")}, "outside"),
        (folder | {"camera.path": "../elsewhere"}, "outside"),
        (folder | {"camera.path": "way-out/photos"}, "outside"),
        (folder | {"camera.path": str(remote.station.state / "evidence/..")}, "its own files"),
        ({"mqtt.password_file": "~/password"}, "outside"),
        ({"mqtt.password_file": "absent"}, "No such file"),
        ({"mqtt.url": "mqtt://me:hunter2@127.0.0.1"}, "no password"),
        ({"camera.device": "videotestsrc ! appsink"}, "must be a number"),
        ({"station.state_dir": "other"}, "cannot be set from afar"),
        ({"station.id": "south-1"}, "cannot be set from afar"),
        ({"station.model": "starter:bean"}, "leafwatch release"),
        ({"updates.trusted_keys": []}, "no key"),
    ]:
        outcome = remote.send({EVERY: 10} | values, steps=3)
        assert outcome.startswith("refused")
        assert words in outcome
        assert remote.settings.trigger.every_minutes == 45
    assert "hunter2" not in json.dumps(remote.report)
    assert remote.send(folder | {"camera.path": "photos"}) == "active"


def test_the_report_has_no_secret(memory_farm):
    mqtt = {"url": "mqtt://me:hunter2@127.0.0.1", "password_file": "hunter3"}
    station = memory_farm.add_station(mqtt=mqtt).start()
    memory_farm.run(3)
    assert station.retained("settings")["values"]["mqtt.url"] == "mqtt://127.0.0.1"
    assert b"hunter" not in b"".join(memory_farm.broker.retained.values())


@pytest.mark.parametrize("cuts", [0, 1, 2])
def test_it_comes_back_from_a_wrong_broker_within_ten_minutes_also_across_power_cuts(remote, cuts):
    remote.send({EVERY: 30})
    began = remote.farm.clock.uptime()
    assert remote.send({"mqtt.url": "mqtt://127.0.0.2", EVERY: 5}) == "trying"
    for _ in range(cuts):
        remote.farm.run(10, 21)
        as_it_was_cut = remote.farm.copy(remote.station.state)
        remote.station.stop()
        as_it_was_cut()
        remote.restart()
    remote.farm.run_until(lambda: remote.outcome != "trying", seconds=5)
    assert remote.farm.clock.uptime() < began + 600
    assert remote.outcome.startswith("rolled_back: the station stopped" if cuts == 2 else "rolled_back: the broker")
    remote.restart()
    assert (remote.settings.mqtt.host, remote.settings.trigger.every_minutes) == ("127.0.0.1", 30)


def test_a_camera_that_fails_undoes_a_change_unless_it_was_broken_before_and_is_not_concerned(remote):
    def open_feed(settings, *_):
        feed = remote.station.feed
        if broken or settings.camera.rotation:
            feed.health = lambda: CameraHealth("fault", "no frames")
        return feed

    broken, remote.station.open_feed = False, open_feed
    assert remote.configure(values={"camera.rotation": 90}) is Outcome.FAILED
    assert remote.outcome == "rolled_back: the camera did not work: no frames"
    broken = True
    remote.restart()
    assert remote.configure(values={EVERY: 30}) is Outcome.DONE


def test_settings_with_which_it_cannot_even_start_are_rolled_back(remote):
    assert remote.send({"camera.lamp_pin": 22}, steps=3) == "trying"
    remote.station.stop()
    built = []

    def build(configurator):
        configurator.begin(remote.farm.clock, Faults(remote.station.state, remote.farm.clock), lambda: None)
        if configurator.settings.camera.lamp_pin:
            raise SettingsError("cannot use the GPIO pins")
        built.append(configurator)

    Supervisor(remote.station.configurator.successor(), build, remote.farm.clock)
    assert str(built[0].report.results[0]) == "rolled back: the station could not start: cannot use the GPIO pins"


def test_a_full_disk_holds_a_change_up_and_loses_nothing(remote):
    (remote.station.state / "settings").write_text("in the way")
    remote.put(remote.change({EVERY: 30}).sign(remote.key))
    assert remote.settings.trigger.every_minutes == 45
    assert "held up" in remote.station.retained("status")["health"]["faults"][0]["detail"]
    (remote.station.state / "settings").unlink()
    remote.farm.run(15)
    assert (remote.outcome, remote.settings.trigger.every_minutes) == ("active", 30)


def test_revoking_a_mistyped_key_says_which_are_still_trusted(remote):
    own, typo = key_id(text_of(remote.key)), "0123456789abcdef"
    assert (
        remote.send(revoke_keys=[typo]) == f"active: it did not trust key {typo} before either, and still trusts {own}"
    )


def test_revoking_an_unknown_key_fails_but_revoking_a_known_one_again_does_not(remote):
    own, typo = key_id(text_of(remote.key)), "0123456789abcdef"
    assert remote.configure(add_keys=[text_of(OTHER_KEY)]) is Outcome.DONE
    outcomes = [remote.configure(OTHER_KEY, revoke_keys=[one]) for one in (typo, typo, own, own)]
    assert outcomes == [Outcome.FAILED, Outcome.FAILED, Outcome.DONE, Outcome.DONE]


def test_a_new_region_keeps_each_leaf_s_track(remote):
    whole = tray(*[(seed, "rust", 5) for seed in range(9)], cell=(160, 120))

    def tracks(region):
        assert remote.send({"camera.region": region}) == "active"
        remote.station.record(bgr=cut_region(whole, region))
        leaves = list(read_journal(remote.station.state))[-1].leaves
        left = region[0] / 100 * whole.shape[1]
        return {((left + one.box[0] + 40) // 160, (one.box[1] + 30) // 120): one.track for one in leaves}

    first, second = tracks([0, 0, 100, 100]), tracks([33.4, 0, 100, 100])
    assert (len(first), len(second)) == (9, 6)
    assert second.items() <= first.items()
    assert tracks([0, 0, 100, 100]).items() >= second.items()


def test_keys_are_added_and_revoked_but_never_all_and_a_rollback_revives_none(remote):
    own = key_id(text_of(remote.key))
    assert "no key" in remote.send(revoke_keys=[own])
    remote.send({"mqtt.url": "mqtt://127.0.0.2"}, add_keys=[text_of(OTHER_KEY)], revoke_keys=[own])
    remote.farm.run_until(lambda: remote.outcome.startswith("rolled_back"), seconds=30)
    remote.restart()
    assert remote.report["keys"] == [key_id(text_of(OTHER_KEY))]
    assert "not from a key" in remote.send({EVERY: 30})
    release = Release(number=1, stations=("north-1",), model="0" * 16)
    for key, trusted in ((remote.key, False), (OTHER_KEY, True)):
        remote.farm.broker.publish(Outgoing("leafwatch/north-1/release", release.sign(key)))
        remote.farm.run(3)
        assert (remote.station.retained("update")["rejected"] is None) == trusted
    assert remote.send({EVERY: 30}, key=OTHER_KEY) == "active"


def test_an_offline_station_gets_every_change_in_turn_whoever_signed_it(remote):
    remote.station.stop()
    own = key_id(text_of(remote.key))
    for key, edits in [
        (remote.key, {"values": {EVERY: 30}}),
        (remote.key, {"values": {"trigger.latitude": 5}}),
        (remote.key, {"add_keys": [text_of(OTHER_KEY)]}),
        (OTHER_KEY, {"revoke_keys": [own], "values": {"trigger.burst": 1}}),
        (OTHER_KEY, {"revoke_keys": [own], "values": {"trigger.burst": 1}}),
    ]:
        assert remote.configure(key, **edits) is Outcome.AWAY
    remote.station.start()
    remote.farm.run(30)
    assert [one["state"] for one in remote.report["results"]] == ["active", "active", "refused", "active"]
    assert not remote.report["rejected"]
    assert (remote.settings.trigger.every_minutes, remote.settings.trigger.burst) == (30, 1)


def test_an_old_change_cannot_ride_in_with_a_new_one(remote):
    withheld = remote.change({EVERY: 1}).sign(remote.key)
    remote.send({"trigger.burst": 1})
    remote.put(join_queue([withheld, remote.change({"trigger.burst": 2}).sign(remote.key)]))
    assert (remote.settings.trigger.every_minutes, remote.settings.trigger.burst) == (45, 2)


def test_a_later_edit_of_the_file_wins_for_its_own_setting_and_for_good(remote, tmp_path):
    remote.send({EVERY: 30, "trigger.burst": 1}, add_keys=[text_of(OTHER_KEY)])
    for minutes in (20, 45):
        remote.station.tables["trigger"] = {"every_minutes": minutes}
        remote.restart()
        assert (remote.settings.trigger.every_minutes, remote.settings.trigger.burst) == (minutes, 1)
    assert len(remote.report["keys"]) == 2
    private, public = make_keys(tmp_path / "new")
    remote.station.tables["updates"] = {"trusted_keys": [public]}
    remote.restart()
    assert remote.report["keys"] == [key_id(text_of(read_private_key(private)))]


def test_an_edit_of_the_file_that_clashes_with_settings_from_afar_does_not_stop_the_station(remote):
    remote.send({"camera.lamp_pin": 22})
    remote.station.tables["trigger"] = {"button_pin": 22}
    remote.restart()
    assert remote.report["from_afar"] == []
    assert "no longer suit the file" in remote.station.retained("status")["health"]["faults"][0]["detail"]


def test_under_the_access_rules_of_0_1_0_it_needs_no_visit_and_is_configured_once_they_are_upgraded(remote):
    remote.station.stop()
    del remote.farm.broker.retained["leafwatch/north-1/settings"]
    remote.farm.broker.refuses = lambda topic: topic.endswith(("/settings", "/pulse"))
    remote.restart()
    health = remote.station.retained("status")["health"]
    assert health["problem_codes"] == ["no_model"]
    assert "upgrade-broker" in health["faults"][0]["detail"]
    assert remote.configure(values={EVERY: 30}) is Outcome.FAILED
    remote.farm.broker.refuses = lambda topic: False
    assert remote.configure(values={EVERY: 30}) is Outcome.DONE
