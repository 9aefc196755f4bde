"""Gathering what the farm has stored, and refusing a set that lacks something."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing

from leafwatch.hub.exports import TABLES
from leafwatch.hub.store.schema import metadata
from leafwatch.protocol import topics
from tests.support.dashboard import words
from tests.support.frozen import shorten_dump
from tests.support.hubs import Postgres
from tests.support.models import leafwatch
from tools.freezing.ridge import STATION as RIDGE

_HOME = "/home/farm"  # takes the place of the scratch folder, which a station names in its report of settings


def note_what_is_shown(farm):
    """As the last thing before the hub stops."""
    facts = farm.facts["hub"]
    for path, texts in facts["pages"].items():
        page = words(farm.user.get(path).raise_for_status().text)
        assert all(text in page for text in texts), f"{path} does not show all of {texts}: {page}"
    for name in (*(f"{table}.csv" for table in TABLES), "training-set.zip"):
        (farm.folder / "exports" / name).write_bytes(farm.user.get(f"/export/{name}").raise_for_status().content)
    facts |= {name: farm.api(name) for name in ("alerts", "blocks", "stations")}
    facts["reviews"] = {one["id"]: one["label"] for one in farm.api("observations") if one["reviewed"]}
    facts |= {"time": time.time(), "session": next(iter(farm.user.cookies.values()))}


def _channels(farm, station):
    channels = {}
    for message in farm.heard.messages:
        if message.topic.startswith(topics.topic(station, "")) and message.payload:
            channels.setdefault(message.topic.rpartition("/")[2], []).append(message.payload)
    return channels


def keep_messages(farm):
    """One of each from either station: given a choice, the first about the confirmed leaf, or else the last."""
    north, ridge = _channels(farm, farm.station.name), _channels(farm, RIDGE)
    if unheard := {*topics.WRITTEN_BY_STATION, *topics.READ_BY_STATION} - north.keys() - ridge.keys():
        sys.exit(f"Nothing was sent on {', '.join(sorted(unheard))}. Bring that about in tools/freezing.")
    chosen = {channel: payloads[-1] for channel, payloads in north.items()}
    for channel in ("observation", "thumbnail", "photo", "command"):
        own = (one for one in north[channel] if json.loads(one)["seq"] == farm.confirmed.seq)
        chosen[channel] = next(one for one in own if json.loads(one).get("command", "photo") == "photo")
    chosen["will"], chosen["status"] = north["status"][-1], north["status"][-2]
    chosen["receipt"] = next(one for one in north["receipt"] if json.loads(one)["missing"])
    chosen |= {f"ridge/{channel}": payloads[-1] for channel, payloads in ridge.items()}
    for name, station in (("discovery", farm.station.name), ("ridge/discovery", RIDGE)):
        chosen[name] = farm.heard.payloads(topics.discovery_topic(station))[-1]
    chosen |= dict(farm.hub.query(f"SELECT topic, payload FROM retained WHERE topic LIKE '{topics.MODELS_ROOT}/%'"))
    for name, payload in chosen.items():
        (farm.folder / "messages" / name).parent.mkdir(parents=True, exist_ok=True)
        (farm.folder / "messages" / name).write_bytes(payload.replace(os.fsencode(farm.work), _HOME.encode()))


def keep_hub(farm):
    """Its folder, a backup and a dump."""
    state, backup = farm.hub.state, farm.folder / "hub.backup"
    if empty := [name for name in metadata.tables if not farm.hub.query(f"SELECT 1 FROM {name} LIMIT 1")]:
        sys.exit(f"The hub has no row in {', '.join(empty)}. Bring one about in tools/freezing.")
    with closing(sqlite3.connect(state / "hub.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE station_states SET settings = replace(settings, ?, ?)", (str(farm.work), _HOME))
        database.execute("VACUUM")
    leafwatch("backup", "--state-dir", state, "-o", backup)
    shutil.copytree(state, farm.folder / "hub", ignore=shutil.ignore_patterns("reserve"))  # 32 MB of padding
    # A backup is migrated as SQLite, so only a dump lets tests run the migrations on PostgreSQL.
    with closing(Postgres()) as server:
        url = server.new_database()
        leafwatch("restore", backup, "--state-dir", farm.work / "restored", "--database", url)
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    statements = (line for line in dump.splitlines(keepends=True) if not line.startswith(("\\", "--", "SET ")))
    (farm.folder / "hub.postgresql.sql").write_text(shorten_dump("".join(statements)), "utf-8")


def keep_broker_folder(farm):
    """Without Mosquitto's own settings file, which names the folder."""
    folder = farm.folder / "broker"
    leafwatch("setup-broker", folder, "--host", "127.0.0.1")
    leafwatch("add-station", farm.station.name, "--broker-dir", folder, "-o", farm.folder / "new-station")
    (folder / "leafwatch.conf").unlink()


def pack(folder, target, private):
    """One archive, since it holds several copies of each model and picture. No file may name a `private` folder."""
    with tarfile.open(target, "w:xz", preset=8) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and any(os.fsencode(one) in path.read_bytes() for one in private):
                sys.exit(f"{path.relative_to(folder)} names a folder of this computer.")
            archive.add(path, path.relative_to(folder), recursive=False, filter=_anonymous)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)
