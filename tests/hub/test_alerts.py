import json
import random
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import select

from leafwatch.hub import alerts, notifying
from leafwatch.hub.days import DAY, HOUR
from leafwatch.hub.store import reviews, stations
from leafwatch.hub.store.database import Database, ObservationKey
from leafwatch.hub.store.settings import set_block
from leafwatch.hub.store.tables import alerts as table
from leafwatch.protocol.status import Health, StationStatus
from tests.support.hubs import deliver, observation

START = datetime(2026, 3, 2, 6).timestamp()


class Phone(HTTPServer):
    """Where Apprise's json:// messages arrive."""

    def __init__(self):
        self.messages, self.working, phone = [], True, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                phone.messages += [message] * phone.working
                self.send_response(200 if phone.working else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


@pytest.fixture
def phone(store, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Phone() as server:
        with store.write() as connection:
            notifying.add_target(connection, f"json://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def check(store, now, listening=False):
    with store.write() as connection:
        alerts.update_alerts(connection, now, listening=listening)
    notifying.send_due_notices(store, now)
    with store.read() as connection:
        return sorted(alert.title for alert in alerts.open_alerts(connection))


def a_day(store, day, label, severity=None, scene="a", frames=12):
    at = START + day * DAY
    deliver(
        store,
        *(observation(12 * day + n + 1, label, severity=severity, scene=scene, at=at + n * 600) for n in range(frames)),
        now=at + DAY / 2,
    )
    return check(store, at + DAY / 2)


def test_one_alert_for_an_outbreak_another_when_it_is_clearly_worse_and_one_after_it_has_ended(store, phone):
    assert a_day(store, 0, "rust", 3, frames=2) == []
    for day, severity in enumerate([3, 4, 5, 7, 9, 10], 1):
        a_day(store, day, "rust", severity)
    assert [one["title"] for one in phone.messages] == [
        "Leafwatch: rust in north-1",
        "Leafwatch: Worse: rust in north-1",
    ]
    assert "1 of 1 leaf" in phone.messages[0]["message"]
    assert check(store, START + 30 * DAY)  # a block that nobody has seen has not recovered
    assert a_day(store, 31, "healthy", scene="b") == []
    assert a_day(store, 32, "rust", 2, scene="c") == ["rust in north-1"]
    assert len(phone.messages) == 3


def test_a_correction_ends_an_alert_and_thresholds_are_by_block(store):
    with store.write() as connection:
        set_block(connection, "north-1", thresholds=alerts.Thresholds(frames=20).model_dump())
    assert a_day(store, 0, "rust", 3) == []
    assert a_day(store, 1, "rust", 3) == ["rust in north-1"]
    with store.write() as connection:
        reviews.review(connection, [ObservationKey("north-1", "s1", 24)], "relabel", "healthy", START + 2 * DAY)
    assert check(store, START + 2 * DAY) == []


def test_a_drained_backlog_causes_no_storm(store, phone):
    now = START + 30 * DAY
    for day in range(30):
        frames = (
            observation(12 * day + n + 1, "rust", severity=1 + day, scene=str(day // 7), at=START + day * DAY)
            for n in range(12)
        )
        deliver(store, *frames, now=now)
        check(store, now + day)
    assert len(phone.messages) == 1


def test_a_failed_notification_is_retried_unless_it_was_acknowledged(store, phone):
    phone.working = False
    deliver(
        store,
        *(observation(n + 1, label, at=START) for n, label in enumerate(["rust", "blight", "scab"] * 3)),
        now=START,
    )
    assert len(check(store, START)) == 3
    with store.write() as connection:
        alerts.acknowledge(connection, connection.scalar(select(table.c.id).where(table.c.disease == "scab")), START)
    phone.working = True
    for later in (1, 60, 120):
        check(store, START + later)
        assert [one["title"] for one in phone.messages] == ["Leafwatch: 2 alerts"] * (later > 1)


def test_a_silent_a_blinded_and_a_filling_station(store):
    def status(name, at, **health):
        said = StationStatus(
            station=name,
            online=True,
            stream="s1",
            time=datetime.fromtimestamp(at, UTC),
            health=Health(**{"camera": "ok"} | health),
        )
        deliver(store, said, channel="status", now=at)

    status("quiet", START)
    deliver(store, observation(1, station="fogged", at=START), now=START)
    for hours, expected in (
        (2, []),
        (26, ["broken cannot see", "fogged cannot see", "full's disk is filling", "quiet is silent"]),
    ):
        now = START + hours * HOUR
        deliver(store, observation(hours, None, station="fogged", status="unusable", reason="fog", at=now), now=now)
        status("broken", now, camera="fault", camera_detail="unplugged")
        status("full", now, disk_free_bytes=10**9 if hours == 2 else 10**6)
        assert check(store, now, listening=False) == []
        assert check(store, now, listening=True) == expected
    status("quiet", now)
    assert "quiet is silent" not in check(store, now, listening=True)


@pytest.mark.parametrize("blocks", [20, 2])
def test_a_healthy_season_has_at_most_one_false_alert_a_week_and_growing_lesions_alert_within_two_days(
    tmp_path, blocks
):
    store, chance, weeks = Database(tmp_path).open(), random.Random(blocks), 16
    names = [f"s{number}" for number in range(20)]
    with store.write() as connection:
        stations.register_stations(connection, dict.fromkeys(names), time.time())
        for number, name in enumerate(names):
            stations.describe_station(connection, name, f"block {number % blocks}", "", retired=False, moved=False)
    for day in range(7 * weeks + 2):
        if day % 7 == 0:
            always_wrong = {name: chance.uniform(1, 8) for name in names if chance.random() < 0.03}
        frames = []
        for name in names:
            for n in range(12):
                label = "rust" if name in always_wrong or chance.random() < 0.02 else "healthy"
                severity = always_wrong.get(name, 3) * chance.uniform(0.9, 1.1)
                if day >= 7 * weeks and name == "s0":
                    label, severity = "blight", 2 + 1.5 * (day - 7 * weeks + n / 24)
                at = START + day * DAY + n * HOUR
                frames.append(
                    observation(12 * day + n + 1, label, severity=severity, station=name, scene=str(day // 7), at=at)
                )
        deliver(store, *frames, now=at)
        current = check(store, at)
    assert "blight in block 0" in current
    with store.read() as connection:
        assert len(connection.execute(select(table).where(table.c.disease == "rust")).all()) <= weeks
