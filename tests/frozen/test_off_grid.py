"""A station that went to sleep under one release and wakes under today's, on a simulated clock."""

import csv
import io
import json
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest

from leafwatch.core.settings import read_settings
from leafwatch.gauge.series import Series
from leafwatch.hub.store.sensors import export_rows
from leafwatch.protocol.transport import Outgoing
from leafwatch.station.cameras.opening import open_feed
from leafwatch.station.configuring.configurator import Configurator
from leafwatch.station.device import PowerMonitor
from leafwatch.station.journal import read_journal
from leafwatch.station.loop import Station
from leafwatch.station.power.helper import OK
from leafwatch.station.power.last_resort import after_stop
from leafwatch.station.reframing import reframed
from leafwatch.station.settings import StationSettings
from tests.support.frozen import lost
from tests.support.memory_farm import MemoryStation

pytestmark = pytest.mark.since("0.2.0")


class OldStation(MemoryStation):
    """From the release's own settings file. Its sensors are unplugged, and nothing halts."""

    def __init__(self, farm, samples):
        super().__init__(farm, samples.facts["ridge"]["id"], {})
        self.folder, self.journal = samples.farm / "ridge", samples.facts["ridge"]["journal"]
        self.state = self.folder / "state"

    def start(self, reboot=False, clock=None):
        self.clock = self.farm.clock
        self.configurator = Configurator(read_settings(self.folder / "station.toml", StationSettings), self.folder)
        connect = self.farm.broker.connect
        self.running = Station(self.configurator, self.clock, connect, open_feed, lambda _: OK, self.farm.folder)
        self._parts.enter_context(closing(self.running))
        self._parts.enter_context(self.running.uplink.connected())
        return self

    def next_photo(self):
        self.farm.run_until(lambda: len(list(read_journal(self.state))) > len(self.journal), seconds=0)
        return list(read_journal(self.state))[-1]


@pytest.fixture
def station(samples, memory_farm):
    """Its alarm has just rung, and no time server has answered."""
    due = datetime.fromisoformat(json.loads(samples.message("ridge/status"))["sleep"]["until"])
    memory_farm.clock.jump(due.timestamp() - memory_farm.clock.timestamp(), trusted=False)
    memory_farm.stations.append(OldStation(memory_farm, samples))
    return memory_farm.stations[0]


def but_paths(report):
    return report | {"values": {key: one for key, one in report["values"].items() if "/home/farm" not in str(one)}}


def test_it_wakes_with_its_settings_its_clock_its_count_of_data_and_its_leaves(samples, station):
    last, asleep = station.journal[-1], json.loads(samples.message("ridge/status"))
    found = station.start().next_photo()
    station.farm.run(3)
    assert lost(station.journal, [json.loads(one.encode()) for one in read_journal(station.state)][:-1]) == []
    assert (found.stream, found.seq, found.scene) == (last["stream"], last["seq"] + 1, last["scene"])
    assert {one.track for one in found.leaves} == {one["track"] for one in last["leaves"]}
    assert found.clock_trusted

    assert lost(but_paths(json.loads(samples.message("ridge/settings"))), station.retained("settings")) == []
    assert lost(json.loads(samples.message("ridge/update")), station.retained("update")) == []
    status = station.retained("status")
    assert "battery" in status["health"]["problem_codes"]  # remembered, since the sensor gives nothing
    assert {one["kind"] for one in status["health"]["faults"]} == {"sensor"}
    assert status["data"]["since"] == asleep["data"]["since"]
    assert all(status["data"][key] >= asleep["data"][key] > 0 for key in ("bytes", "picture_bytes"))


def test_it_takes_the_change_that_waited(samples, station):
    then = json.loads(samples.message("ridge/settings"))
    station.farm.broker.publish(
        Outgoing(f"leafwatch/{station.name}/configure", samples.message("ridge/configure"), True)
    )
    station.start()
    station.farm.run_until(lambda: station.retained("settings")["number"] > then["number"], seconds=0)
    station.farm.run_until(lambda: station.retained("settings")["results"][0]["state"] == "active", seconds=0.5)
    now = station.retained("settings")
    assert now["values"]["camera.region"] == samples.facts["ridge"]["next_region"]
    assert (lost(then["results"], now["results"][1:]), now["rejected"]) == ([], [])


def test_its_leaves_keep_their_tracks_in_a_new_region(samples, station):
    last, config = station.journal[-1], station.folder / "station.toml"
    region = samples.facts["ridge"]["next_region"]
    config.write_text(config.read_text().replace("[camera]\n", f"[camera]\nregion = {region}\n"))
    station.start()
    # Leaves that look as they did are known again anywhere, so the photo alone would not show a lost framing.
    expected = reframed(Series.load(station.state / "tracks.npz"), (0, 0, 100, 100), region)
    now, then = (
        [one.last.box.tolist() for one in series.tracks.tracks] for series in (station.running._series, expected)
    )
    assert now == then
    lower_row = {one["track"] for one in last["leaves"] if one["box"][1] > last["photo_size"][1] / 2}
    assert {one.track for one in station.next_photo().leaves} == lower_row


def test_a_new_hub_is_sent_all_its_sensor_readings(samples, station):
    then = list(csv.DictReader(io.StringIO((samples.farm / "exports/sensors.csv").read_text("utf-8-sig"))))
    station.farm.start_hub()
    station.start()

    def readings():
        with station.farm.hub.database.read() as connection:
            return list(export_rows(connection))

    station.farm.run_until(lambda: len(readings()) > len(then), seconds=0.5)
    for old, new in zip(then, readings(), strict=False):
        assert {key: str(new[key] or "") for key in old.keys() - {"block"}} == {
            key: old[key] for key in old.keys() - {"block"}
        }


def test_it_sleeps_if_the_upgrade_keeps_it_from_starting(samples):
    requests = []
    after_stop("exit-code", samples.farm / "ridge/state", 3600, lambda request: requests.append(request) or OK)
    assert requests == [f"halt rtc {samples.facts['ridge']['failing_sleep_seconds']}"]


def test_under_voltage_is_remembered_through_an_upgrade(samples, tmp_path):
    boot = samples.facts["ridge"]["journal"][-1]["boot"]
    with closing(PowerMonitor(samples.farm / "ridge/state", boot, tmp_path)) as monitor:
        assert monitor.read() == (True, True)


def test_tracks_are_read_whole(samples, tmp_path):
    def content(path):
        with np.load(path) as arrays:
            return {name: arrays[name].tolist() for name in arrays} | {"facts": json.loads(arrays["facts"].item())}

    paths = list(samples.farm.rglob("*.npz"))  # of both stations, and of the hub's stopped re-score
    assert len(paths) == 3
    for path in paths:
        Series.load(path).save(tmp_path / "again.npz")
        assert lost(content(path), content(tmp_path / "again.npz")) == []
