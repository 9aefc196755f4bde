"""Stations and hubs are not upgraded on one day, so today's run here against 0.1.0 itself, from the git history."""

import shutil
import subprocess

import pytest

from tests.support.broker import wait_until
from tests.support.needs import ROOT, missing

FIRST_RELEASE = "2550cba"


@pytest.fixture(scope="module")
def as_released(tmp_path_factory):
    """The environment in which a process runs 0.1.0."""
    folder = tmp_path_factory.mktemp("v010")
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "edge"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing(f"git cannot show commit {FIRST_RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder / "edge")}


def rename(station, name):
    station.config.write_text(station.config.read_text().replace(f'"{station.name}"', f'"{name}"'))
    station.name = name


def assert_stored_once(hub, subscriber, station, count):
    def confirmed(status):
        return status["health"] and status["health"]["unconfirmed"] == 0

    hub.wait_for_count(count)
    subscriber.messages.clear()
    wait_until(lambda: any(map(confirmed, subscriber.json(station.topic("status")))))
    assert hub.query("SELECT count(*), count(DISTINCT source) FROM observations") == [(count, count)]


def test_an_old_station_is_renamed_and_then_upgraded_beside_a_new_hub(broker, make_station, make_hub, as_released):
    subscriber, hub = broker.subscribe("+/+/status"), make_hub(broker)
    station = make_station(broker, model=None, start=False, station={"heartbeat_seconds": 1})
    station.environment = as_released
    station.start().show(2)
    assert_stored_once(hub, subscriber, station, 2)
    station.stop()
    rename(station, "north-2")
    station.start().show(1)
    assert_stored_once(hub, subscriber, station, 3)
    assert "earlier_streams" not in subscriber.json(station.topic("status"))[-1]
    station.stop()
    station.environment = {}
    station.start().show(1)
    assert_stored_once(hub, subscriber, station, 4)
    assert subscriber.json(station.topic("status"))[-1]["earlier_streams"][0]["held"] == [[1, 3]]
    assert "older than what the hub holds" not in station.log


def test_a_new_station_is_restored_and_renamed_beside_an_old_hub_that_is_then_upgraded(
    broker, make_station, make_hub, as_released, tmp_path
):
    subscriber, hub = broker.subscribe("+/+/status"), make_hub(broker, environment=as_released)
    station = make_station(broker, model=None, start=False, station={"heartbeat_seconds": 1})
    station.fill_journal(3)
    shutil.copytree(station.state, tmp_path / "card")
    station.start().show(2)
    assert_stored_once(hub, subscriber, station, 5)
    assert hub.query("SELECT * FROM alembic_version") == [("0001",)]
    station.stop()
    for photo in station.incoming.iterdir():
        photo.unlink()
    shutil.rmtree(station.state)
    shutil.copytree(tmp_path / "card", station.state)
    station.start().show(1)
    hub.wait_for_count(6)
    station.stop()
    rename(station, "north-2")
    station.start().show(1)
    hub.wait_for_count(7)
    hub.stop()
    hub.environment = {}
    assert_stored_once(hub.start(), subscriber, station, 7)
    assert station.log.count("older than what the hub holds") == 1  # the migrated hub's checksums are the journal's
