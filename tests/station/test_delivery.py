"""A real station, a real Mosquitto and a plain subscriber."""

import base64
import json
import random
import shutil
import time

import jsonschema
import psutil
import pytest
from PIL import Image

from leafwatch.imaging.photos import decode_photo
from leafwatch.inference import load_model
from tests.support.broker import wait_until
from tests.support.models import leaf_jpeg, leafwatch
from tests.support.needs import ROOT


def schema(name):
    return json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())


def test_real_coffee_photos_reach_a_subscriber(broker, make_station, real_photos):
    subscriber, station = broker.subscribe(), make_station(broker, model="starter:coffee")
    photos = {path.name: path for path in sorted((real_photos / "coffee" / "test").rglob("*.jpg"))[::8]}
    for path in photos.values():
        shutil.copy(path, station.incoming)
    received = subscriber.wait_for(station.topic("observation"), len(photos))
    assert [one["seq"] for one in received] == list(range(1, len(photos) + 1))
    assert {one["source"] for one in received} == photos.keys() == {path.name for path in station.incoming.iterdir()}
    assert sum(one["best"] == photos[one["source"]].parent.name for one in received) > 0.85 * len(photos)
    for one in received:
        jsonschema.validate(one, schema("observation"))
    jsonschema.validate(subscriber.json(station.topic("status"))[-1], schema("status"))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_tls_a_password_the_status_and_the_will(make_broker, make_station, drawn_model, protocol):
    broker = make_broker(tls=True, users={"north-1": "s3cret word", "viewer": "v"})
    login = {"username": "north-1", "password_file": broker.password_file("north-1"), "ca_file": broker.ca_file}
    station = make_station(broker, mqtt=login | {"protocol": protocol})
    station.show()
    station.wait_for_journal(1)
    subscriber = broker.subscribe(user="viewer")
    (status, *_) = subscriber.wait_for(station.topic("status"), where=lambda status: status["sent"] == 1)
    assert (status["online"], status["model"], status["health"]["camera"]) == (True, load_model(drawn_model).id, "ok")
    assert status["health"]["last_usable_frame"]
    station.kill()
    subscriber.wait_for(station.topic("status"), where=lambda status: not status["online"])
    assert [one["online"] for one in broker.subscribe(user="viewer").wait_for(station.topic("status"))] == [False]
    assert "s3cret" not in station.log


@pytest.mark.one_pass
def test_capture_goes_on_without_a_broker_and_the_backlog_follows_in_order(make_broker, make_station):
    broker = make_broker(start=False)
    station = make_station(broker)
    for count in (5, 10):
        station.show(5)
        station.wait_for_journal(count)
        psutil.Process(station.process.pid).suspend()  # so that the subscriber is there first
        subscriber = broker.start().subscribe()
        psutil.Process(station.process.pid).resume()
        received = subscriber.wait_for(station.topic("observation"), 5)
        assert received == [json.loads(one.encode()) for one in station.journal()[-5:]]
        subscriber.wait_for(station.topic("status"), where=lambda status, count=count: status["sent"] == count)
        subscriber.close()
        broker.kill()


@pytest.mark.one_pass
def test_kill_9_at_random_moments_loses_nothing_and_repeats_nothing(broker, make_station, soak):
    subscriber, station = broker.subscribe("+/+/observation"), make_station(broker, start=False)
    moments, names, committed = random.Random(0), [], []
    for kill in range(100 if soak else 6):
        names += station.show(12)
        station.start()
        if kill % 5 != 4:
            station.wait_for_journal(len(committed) + 1)
        time.sleep(moments.uniform(0, 2 if kill % 5 == 4 else 0.25))
        station.kill()
        now = station.journal()
        assert now[: len(committed)] == committed
        committed = now
    journal = station.start().wait_for_journal(len(names))
    subscriber.wait_for(station.topic("observation"), where=lambda one: one["seq"] == len(names))
    assert [one.seq for one in journal] == list(range(1, len(names) + 1))
    assert sorted(one.source for one in journal) == names
    assert set(subscriber.payloads(station.topic("observation"))) == {one.encode() for one in journal}


@pytest.mark.one_pass
def test_a_refused_publish_is_not_counted_as_delivered(make_broker, make_station):
    rules = "user north-1\ntopic readwrite leafwatch/north-1/status\nuser viewer\ntopic read #\n"
    broker = make_broker(users={"north-1": "n", "viewer": "v"}, acl=rules)
    subscriber = broker.subscribe(user="viewer")
    station = make_station(broker, mqtt={"username": "north-1", "password_file": broker.password_file("north-1")})
    station.show(3)
    station.wait_for_journal(3)
    refused = ["the broker refuses observations: Not authorized"]  # before the first photo, it names another topic
    (status, *_) = subscriber.wait_for(station.topic("status"), where=lambda one: one["health"]["problems"] == refused)
    assert status["sent"] == 0
    (broker.folder / "acl").write_text(rules + "pattern write leafwatch/%u/#\n")
    broker.send_signal(1)
    assert [one["seq"] for one in subscriber.wait_for(station.topic("observation"), 3)] == [1, 2, 3]


@pytest.mark.one_pass
def test_with_no_hub_each_is_sent_once_across_a_clean_restart(broker, make_station):
    subscriber, station = broker.subscribe(), make_station(broker)
    station.show(3)
    subscriber.wait_for(station.topic("observation"), 3)
    assert "already running" in leafwatch("run", "--config", station.config, code=1).stderr
    station.stop()
    assert not subscriber.wait_for(station.topic("status"), where=lambda status: not status["online"])[0]["health"][
        "backlog"
    ]
    (station.incoming / "00000.jpg").write_bytes(leaf_jpeg(9, "healthy"))  # a reused name is a new photo
    station.start()
    subscriber.wait_for(station.topic("status"), where=lambda status: status["sent"] == 4)
    received = subscriber.json(station.topic("observation"))
    assert [(one["seq"], one["source"]) for one in received][2:] == [(3, "00002.jpg"), (4, "00000.jpg")]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_pictures_fit_the_broker_s_limit_and_carry_no_gps(make_broker, make_station, protocol):
    broker = make_broker(extra="max_packet_size 60000")
    subscriber, station = broker.subscribe(), make_station(broker, mqtt={"protocol": protocol})
    exif = Image.Exif()
    exif[0x8825] = {1: "S", 2: (20.0, 18.0, 0.0)}
    Image.fromarray(decode_photo(leaf_jpeg(0))[..., ::-1]).resize((1600, 1200)).save(
        station.incoming / "a.jpg", exif=exif
    )
    (thumbnail,) = subscriber.wait_for(station.topic("thumbnail"))
    subscriber.publish(
        station.topic("command"), json.dumps({"command": "photo", "stream": thumbnail["stream"], "seq": 1})
    )
    (full,) = subscriber.wait_for(station.topic("photo"))
    for jpeg in (base64.b64decode(message[kind]) for message in (thumbnail, full) for kind in ("photo", "overlay")):
        assert b"Exif" not in jpeg
        assert decode_photo(jpeg).shape[1] > 250
    station.show()
    subscriber.wait_for(station.topic("observation"), where=lambda one: one["seq"] == 2)


@pytest.mark.one_pass
def test_home_assistant_gets_a_device_and_only_the_latest_state(broker, make_station):
    import jinja2

    station = make_station(broker)
    station.show(3)
    subscriber = broker.subscribe()
    subscriber.wait_for(station.topic("latest"), where=lambda one: one["seq"] == 3)
    subscriber = broker.subscribe()
    (device,) = subscriber.wait_for("homeassistant/device/leafwatch/north-1/config")
    parts = device["components"]
    assert {part["platform"] for part in parts.values()} == {"sensor", "binary_sensor", "image", "button"}

    def state(part):
        message = subscriber.wait_for(part.get("state_topic") or part["topic"])[0]
        return jinja2.Template(part["value_template"], undefined=jinja2.StrictUndefined).render(value_json=message)

    states = {name: state(part) for name, part in parts.items() if "state_topic" in part}
    assert (states["diagnosis"], states["problem"], state(device["availability"][0])) == ("rust", "OFF", "online")
    assert 10 < float(states["severity"]) < 20
    assert wait_until(lambda: subscriber.payloads(parts["photo"]["image_topic"]))[0].startswith(b"\xff\xd8")
    subscriber.publish("homeassistant/status", "online")
    subscriber.wait_for("homeassistant/device/#", 2)
