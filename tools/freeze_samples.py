"""Writes tests/frozen/VERSION: one of everything that a release stores, made by that release's own code.

Usage, from the top of the clone: python -m tools.freeze_samples COMMIT

It needs Mosquitto, PostgreSQL and the `dev` extra. The script unpacks the commit and starts again with that tree first
on its path, so `leafwatch` and `tests.support` below are the commit's.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from leafwatch import __version__
from leafwatch.inference import Model
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.training.methods import METHODS
from tests.support.broker import Broker, wait_until
from tests.support.hubs import HubProcess, Postgres
from tests.support.models import leafwatch
from tests.support.stations import StationProcess

ROOT = Path(__file__).resolve().parents[1]
CONDITIONS = ("healthy", "rust", "leaf spot")
SIZE = (400, 300)
SEVERITY = 14
TRAINING_LEAVES = range(8)
SPARE_LEAVES = range(100, 112)
TAUGHT = "default"  # the method that is trained with masks
FIRST, RELEASED = "pomelo-gabor", "apple-wavelet"  # the station's models, which are small
STATION, BLOCK = "north-1", "North slope"
NOTE = "Sprayed copper, 2 kg/ha – côté nord"
CHUNK = re.compile(r"leafwatch-models/[0-9a-f]{64}/\d+")
THRESHOLDS = {"frames": 4, "leaves": 2, "percent": 15, "silent_hours": 900}


def draw(path, condition, number, severity=None):
    leaf = draw_leaf(1000 * CONDITIONS.index(condition) + number, condition, severity, SIZE)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), leaf.bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])
    return leaf


def kinds_of(part):
    own = {part.kind} if "kind" in vars(part) else set()
    return own.union(*map(kinds_of, part.__subclasses__()))


def freeze_models(work, samples):
    """A model of each method, and of each condition the photo that all of them are surest about."""
    masks = ["path,mask"]
    for condition in CONDITIONS:
        for number in TRAINING_LEAVES:
            photo, mask = f"set/{condition}/{number}.jpg", f"{condition}-{number}.png"
            leaf = draw(work / photo, condition, number, 8 + 2 * number)
            cv2.imwrite(str(work / mask), leaf.lesion_mask * np.uint8(255))
            masks.append(f"{photo},{mask}")
        for number in SPARE_LEAVES:
            draw(work / f"spare/{condition}/{number}.jpg", condition, number, SEVERITY)
    (work / "masks.csv").write_text("\n".join(masks))

    (samples / "models").mkdir()
    found = {}
    for method in METHODS:
        model, options = work / f"{method}.lwm", ("--masks", work / "masks.csv") if method == TAUGHT else ()
        leafwatch("train", work / "set", "-o", model, "--method", method, "--crop", "drawn", *options)
        shutil.copy(model, samples / "models")
        lines = leafwatch("diagnose", "--model", model, "--json", work / "spare").stdout.splitlines()
        found[method] = {Path(one.pop("path")): one for one in map(json.loads, lines)}

    (samples / "photos").mkdir()
    photos = {}
    for condition in CONDITIONS:
        path = max(
            sorted((work / "spare" / condition).iterdir()),
            key=lambda path: min(one[path]["scores"][path.parent.name] for one in found.values()),
        )
        diagnoses = {method: found[method][path] for method in METHODS}
        assert all(one["best"] == condition for one in diagnoses.values()), f"no photo of {condition} is clear-cut"
        name = f"{condition.replace(' ', '-')}.jpg"
        shutil.copy(path, samples / "photos" / name)
        photos[name] = {"drawn": condition, "severity": SEVERITY * (condition != "healthy"), "diagnoses": diagnoses}
    return {"kinds": sorted(kinds_of(Model.__base__)), "methods": list(METHODS), "photos": photos}


class Farm:
    """A broker, a station and a hub, driven through commands, MQTT and the dashboard. What is kept goes in `folder`."""

    def __init__(self, work, stack):
        self.work, self.folder = work, work / "farm"
        self.broker = stack.enter_context(closing(Broker(work / "broker").start()))
        self.heard = self.broker.subscribe()
        leafwatch("keygen", self.folder / "keys")
        tables = {"station": {"trust_clock": True}, "updates": {"trusted_keys": ["signing.pub"], "probation_photos": 4}}
        self.station = StationProcess(work / "station", STATION, self.broker.url, "first.lwm", tables)
        self.station.environment = {}  # its own PYTHONPATH would hide the commit's
        shutil.copy(work / f"{FIRST}.lwm", work / "station/first.lwm")
        shutil.copy(self.folder / "keys/signing.pub", work / "station")
        self.hub = HubProcess(work / "hub", self.broker.url, ())
        stack.callback(self.station.kill)
        stack.callback(self.hub.kill)
        self.shown = 0

    def show(self, *conditions):
        """Returns the last one's observation."""
        for condition in conditions:
            self.shown += 1
            draw(self.station.incoming / f"{self.shown}.jpg", condition, self.shown, 8 + 2 * self.shown)
            last = self.station.wait_for_journal(self.shown)[-1]
        return last

    def submit(self, path, **fields):
        return self.user.submit(path, **fields).raise_for_status()

    @property
    def block(self):
        """The address of the station's block."""
        return re.search(r'href="(/block/\w+)"', self.user.get(f"/station/{STATION}").text)[1]

    def open_alerts(self):
        return self.user.get("/api/alerts").json()["alerts"]

    def watch_and_review(self):
        """The hub starts late, so that its first receipt asks for what it missed."""
        self.station.start()
        self.show("healthy", "rust")
        self.heard.wait_for(self.station.topic("status"), where=lambda status: status["sent"] == 2)
        self.user = self.hub.start().user()
        self.hub.wait_for_count(2)
        self.corrected, self.confirmed = self.show("healthy"), self.show("rust")
        self.hub.wait_for_count(4)
        self.submit(f"{self.block}/describe", name=BLOCK, crop="Catuaí")
        self.submit(f"/station/{STATION}/note", text=NOTE)
        self.submit(f"{self.block}/thresholds", **THRESHOLDS)
        self.submit("/review", action="relabel", label="mildew", leaf=[self.corrected.id])
        self.submit("/review", action="confirm", leaf=[self.confirmed.id])
        wait_until(lambda: "2 reviewed photos" in self.user.get("/export").text)

    def add_history(self):
        """A second station, which saw one rusty leaf on three earlier days, so that there is a curve."""
        (seen,) = self.heard.wait_for(self.station.topic("observation"), where=lambda one: one["seq"] == 4)
        for seq in (1, 2, 3):
            time = datetime.fromisoformat(seen["time"]) - timedelta(days=8 - 2 * seq)
            names = {"station": "south-1", "seq": seq, "id": f"south-1:{seen['stream']}:{seq}"}
            facts = {"time": time.isoformat(), "severity_percent": 11.0 + seq}
            self.heard.publish("leafwatch/south-1/observation", json.dumps(seen | names | facts))
        self.hub.wait_for_count(7)

    def release_and_scout(self, photos):
        model = self.work / f"{RELEASED}.lwm"
        leafwatch(
            "release", model, "--to", STATION, "--key", self.folder / "keys/signing.key", "--mqtt", self.broker.url
        )
        self.submit(f"{self.block}/model", files={"file": (model.name, model.read_bytes())})
        files = [("photos", (path.name, path.read_bytes())) for path in sorted(photos.iterdir())[:2]]
        self.visit = self.submit("/scout", block=BLOCK, files=files).url.path
        wait_until(lambda: len(self.open_alerts()) >= 2)
        self.submit("/alerts/acknowledge", alert=self.open_alerts()[0]["id"])
        self.hub.wait_for_count(len(self.retained_release()), "retained")

    def retained_release(self):
        """The topics of the release and of its model's chunks."""
        chunks = {one.topic for one in self.heard.messages if CHUNK.fullmatch(one.topic)}
        return [self.station.topic("release"), *sorted(chunks)]

    def cut_the_power(self):
        """The broker sends the last will. The station comes back with no link, so its next photos stay unsent."""
        self.station.kill()
        self.heard.wait_for(self.station.topic("status"), where=lambda status: not status["online"])
        wait_until(lambda: self.user.get("/api/stations").json()["stations"][0]["state"] == "silent")
        self.alerts = self.open_alerts()
        self.hub.stop()
        self.broker.kill()
        self.station.start()
        self.show("rust", "leaf spot")
        self.station.stop()

    def keep_messages(self):
        """One of each: where there is a choice, that about the confirmed leaf, or else the last."""
        channels = {}
        for message in self.heard.messages:
            if message.topic.startswith(self.station.topic("")):
                channels.setdefault(message.topic.rpartition("/")[2], []).append(message.payload)
        chosen = {channel: payloads[-1] for channel, payloads in channels.items()}
        for channel in ("observation", "thumbnail", "photo", "command"):
            chosen[channel] = [one for one in channels[channel] if json.loads(one)["seq"] == self.confirmed.seq][-1]
        chosen["will"], chosen["status"] = channels["status"][-1], channels["status"][-2]
        chosen["receipt"] = next(one for one in channels["receipt"] if json.loads(one)["missing"])
        chosen["discovery"] = self.heard.payloads("homeassistant/#")[-1]
        chosen |= {topic: self.heard.payloads(topic)[0] for topic in self.retained_release()[1:]}
        for name, payload in chosen.items():
            (self.folder / "messages" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "messages" / name).write_bytes(payload)

    def keep_folders(self):
        exports, backup = self.folder / "exports", self.folder / "hub.backup"
        shutil.copytree(self.station.folder, self.folder / "station", ignore=shutil.ignore_patterns("log"))
        shutil.copytree(self.hub.state, self.folder / "hub")
        leafwatch("backup", "--state-dir", self.hub.state, "-o", backup)
        leafwatch("export", "--state-dir", self.station.state, "-o", exports / "station.csv")
        for name in ("observations.csv", "progress.csv", "audpc.csv", "training-set.zip"):
            leafwatch("export", "--state-dir", self.hub.state, "--what", Path(name).stem, "-o", exports / name)
        # A backup is migrated as SQLite, so only a dump lets tests run the migrations on PostgreSQL.
        with closing(Postgres()) as server:
            url = server.new_database()
            leafwatch("restore", backup, "--state-dir", self.work / "restored", "--database", url)
            dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
        statements = (line for line in dump.splitlines(keepends=True) if not line.startswith(("\\", "--", "SET ")))
        (self.folder / "hub.postgresql.sql").write_text("".join(statements))

    def facts(self):
        journal = [json.loads(one.encode()) for one in self.station.journal()]
        station = {"id": STATION, "journal": journal, "unsent": 2, "probation_left": 2}
        hub = {"block": BLOCK, "crop": "Catuaí", "note": NOTE, "thresholds": THRESHOLDS, "visit": self.visit}
        hub |= {"reviews": {self.corrected.id: "mildew", self.confirmed.id: "rust"}, "alerts": self.alerts}
        return {"station": station | {"previous": journal[0]["model"], "model": journal[-1]["model"]}, "hub": hub}


def freeze_farm(work, samples):
    with ExitStack() as stack:
        farm = Farm(work, stack)
        farm.watch_and_review()
        farm.add_history()
        farm.release_and_scout(samples / "photos")
        farm.cut_the_power()
    farm.keep_messages()
    farm.keep_folders()
    # One archive, since it holds several copies of each model and picture.
    with tarfile.open(samples / "farm.tar.xz", "w:xz", preset=7) as archive:
        for path in sorted(farm.folder.rglob("*")):
            assert path.is_dir() or os.fsencode(work) not in path.read_bytes(), f"{path} names this computer's folders"
            archive.add(path, path.relative_to(farm.folder), recursive=False, filter=anonymous)
    return farm.facts()


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def freeze(commit, work):
    target, samples = ROOT / "tests/frozen" / __version__, work / "samples"
    if target.exists():
        sys.exit(f"{target} exists, and a release's samples never change")
    samples.mkdir()
    facts = {"commit": commit} | freeze_models(work, samples) | freeze_farm(work, samples)
    (samples / "facts.json").write_text(json.dumps(facts, indent=1, ensure_ascii=False) + "\n")
    shutil.copytree(samples, target)
    print(f"Wrote {target}")


def start_again_in(commit):
    commit = subprocess.check_output(["git", "rev-parse", f"{commit}^{{commit}}"], cwd=ROOT, text=True).strip()
    with tempfile.TemporaryDirectory() as tree, tempfile.TemporaryDirectory() as work:
        subprocess.run(
            ["tar", "-xC", tree], input=subprocess.check_output(["git", "archive", commit], cwd=ROOT), check=True
        )
        environment = os.environ | {"PYTHONPATH": f"{tree}/edge{os.pathsep}{tree}"}
        return subprocess.run([sys.executable, __file__, commit, work], env=environment).returncode


if __name__ == "__main__":
    match sys.argv[1:]:
        case [commit]:
            sys.exit(start_again_in(commit))
        case [commit, work]:
            freeze(commit, Path(work))
        case _:
            sys.exit(__doc__)
