"""Every observation arrives once, through a real Mosquitto with its default limits."""

import csv
import shutil

from tests.support.broker import wait_until
from tests.support.models import leafwatch

COUNT = 5000


def assert_each_once(hub, count):
    hub.wait_for_count(count)
    assert hub.query("SELECT count(*), count(DISTINCT seq), max(seq) FROM observations") == [(count,) * 3]


def test_5000_observations_while_the_hub_is_off_and_then_to_a_new_empty_hub(broker, make_station, make_hub, tmp_path):
    hub = make_hub(broker)
    hub.user()
    hub.stop()
    subscriber, station = broker.subscribe("+/+/status"), make_station(broker, start=False)
    station.fill_journal(COUNT)
    station.start()
    subscriber.wait_for(station.topic("status"), where=lambda status: status["sent"] == COUNT)
    assert "being dropped" in broker.log.read_text()
    assert_each_once(hub.start(), COUNT)
    subscriber.wait_for(station.topic("status"), where=lambda status: status["health"]["unconfirmed"] == 0)
    hub.stop()

    hub = make_hub(broker)
    assert_each_once(hub, COUNT)
    for folder in (hub.state, station.state):
        leafwatch("export", "--state-dir", folder, "-o", tmp_path / "all.csv")
        with (tmp_path / "all.csv").open(newline="") as file:
            found = [(row["station"], row["seq"], row["source"], row["label"]) for row in csv.DictReader(file)]
        assert found == [("north-1", str(seq), f"{seq}.jpg", "healthy") for seq in range(1, COUNT + 1)]


def test_the_broker_killed_and_the_hub_killed(broker, make_station, make_hub):
    hub, station = make_hub(broker), make_station(broker, start=False)
    hub.user()
    station.fill_journal(COUNT)
    station.start()
    hub.wait_for_count(300)
    broker.restart()
    stored = hub.query("SELECT count(*) FROM observations")[0][0]
    hub.wait_for_count(min(stored + 300, COUNT))
    hub.kill()
    station.show(3)
    assert_each_once(hub.start(), COUNT + 3)


def test_a_reflashed_station(broker, make_station, make_hub):
    hub = make_hub(broker)
    for count, condition in ((2, "rust"), (4, "healthy")):
        station = make_station(broker)
        station.show(2, condition)
        hub.wait_for_count(count)
        station.kill()
    assert sorted(hub.query("SELECT label, seq FROM observations")) == [
        ("healthy", 1),
        ("healthy", 2),
        ("rust", 1),
        ("rust", 2),
    ]


def test_a_station_restored_from_an_older_copy_of_its_card(broker, make_station, make_hub, tmp_path):
    hub, station = make_hub(broker), make_station(broker)
    station.show(1, "healthy")
    hub.wait_for_count(1)
    station.stop()
    shutil.copytree(station.state, tmp_path / "copy")
    for lost in station.start().show(2, "healthy"):
        hub.wait_for_count(3)
        (station.incoming / lost).unlink()
    station.stop()
    shutil.rmtree(station.state)
    shutil.copytree(tmp_path / "copy", station.state)

    station.start().show(2, "rust")
    wait_until(lambda: "a new stream begun" in station.log)
    station.show(1, "rust")
    hub.wait_for_count(6)
    assert hub.query("SELECT label FROM observations ORDER BY source") == [("healthy",)] * 3 + [("rust",)] * 3
    assert len({one.stream for one in station.journal()}) == 2

    (moved,) = hub.query("SELECT station || ':' || stream || ':' || seq FROM observations WHERE source = '00003.jpg'")
    user = hub.user()
    user.submit("/review", action="confirm", leaf=moved).raise_for_status()
    wait_until(lambda: "1 reviewed photo" in user.get("/export").text)


def test_capture_now_and_a_station_with_no_model(broker, make_station, make_hub):
    user = make_hub(broker).user()
    camera, trigger = {"source": "simulated", "path": None}, {"on_change": False, "every_minutes": 0}
    make_station(broker, model=None, camera=camera, trigger=trigger)
    wait_until(lambda: "No photo yet" in user.get("/").text)
    asked = user.submit("/station/north-1/capture").raise_for_status().url
    wait_until(lambda: "Waiting for it" not in user.get(asked).text)
    assert "No photo came" not in user.get(asked).text
    wait_until(lambda: "/thumbnail" in user.get("/review").text)
    (found,) = user.get("/api/observations").json()["observations"]
    assert (found["status"], found["reason"], found["trigger"]) == ("unknown", "no model yet", "command")
    page = "/photo/{station}/{stream}/{seq}".format(**found)
    wait_until(lambda: f"{page}/full-overlay" in user.get(page).text)
    assert user.get(f"{page}/full").content.startswith(b"\xff\xd8")
