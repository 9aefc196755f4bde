"""Stations as real processes."""

import json
import os
import subprocess
import sys

import pytest

from leafwatch.station.journal import JournalError, read_journal
from tests.support.broker import wait_until
from tests.support.models import leaf_jpeg
from tests.support.needs import ROOT

_MAIN = "from leafwatch.cli.app import main; main()"


def toml(tables):
    lines = []
    for table, keys in tables.items():
        lines += [
            f"[{table}]",
            *(f"{key} = {json.dumps(value, default=str)}" for key, value in keys.items() if value is not None),
        ]
    return "\n".join(lines) + "\n"


class Process:
    """A `leafwatch` command that runs until it is stopped."""

    def __init__(self, folder, *arguments):
        self.folder, self._arguments = folder, [str(argument) for argument in arguments]
        self.process = None
        self.environment = {}

    def start(self, before=""):
        """`before` is Python that runs first, in the same process, to plant a fault."""
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-u", "-c", f"{before}\n{_MAIN}", *self._arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self.environment)
        return self

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def alive(self):
        return self.process.poll() is None

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log


class StationProcess(Process):
    def __init__(self, folder, name, url, model, tables):
        self.config, self.name = folder / "station.toml", name
        super().__init__(folder, "run", "--config", self.config)
        self.incoming, self.state = folder / "incoming", folder / "state"
        self.incoming.mkdir(parents=True)
        base = {
            "station": {"id": name, "state_dir": "state", "model": model},
            "camera": {"source": "folder", "path": "incoming"},
            "mqtt": {"url": url},
        }
        self.config.write_text(toml({table: base.get(table, {}) | tables.get(table, {}) for table in base | tables}))
        paths = os.pathsep.join(str(ROOT / folder) for folder in ("tests/stand_ins", "edge"))
        self.environment = {"PYTHONPATH": paths, "CAMERA_FAULT_FILE": str(folder / "fault")}
        self._photos = 0

    def topic(self, channel):
        return f"leafwatch/{self.name}/{channel}"

    def show(self, count=1, condition="rust", different=4):
        """Puts photos into its folder, and returns their names."""
        names = [f"{self._photos + number:05}.jpg" for number in range(count)]
        for number, name in enumerate(names, self._photos):
            (self.incoming / name).write_bytes(leaf_jpeg(number % different, condition))
        self._photos += count
        return names

    def journal(self):
        try:
            return list(read_journal(self.state))
        except JournalError:
            return []

    def wait_for_journal(self, count, timeout=120):
        def enough():
            assert self.alive, self.log
            return rows if len(rows := self.journal()) >= count else None

        return wait_until(enough, timeout, lambda: self.log[-2000:], pause=0.1)

    def fill_journal(self, count):
        """As if it had worked for weeks with no link."""
        from leafwatch.station.journal import Journal
        from tests.support.hubs import observation

        self.state.mkdir(exist_ok=True)
        journal = Journal(self.state, self.name, pytest.fail)
        stream, first = journal.next_key()
        journal._connection.execute("PRAGMA synchronous = OFF")
        for seq in range(first, first + count):
            journal.append(
                observation(seq, station=self.name, stream=stream, scene=str(seq // 12), ago=count - seq), None
            )
        journal.close()


@pytest.fixture
def make_station(tmp_path, drawn_model):
    """Further arguments are tables of the settings file."""
    made = []

    def make(broker, name="north-1", model=drawn_model, start=True, **tables):
        made.append(StationProcess(tmp_path / f"station-{len(made)}", name, broker.url, model, tables))
        return made[-1].start() if start else made[-1]

    yield make
    for station in made:
        station.kill()
