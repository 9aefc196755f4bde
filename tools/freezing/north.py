"""A station that reads a folder. It ends with unsent rows, and a model on probation."""

import json
import shutil
from datetime import datetime, timedelta

from tests.support.broker import wait_until
from tests.support.models import leafwatch
from tests.support.stations import StationProcess
from tools.freezing.farm import CROP, days_ago
from tools.freezing.keeping import note_what_is_shown
from tools.freezing.models import FIRST, RELEASED, jpeg_of

STATION, BLOCK = "north-1", "North slope"
SOUTH, SOUTH_BLOCK = "south-1", "South terrace"

_NOTE = "Sprayed copper, 2 kg/ha – côté nord"
_TWO_DISEASES = {"present": ["rust", "leaf spot"], "severity_by_disease": {"rust": 9.5, "leaf spot": 4.5}}
_THRESHOLDS = {"frames": 4, "leaves": 2, "percent": 15, "silent_hours": 900}


def _show(station, *conditions):
    """Returns the last one's observation."""
    for condition in conditions:
        number = len(station.journal()) + 1
        (station.incoming / f"{number}.jpg").write_bytes(jpeg_of(condition, number, 8 + 2 * number))
        last = station.wait_for_journal(number)[-1]
    return last


def watch_and_review(farm):
    """The hub starts late, so that its first receipt asks for what it missed."""
    tables = {"station": {"trust_clock": True}, "updates": {"trusted_keys": ["signing.pub"], "probation_photos": 4}}
    station = farm.station = StationProcess(farm.work / "station", STATION, farm.broker.url, "first.lwm", tables)
    station.environment = {}  # it needs no stand-ins
    shutil.copy(farm.work / f"{FIRST}.lwm", station.folder / "first.lwm")
    shutil.copy(farm.key.with_suffix(".pub"), station.folder)
    farm.stack.callback(station.start().kill)
    _show(station, "healthy", "rust")
    farm.heard.wait_for(station.topic("status"), where=lambda status: status["sent"] == 2)
    farm.start_hub()
    farm.hub.wait_for_count(2)
    relabelled, farm.confirmed = _show(station, "healthy"), _show(station, "rust")
    farm.hub.wait_for_count(4)
    block = f"/block/{farm.block(STATION)}"
    farm.submit(f"{block}/describe", name=BLOCK, crop=CROP)
    farm.submit(f"/station/{STATION}/note", text=_NOTE)
    farm.submit(f"{block}/thresholds", **_THRESHOLDS)
    farm.submit("/review", action="relabel", label="mildew", leaf=[relabelled.id])
    farm.submit("/review", action="confirm", leaf=[farm.confirmed.id])
    wait_until(lambda: "2 reviewed photos" in farm.user.get("/export").text)
    farm.facts["hub"] |= {"block": BLOCK, "crop": CROP, "note": _NOTE, "thresholds": _THRESHOLDS}


def add_history(farm):
    """A second station saw one rusty leaf on earlier days, first under another id. It was moved, and is now away."""
    (seen,) = farm.heard.wait_for(farm.station.topic("observation"), where=lambda one: one["seq"] == 4)
    for number, (station, seq) in enumerate((("south-0", 1), (SOUTH, 1), (SOUTH, 2), (SOUTH, 3))):
        taken = datetime.fromisoformat(seen["time"]) - timedelta(days=8 - 2 * number)
        names = {"station": station, "stream": station, "seq": seq, "id": f"{station}:{station}:{seq}"}
        verdict = {"severity_percent": 11.0 + number}
        verdict |= _TWO_DISEASES if number == 3 else {}
        facts = verdict | {"time": taken.isoformat(), "leaves": [one | verdict for one in seen["leaves"]]}
        farm.heard.publish(f"leafwatch/{station}/observation", json.dumps(seen | names | facts))
    farm.heard.publish(f"leafwatch/{SOUTH}/observation", "cut sho")
    farm.hub.wait_for_count(8)
    farm.submit("/station/south-0/retire", successor=SOUTH)
    farm.submit(f"/station/{SOUTH}/move", block=SOUTH_BLOCK, since=f"{days_ago(5)}T00:00")
    farm.submit(f"/block/{farm.block(SOUTH_BLOCK)}/note", text="Pruned", day=days_ago(3))
    farm.submit("/review", action="confirm", leaf=[names["id"]])  # its photo stays wanted
    farm.shows(f"/station/{SOUTH}", SOUTH_BLOCK, "south-0")


def release_and_scout(farm):
    """The hub has the station try the model, whose gauge is another. A command releases it."""
    model, block = farm.work / f"{RELEASED}.lwm", farm.block(BLOCK)
    farm.submit(f"/block/{block}/model", files={"file": (model.name, model.read_bytes())})
    farm.released = farm.value(f"SELECT model FROM blocks WHERE id = '{block}'")
    farm.submit(f"/models/{farm.released}/release", crop=CROP, action="trial", station=STATION)
    assert farm.value("SELECT state FROM jobs WHERE kind = 'release' AND ended") == "done"
    farm.order("release", model, "--to", STATION)
    report = farm.heard.wait_for(farm.station.topic("update"), where=lambda one: one["state"] == "probation")[-1]
    assert report["trial"]["gauge_shift"], report
    files = [("photos", (f"{one}.jpg", jpeg_of(one, 200))) for one in ("healthy", "leaf spot")]
    farm.facts["hub"]["visit"] = farm.submit("/scout", block=BLOCK, files=files)
    farm.shows(f"/block/{block}", model.name)


def cut_the_power(farm):
    """The broker sends the last will. The station comes back with no link, so its next photos stay unsent."""
    station = farm.station
    station.kill()
    farm.heard.wait_for(station.topic("status"), where=lambda status: not status["online"])
    wait_until(lambda: any((one["id"], one["state"]) == (STATION, "silent") for one in farm.api("stations")))
    note_what_is_shown(farm)
    farm.hub.stop()
    farm.broker.kill()
    station.start()
    _show(station, "rust", "leaf spot")
    station.stop()
    shutil.copytree(station.folder, farm.folder / "station", ignore=shutil.ignore_patterns("log"))
    leafwatch("export", "--state-dir", station.state, "-o", farm.folder / "exports/station.csv")
    journal = [json.loads(one.encode()) for one in station.journal()]
    models = {"previous": journal[0]["model"], "model": journal[-1]["model"]}
    farm.facts["station"] = {"id": STATION, "journal": journal, "unsent": 2, "probation_left": 2} | models
