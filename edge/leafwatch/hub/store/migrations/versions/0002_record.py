"""Blocks and classes get ids, stations get placements, photos get readings, and streams get checksums.

Only facts are moved. `sightings` is left empty, for `Database` to fill.
"""

import json
import secrets
from collections import Counter, defaultdict
from itertools import chain, groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

from leafwatch.core.names import class_key
from leafwatch.hub.days import day_of
from leafwatch.hub.text import name_key
from leafwatch.protocol.inventory import digest

revision = "0002"
down_revision = "0001"

_TYPES: dict[str, Any] = {
    "t": sa.Text,
    "i": sa.Integer,
    "n": sa.BigInteger,
    "d": sa.Double,
    "b": sa.Boolean,
    "j": sa.JSON,
}
_SUMMED = ("station", "diseases", "gauge", "severity", "followed", "shares")

Rows = list[dict[str, Any]]


def upgrade() -> None:
    _add_checksums()
    old = {name: _read(name) for name in ("blocks", "classes", "notes", "reviews", "stations", "alerts", "visits")}
    for name in ("blocks", "classes", "notes", "reviews", "sightings"):
        op.drop_table(name)
    _change_schema()
    moves = _moves(old["stations"])
    blocks = _write_blocks(old, moves)
    _write_placements(moves, blocks)
    _write_notes(old, moves, blocks)
    _write_readings()
    _write_reviews(old["reviews"])
    _write_classes_and_alerts(old, blocks)
    for table, column in (("observations", "leaf"), ("stations", "crop"), ("notices", "due"), ("notices", "tries")):
        _run(f"ALTER TABLE {table} DROP COLUMN {column}")


def _run(sql: str, values: Any = None) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(sql), values)


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _read(name: str) -> Rows:
    return [dict(row) for row in op.get_bind().execute(_table(name).select()).mappings()]


def _write(name: str, rows: Rows) -> None:
    op.bulk_insert(_table(name), rows)


def _columns(words: str) -> list[sa.Column[Any]]:
    """Each word is `name:type`, then `*` for a part of the key or `?` if it may be null."""
    pairs = (word.split(":") for word in words.split())
    return [
        sa.Column(name, _TYPES[kind[0]], primary_key="*" in kind, nullable="?" in kind, autoincrement=False)
        for name, kind in pairs
    ]


def _add_checksums() -> None:
    op.add_column("streams", sa.Column("checksum", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("streams", sa.Column("renamed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("streams", sa.Column("recounts", sa.Integer, nullable=False, server_default="0"))
    op.add_column("streams", sa.Column("recount_due", sa.Double, nullable=False, server_default="0"))
    checksums = defaultdict[tuple[str, str], int](int)
    rows = sa.text("SELECT station, stream, seq, boot, uptime FROM observations").execution_options(yield_per=10_000)
    for station, stream, seq, boot, uptime in chain.from_iterable(op.get_bind().execute(rows).partitions(10_000)):
        checksums[station, stream] ^= digest(seq, boot, uptime)
    update = "UPDATE streams SET checksum = :checksum WHERE station = :station AND stream = :stream"
    for (station, stream), checksum in checksums.items():
        _run(update, {"checksum": checksum, "station": station, "stream": stream})


def _change_schema() -> None:
    tables = {
        "blocks": "id:t* name:t key:t named:b crop:t closed:d? thresholds:j? model:t? revision:t?",
        "placements": "id:t* station:t since:d block:t",
        "classes": "id:t* crop:t name:t diseased:b",
        "spellings": "crop:t* key:t* name:t class_id:t",
        "notes": "id:t* block:t station:t? time:d text:t",
        "reviews": "number:n* step:t station:t stream:t seq:n place:i symptomatic:b? names:t time:d",
        "readings": """station:t* stream:t* seq:n* place:i* among:i track:t box:t? found:b symptomatic:b? present:t
            label:t? best:t? severity:d? parts:t? reason:t? gauge:t? leaf:t block:t time:d day:i""",
        "sightings": """leaf:t* block:t* day:i* time:d station:t stream:t seq:n place:i among:i photos:i sick_photos:i
            healthy_photos:i named_photos:i run:i course:i until:i name_votes:t named:t said_diseases:t diseases:t
            found:b counts:b reviewed:b vouched:b was_healthy:b followed:b said:b? symptomatic:b? measured:d?
            severity:d? baseline:d? gauge:t? queue:i? said_shares:t shares:t""",
    }
    for name, words in tables.items():
        op.create_table(name, *_columns(words))
    added = {
        "observations": "symptomatic:b? present:t? gauge:t? size:t?",
        "stations": "successor:t?",
        "visits": "repeats:j?",
        "alerts": "ending:t? met:i? judged:i? stations:t?",
        "targets": "name:t?",
        "models": "released:d?",
    }
    for name, words in added.items():
        for column in _columns(words):
            op.add_column(name, column)
    op.add_column("stations", sa.Column("recorded", sa.Double, nullable=False, server_default="0"))
    _run("UPDATE stations SET recorded = COALESCE((SELECT max(time) FROM observations WHERE station = id), heard)")
    op.drop_index("observations_by_leaf")
    op.create_index("blocks_by_key", "blocks", ["key"], unique=True)
    op.create_index("placements_by_station", "placements", ["station", "since"])
    op.create_index("notes_by_station", "notes", ["station"])
    op.create_index("notes_by_block", "notes", ["block"])
    op.create_index("reviews_by_reading", "reviews", ["station", "stream", "seq", "place"])
    op.create_index("readings_by_leaf", "readings", ["leaf", "day"])
    op.create_index("sightings_by_day", "sightings", ["day", "until", "counts", "symptomatic", "block", *_SUMMED])
    op.create_index("sightings_by_block", "sightings", ["block", "day", "until", "counts", "symptomatic", *_SUMMED])
    op.create_index("sightings_by_station", "sightings", ["station", "day"])
    queued, columns = sa.text("queue IS NOT NULL"), ["queue", "time", "block", "diseases"]
    op.create_index("sightings_by_queue", "sightings", columns, sqlite_where=queued, postgresql_where=queued)


def _moves(stations: Rows) -> dict[str, list[tuple[float, str]]]:
    """Since when each station stood in which block, as its photos tell."""
    moves = {}
    for station in stations:
        query = "SELECT time, block FROM observations WHERE station = :id ORDER BY time, seq"
        stays = [tuple(row) for row in _run(query, {"id": station["id"]}).all()]
        stays.append((stays[-1][0] + 1 if stays else 0, station["block"]))
        found = [next(run) for _, run in groupby(stays, key=lambda stay: name_key(stay[1]))]
        moves[station["id"]] = list((dict([(0, found[0][1]), *found[1:]])).items())
    return moves


def _write_blocks(old: dict[str, Rows], moves: dict[str, list[tuple[float, str]]]) -> dict[str, dict[str, Any]]:
    """Returns each block by every name that it had. Names that differ only in case become one block."""
    names = [row["block"] for row in old["stations"] + old["visits"]] + [row["name"] for row in old["blocks"]]
    names += _run("SELECT DISTINCT block FROM observations ORDER BY block").scalars()
    names += [row["subject"] for row in old["alerts"] if row["kind"] == "outbreak"]
    shared = {name for station, stays in moves.items() for _, name in stays if name != station}
    by_key: dict[str, dict[str, Any]] = {}
    for name in names:
        row = {
            "id": secrets.token_hex(6),
            "name": name,
            "key": name_key(name),
            "named": name in shared or name not in moves,
        }
        by_key.setdefault(row["key"], row | {"crop": "", "closed": None, "thresholds": None, "model": None})
    blocks = {name: by_key[name_key(name)] for name in names}
    for row in old["blocks"]:
        block = blocks[row["name"]]
        block |= {setting: block[setting] or row[setting] for setting in ("thresholds", "model")}
    crops: dict[str, str] = {}
    for column in ("crop", "model_crop"):  # what was typed comes first
        said = Counter((blocks[name]["key"], row[column]) for row in old["stations"] for _, name in moves[row["id"]])
        for (key, crop), _ in said.most_common():
            by_key[key]["crop"] = by_key[key]["crop"] or (crops.setdefault(name_key(crop), crop) if crop else "")
    _write("blocks", list(by_key.values()))
    _run("CREATE TEMPORARY TABLE block_ids (name TEXT PRIMARY KEY, id TEXT)")
    for name, block in blocks.items():
        _run("INSERT INTO block_ids VALUES (:name, :id)", {"name": name, "id": block["id"]})
    for table in ("observations", "stations", "visits"):
        _run(f"UPDATE {table} SET block = (SELECT id FROM block_ids WHERE name = {table}.block)")
    _run("DROP TABLE block_ids")
    return blocks


def _write_placements(moves: dict[str, list[tuple[float, str]]], blocks: dict[str, dict[str, Any]]) -> None:
    rows = [
        {"id": secrets.token_hex(6), "station": station, "since": since, "block": blocks[name]["id"]}
        for station, stays in moves.items()
        for since, name in stays
    ]
    _write("placements", rows)


def _write_notes(
    old: dict[str, Rows], moves: dict[str, list[tuple[float, str]]], blocks: dict[str, dict[str, Any]]
) -> None:
    """A station's crop that its block does not share is kept as a note."""
    notes = old["notes"] + [
        {"id": secrets.token_hex(6), "station": row["id"], "time": row["heard"], "text": f"Crop: {row['crop']}"}
        for row in old["stations"]
        if row["crop"] and name_key(row["crop"]) != name_key(blocks[row["block"]]["crop"])
    ]
    for note in notes:
        note["block"] = blocks[[name for since, name in moves[note["station"]] if since <= note["time"]][-1]]["id"]
    _write("notes", notes)


def _write_readings() -> None:
    _run(
        """INSERT INTO readings (station, stream, seq, place, among, track, found, symptomatic, present, label, best,
            severity, reason, leaf, block, time, day)
        SELECT station, stream, seq, 0, 1, scene, COALESCE(reason, '') NOT LIKE :no_leaf, diseased, '[]', label, best,
            severity_percent, reason, station || ':' || scene, block, time, day
        FROM observations WHERE leaf IS NOT NULL""",
        {"no_leaf": "it does not look like one leaf%"},
    )
    for label in _run("SELECT DISTINCT label FROM readings WHERE symptomatic").scalars().all():
        values = {"present": json.dumps([label]), "label": label}
        _run("UPDATE readings SET present = :present WHERE symptomatic AND label = :label", values)


def _write_reviews(reviews: Rows) -> None:
    rows = [
        {name: row[name] for name in ("station", "stream", "seq", "time")}
        | {"number": number, "step": repr(row["time"]), "place": 0, "symptomatic": row["diseased"]}
        | {"names": json.dumps([row["label"]] if row["label"] else [])}
        for number, row in enumerate(sorted(reviews, key=lambda row: row["time"]), 1)
    ]
    _write("reviews", rows)


def _write_classes_and_alerts(old: dict[str, Rows], blocks: dict[str, dict[str, Any]]) -> None:
    """A crop gets the classes of its stations' models and of its outbreaks. The rest come with its leaves."""
    classes: dict[tuple[str, str], dict[str, Any]] = {}

    def class_id(crop: str, name: str, diseased: bool) -> str:
        row = {"id": secrets.token_hex(6), "crop": crop, "name": name, "diseased": diseased}
        return classes.setdefault((crop, class_key(name)), row)["id"]

    for station in old["stations"]:
        for name in (station["status"] or {}).get("classes", []):
            class_id(blocks[station["block"]]["crop"], name, name != station["status"].get("healthy"))
    if len(crops := {block["crop"] for block in blocks.values()}) == 1:
        for row in old["classes"]:
            class_id(min(crops), row["name"], row["diseased"])
    for alert in old["alerts"]:
        if alert["kind"] == "outbreak":
            block = blocks[alert["subject"]]
            values = {"id": alert["id"], "block": block["id"], "met": day_of(alert["told"])}
            values["disease"] = class_id(block["crop"], alert["disease"], True)
            _run("UPDATE alerts SET subject = :block, disease = :disease, met = :met WHERE id = :id", values)
    _write("classes", list(classes.values()))
    spelt = [
        {"crop": crop, "key": key, "name": row["name"], "class_id": row["id"]} for (crop, key), row in classes.items()
    ]
    _write("spellings", spelt)
