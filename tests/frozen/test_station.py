import json
import re
import shutil

import pytest

from tests.support.frozen import lost
from tests.support.models import leafwatch
from tests.support.stations import Process


class OldStation(Process):
    """Its settings and state are the release's, but for the broker's address."""

    def __init__(self, samples, broker):
        folder = samples.farm / "station"
        super().__init__(folder, "run", "--config", folder / "station.toml")
        settings = (folder / "station.toml").read_text()
        (folder / "station.toml").write_text(re.sub(r'mqtt://[^"]+', broker.url, settings))
        self.facts, self._photos = samples.facts["station"], samples.folder / "photos"
        self.heard = broker.subscribe()

    def topic(self, channel):
        return f"leafwatch/{self.facts['id']}/{channel}"

    def wait_for(self, channel, **fields):
        return self.heard.wait_for(self.topic(channel), where=lambda one: fields.items() <= one.items())[-1]

    def diagnose(self, name):
        shutil.copy(self._photos / name, self.folder / "incoming")
        return self.wait_for("observation", source=name)


@pytest.fixture
def station(samples, broker):
    old = OldStation(samples, broker)
    yield old
    old.kill()


def test_the_journal_exports_whole(samples, tmp_path):
    leafwatch("export", "--state-dir", samples.farm / "station/state", "-o", tmp_path / "station.csv")
    samples.check_export("station.csv", (tmp_path / "station.csv").read_bytes())


def test_an_upgraded_station_sends_its_backlog_and_obeys_an_old_hub(samples, station):
    journal, heard = station.facts["journal"], station.heard
    unsent = journal[-station.facts["unsent"] :]
    faults = json.loads((station.folder / "state/faults.json").read_text())["faults"]
    station.start()
    status = station.wait_for("status", sent=len(journal), stream=journal[0]["stream"])
    assert heard.wait_for(station.topic("observation"), len(unsent)) == unsent
    assert {(one["kind"], one["time"]) for one in status["health"]["faults"]} >= {
        (one["kind"], one["time"]) for one in faults
    }

    ((first, last),) = json.loads(samples.message("receipt"))["missing"]
    asked_for = journal[first - 1 : last]
    heard.publish(station.topic("receipt"), samples.message("receipt"))
    assert heard.wait_for(station.topic("observation"), len(unsent + asked_for)) == unsent + asked_for

    heard.publish(station.topic("command"), samples.message("command"))
    assert json.loads(samples.message("photo")).items() <= station.wait_for("photo").items()

    # Home Assistant files a sensor's history under its unique id.
    announced = heard.wait_for("homeassistant/device/#")[-1]
    then, now = (
        {part["unique_id"] for part in one["components"].values()}
        for one in (json.loads(samples.message("discovery")), announced)
    )
    assert then <= now


def test_probation_goes_on_and_the_old_key_rolls_the_model_back(samples, station, broker):
    facts, last = station.facts, station.facts["journal"][-1]
    station.start()
    report = json.loads(samples.message("update"))
    now = station.wait_for(
        "update", **{key: report[key] for key in ("state", "release", "number", "model", "previous")}
    )
    assert lost(report["trial"], now["trial"]) == []

    # The numbers go on, so none of the photos that still lie in its folder was taken again.
    for number, name in enumerate(("rust.jpg", "healthy.jpg")[: facts["probation_left"]], 1):
        assert station.heard.json(station.topic("update"))[-1]["state"] == "probation"
        found = station.diagnose(name)
        assert (found["stream"], found["seq"]) == (last["stream"], last["seq"] + number)
        assert (found["model"], found["label"]) == (facts["model"], samples.facts["photos"][name]["drawn"])
    station.wait_for("update", state="active", model=facts["model"])

    leafwatch("rollback", "--to", facts["id"], "--key", samples.farm / "keys/signing.key", "--mqtt", broker.url)
    assert station.diagnose("leaf-spot.jpg")["model"] == facts["previous"]


def test_a_new_station_takes_the_release_that_its_broker_kept(samples, station):
    shutil.rmtree(station.folder / "state")
    for topic, payload in (samples.chunks() | {station.topic("release"): samples.message("release")}).items():
        station.heard.publish(topic, payload, retain=True)
    station.start()
    station.wait_for("update", model=station.facts["model"], previous=station.facts["previous"], reason=None)
    found = station.diagnose("rust.jpg")
    assert (found["model"], found["label"]) == (station.facts["model"], "rust")
