"""A 0.1.0 database with the traces of that version's faults. `tests/frozen` has one that 0.1.0 itself wrote."""

from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData

from leafwatch.hub.days import DAY, day_of
from leafwatch.hub.store.database import MIGRATIONS, Database
from tests.support.dashboard import START, Dashboard
from tests.support.hubs import leaf


def photo(station, seq, days_ago, block, label, stream="s1", **fields):
    time = START - days_ago * DAY
    return {
        "station": station,
        "stream": stream,
        "seq": seq,
        "block": block,
        "time": time,
        "day": day_of(time),
        "clock": "trusted",
        "reported_time": time,
        "boot": "b",
        "uptime": seq,
        "source": "",
        "trigger": "change",
        "camera": {},
        "status": "ok",
        "label": label,
        "diseased": label != "healthy",
        "severity_percent": 5,
        "scene": (scene := fields.pop("scene", str(seq))),
        "leaf": f"{station}:{stream}:{scene}",
    } | fields


def alert(name, block, disease):
    facts = {"kind": "outbreak", "title": "", "body": "", "opened": START - DAY, "told": START - DAY}
    return facts | {"id": name, "subject": block, "disease": disease, "acknowledged": START - DAY}


OLD = {
    "stations": [
        {"id": name, "block": block, "crop": crop, "heard": START, "retired": False}
        for name, block, crop in [("a", "East", "Coffee"), ("b", "east", "Cocoa"), ("c", "Tea", "tea")]
    ],
    "observations": [
        photo("a", 1, 5, "West", "healthy"),
        photo("a", 2, 3, "East", "leaf_spot", scene="kept"),
        photo("a", 1, 2, "East", "leaf_spot", "restored", scene="kept"),
        photo("b", 1, 2, "east", "Leaf spot"),
        photo("b", 2, 2, "east", "healthy"),
        photo("b", 3, 1, "east", None, status="unusable", diseased=None, leaf=None),
        photo("c", 1, 1, "Hedge", "blight"),
    ],
    "reviews": [
        {"station": "b", "stream": "s1", "seq": 2, "leaf": "b:s1:2", "label": None, "diseased": None, "time": START},
    ],
    "classes": [
        {"name": name, "diseased": name != "healthy"} for name in ("healthy", "leaf_spot", "Leaf spot", "blight")
    ],
    "blocks": [{"name": "a", "thresholds": {"frames": 2, "leaves": 2, "percent": 7, "silent_hours": 9}}],
    "notes": [{"id": "n", "station": "a", "time": START - 4 * DAY, "text": "Sprayed"}],
    "alerts": [
        alert("before naming", "a", "leaf_spot"),
        alert("1", "East", "leaf_spot"),
        alert("2", "east", "Leaf spot"),
    ],
}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_moves_spellings_crops_and_doubled_alerts_are_carried_over(kind, request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
    with closing(Database(tmp_path, url)) as database:
        with database.write() as connection:
            config, schema = Config(attributes={"connection": connection}), MetaData()
            config.set_main_option("script_location", str(MIGRATIONS))
            command.upgrade(config, "0001")
            schema.reflect(connection)
            for table, row in ((table, row) for table, rows in OLD.items() for row in rows):
                connection.execute(schema.tables[table].insert(), row)
        with Dashboard(database.open()) as dashboard:
            dashboard.check()
            blocks = {one["block"]: (one["crop"], one["leaves"], one["diseases"]) for one in dashboard.api("blocks")}
            assert blocks == {
                "East": ("Coffee", 2, {"leaf_spot": 2}),
                "West": ("Coffee", 1, {}),
                "Hedge": ("tea", 1, {"blight": 1}),
                "Tea": ("tea", 0, {}),
            }
            assert dashboard.table("notes", "block", "text") == [("West", "Sprayed"), ("East", "Crop: Cocoa")]
            outbreaks = [(one["title"], one["acknowledged"]) for one in dashboard.api("alerts") if one["disease"]]
            assert outbreaks == [("leaf_spot in East", True)]

            dashboard.show(leaf(1), station="a", stream="late", ago=4 * DAY)
            assert ("late", "West") in dashboard.table("observations", "stream", "block")
            dashboard.save(f"{dashboard.block('a')}/merge", into="East", sure="yes")
            assert 'name="percent" value="7"' in dashboard.get(dashboard.block("East")).text
            for path in ("/", "/station/a", "/leaf?id=a:kept", "/photo/a/s1/2", "/review?show=reviewed", "/classes"):
                assert dashboard.get(path).is_success, path
