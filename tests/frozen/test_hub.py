import base64
import csv
import html
import io
import json
import re
import zipfile

import pytest

from tests.support.broker import wait_until
from tests.support.hubs import HubProcess


@pytest.fixture
def old_hub(samples, database, origin, broker, phone, tmp_path):
    hub = HubProcess(tmp_path / "hub", broker.url, ("--database", database) if database else ())
    samples.send_alerts_to(phone)
    samples.install_hub(hub.state, database, origin)
    yield hub
    hub.kill()


def page(user, path, **query):
    return html.unescape(user.get(path, params=query).raise_for_status().text)


def training_set(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        rows = csv.DictReader(io.StringIO(archive.read("labels.csv").decode("utf-8-sig")))
        return sorted((row["label"], archive.read(row["path"])) for row in rows)


def check_pictures(samples, user):
    thumbnail, photo = (json.loads(samples.message(name)) for name in ("thumbnail", "photo"))
    for kind, encoded in (("thumbnail", thumbnail["photo"]), ("full", photo["photo"])):
        path = "/photo/{station}/{stream}/{seq}/".format(**photo) + kind
        wait_until(lambda path=path: user.get(path).is_success)
        assert user.get(path).content == base64.b64decode(encoded)


def test_a_hub_keeps_all_that_it_was_sent_and_told(samples, old_hub, broker):
    facts, station = samples.facts["hub"], samples.facts["station"]
    heard = broker.subscribe()
    user = old_hub.start().user()

    for name in ("observations.csv", "progress.csv", "audpc.csv"):
        samples.check_export(name, user.get(f"/export/{name}").content)
    observations = user.get("/api/observations").json()["observations"]
    assert {one["id"]: one["label"] for one in observations if one["reviewed"]} == facts["reviews"]
    reviewed = training_set(user.get("/export/training-set.zip").content)
    assert reviewed == training_set((samples.farm / "exports/training-set.zip").read_bytes())
    check_pictures(samples, user)
    notes = user.get("/api/notes").json()["notes"]
    assert [row["text"] for row in notes if row["station"] == station["id"]] == [facts["note"]]

    (described,) = (one for one in user.get("/api/stations").json()["stations"] if one["id"] == station["id"])
    assert (described["block"], described["crop"]) == (facts["block"], facts["crop"])
    assert facts["note"] in page(user, f"/station/{station['id']}")
    block = page(user, "/block", name=facts["block"])
    assert facts["note"] in block
    assert {name: float(re.search(rf'name="{name}" value="(.*?)"', block)[1]) for name in facts["thresholds"]} == facts[
        "thresholds"
    ]
    scouted = [one["source"] for one in observations if facts["visit"] == f"/scout/{one['stream']}"]
    assert len(scouted) == 2
    assert all(name in page(user, facts["visit"]) for name in scouted)

    # Those of a block with no station end by themselves, as the samples grow old.
    kept, own = ("id", "disease", "opened", "acknowledged"), ("outbreak", facts["block"])
    then, now = (
        {tuple(alert[key] for key in kept) for alert in alerts if (alert["kind"], alert["subject"]) == own}
        for alerts in (facts["alerts"], user.get("/api/alerts").json()["alerts"])
    )
    assert {acknowledged for *_, acknowledged in then} == {True, False}
    assert then <= now

    # The model that was uploaded for the block still judges a scout's photo.
    files = [("photos", ("later.jpg", (samples.folder / "photos/rust.jpg").read_bytes()))]
    user.submit("/scout", block=facts["block"], files=files).raise_for_status()
    (later,) = (one for one in user.get("/api/observations").json()["observations"] if one["source"] == "later.jpg")
    assert (later["model"], later["label"]) == (station["model"], "rust")

    # The broker is new, so the hub puts the release back.
    retained = samples.chunks() | {f"leafwatch/{station['id']}/release": samples.message("release")}
    wait_until(lambda: all(map(heard.payloads, retained)))
    assert {topic: heard.payloads(topic)[0] for topic in retained} == retained


def test_a_new_hub_understands_an_old_station(samples, broker, make_hub):
    station, sender = samples.facts["station"], broker.subscribe("unused")
    user = make_hub(broker).user()

    def send(name, channel=None):
        sender.publish(f"leafwatch/{station['id']}/{channel or name}", samples.message(name))

    def shown(**fields):
        return any(fields.items() <= one.items() for one in user.get("/api/stations").json()["stations"])

    for name in ("status", "update", "observation", "thumbnail"):
        send(name)
    sent = json.loads(samples.message("observation"))
    (stored,) = wait_until(lambda: user.get("/api/observations").json()["observations"])
    kept = ("id", "scene", "source", "status", "label", "confidence", "severity_percent", "lesion_count", "model")
    assert [stored[key] for key in kept] == [sent[key] for key in kept]
    assert shown(id=station["id"], crop="drawn", model=station["model"])
    assert "probation" in page(user, f"/station/{station['id']}")

    user.submit("/review", action="confirm", leaf=[sent["id"]]).raise_for_status()
    send("photo")
    check_pictures(samples, user)
    assert not shown(state="silent")
    send("will", "status")
    wait_until(lambda: shown(state="silent"))
