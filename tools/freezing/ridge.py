"""A station off the grid, with a camera over a tray. It is aimed and set up from afar, and ends asleep."""

import json
import shutil
from contextlib import closing
from threading import Event, Thread

from leafwatch.core.clock import HostClock
from leafwatch.core.settings import read_settings
from leafwatch.protocol.client import connector
from leafwatch.station.cameras.opening import open_feed
from leafwatch.station.configuring.configurator import Configurator
from leafwatch.station.device import PowerMonitor
from leafwatch.station.journal import read_journal
from leafwatch.station.loop import Station
from leafwatch.station.power.helper import OK
from leafwatch.station.settings import StationSettings
from leafwatch.station.supervisor import Supervisor
from tests.support.broker import wait_until
from tests.support.stations import toml
from tools.freezing.farm import CROP, days_ago
from tools.freezing.models import FIRST

STATION, BLOCK = "ridge-1", "Ridge"

_NEXT_REGION = [0, 50, 100, 100]  # the lower row of the tray
_KERNEL_FILES = {
    "class/hwmon/hwmon0": {"name": "sht4x", "temp1_input": 21_500, "humidity1_input": 83_250},
    "class/hwmon/hwmon1": {"name": "ina219", "in1_input": 11_900},
    "bus/iio/devices/iio:device0": {"name": "ads1015", "in_voltage0_input": 1500},
    "devices/platform/soc/soc:firmware": {"get_throttled": "50000"},
}
_SENSORS = {"temperature": "sht4x", "humidity": "sht4x", "battery": "ina219/in1"}
_SENSORS |= {"leaf_wetness": "ads1015", "leaf_dry_volts": 0.5, "leaf_wet_volts": 3}


class Ridge:
    """It runs in this process, so that files can stand in for the sensors, and a function for the root unit."""

    def __init__(self, farm, stack):
        self._farm, self._folder, self._root = farm, farm.folder / "ridge", farm.work / "ridge-root"
        self._clock, self._halted = HostClock(), Event()
        self._write_files()
        configurator = Configurator(read_settings(self._folder / "station.toml", StationSettings), self._folder)
        self._supervisor = Supervisor(configurator, self._build, self._clock)
        self._thread = Thread(target=self._supervisor.run, daemon=True)
        self._thread.start()
        stack.callback(self._supervisor.stop)

    def _write_files(self):
        farm, tray = self._farm, {"leaves": 4, "conditions": ["healthy", "rust", "leaf spot"], "seconds_per_leaf": 1e6}
        tables = {
            "station": {"id": STATION, "state_dir": "state", "model": "first.lwm"},
            "camera": {"source": "simulated"},
            "camera.simulation": tray,
            "mqtt": {"url": farm.broker.url},
            "trigger": {"on_change": False, "hours": "always", "burst": 1, "every_minutes": 120},
            "evidence": {"quota_mb": 0.5},
            "updates": {"trusted_keys": ["signing.pub", "revoked.pub"]},
            "sensors": _SENSORS,
            "data": {"monthly_mb": 500, "renewal_day": min(days_ago(10).day, 28)},  # it wakes within the month
        }
        self._folder.mkdir()
        (self._folder / "station.toml").write_text(toml(tables))
        shutil.copy(farm.work / f"{FIRST}.lwm", self._folder / "first.lwm")
        shutil.copy(farm.key.with_suffix(".pub"), self._folder)
        shutil.copy(farm.make_key("revoked-keys").with_suffix(".pub"), self._folder / "revoked.pub")
        for name, files in _KERNEL_FILES.items():
            (folder := self._root / "sys" / name).mkdir(parents=True)
            for file, content in files.items():
                (folder / file).write_text(f"{content}\n")

    def _build(self, configurator):
        connect = connector(configurator.settings.mqtt)
        return Station(configurator, self._clock, connect, open_feed, self._switch, self._root)

    def _switch(self, request):
        if request.startswith("halt"):
            self._halted.set()
        return OK

    def _configure(self, *options, code=0):
        self._farm.order("configure", *options, "--to", STATION, code=code)

    def set_up(self):
        farm = self._farm
        farm.value(f"SELECT online FROM stations WHERE id = '{STATION}' AND online")
        farm.heard.wait_for(f"leafwatch/{STATION}/observation")
        farm.submit(f"/block/{farm.block(STATION)}/describe", name=BLOCK, crop=CROP)
        wait_until(lambda: farm.user.submit(f"/station/{STATION}/aim/frame").json().get("frame"), pause=0.3)
        farm.order("release", self._folder / "first.lwm", "--to", STATION)  # so that the hub has it from the broker
        added = farm.make_key("added-keys").with_suffix(".pub")
        self._configure("--add-key", added, "--revoke-key", self._folder / "revoked.pub")
        self._configure("--set", "trigger.latitude=-20.3", code=1)  # refused, as it has no longitude
        self._configure("--set", "power.alarm=rtc", "power.low_volts=12.4", "trigger.every_minutes=45")

    def leave_asleep(self):
        """A photo is asked for and a change sent, which both have to wait."""
        farm, state = self._farm, self._folder / "state"
        wait_until(self._halted.is_set)
        self._supervisor.stop()
        self._thread.join()
        with closing(PowerMonitor(state, self._clock.boot, self._root)):  # a station's own reads this computer
            pass

        farm.value(f"SELECT asleep_until FROM station_states WHERE station = '{STATION}' AND asleep_until")
        farm.submit(f"/station/{STATION}/capture")
        self._configure("--set", f"camera.region={_NEXT_REGION}")
        farm.shows(f"/station/{STATION}", "21.5", "11.9")
        farm.shows(f"/station/{STATION}/settings", "trigger.latitude", "camera.region")
        self.facts = {
            "id": STATION,
            "journal": [json.loads(one.encode()) for one in read_journal(state)],
            "next_region": _NEXT_REGION,
            "failing_sleep_seconds": 4 * 45 * 60,
        }
