"""A photo's own time, from a station's folder to the hub's alerts."""

import os
import time
from datetime import UTC, datetime

from sqlalchemy import select

from leafwatch.hub import alerts
from leafwatch.hub.days import DAY
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.tables import observations
from tests.support.hubs import deliver, observation
from tests.support.models import leaf_jpeg


def outbreaks(store, batch):
    deliver(store, *batch)
    with store.write() as connection:
        alerts.update_alerts(connection, time.time())
        return [alert.body for alert in alerts.open_alerts(connection) if alert.kind == "outbreak"]


def test_old_photos_raise_no_outbreak_even_when_moved_and_new_ones_do(broker, make_station, tmp_path):
    station = make_station(broker, start=False)
    for name in station.show(4):
        os.utime(station.incoming / name, (time.time() - 200 * DAY,) * 2)
    store = Database(tmp_path / "hub", None).open()
    old = station.start().wait_for_journal(4)
    assert [one.label for one in old] == ["rust"] * 4
    assert outbreaks(store, old) == []
    (station.incoming / "done").mkdir()
    for one in old:
        (station.incoming / one.source).rename(station.incoming / "done" / one.source)
    for seed in range(4, 7):
        (station.incoming / f"new-{seed}.jpg").write_bytes(leaf_jpeg(seed))
    new = station.wait_for_journal(7)[4:]
    assert [one.source for one in new] == ["new-4.jpg", "new-5.jpg", "new-6.jpg"]
    assert outbreaks(store, new)[0].startswith("Seen on 3 of 3 leaves")
    store.close()


def test_a_file_s_time_neither_sets_a_boot_s_clock_nor_is_repaired_by_it(store):
    now = float(int(time.time()))
    deliver(
        store,
        observation(1, at=now - 200 * DAY, time_source="exif", uptime=100.0),
        observation(2, at=now - 100 * DAY, time_source="file", clock_trusted=False, uptime=200.0),
        observation(3, time=datetime(2026, 1, 1, tzinfo=UTC), clock_trusted=False, uptime=300.0),
    )
    deliver(store, observation(4, at=now, uptime=400.0))
    with store.read() as connection:
        rows = connection.execute(select(observations.c.time, observations.c.clock).order_by(observations.c.seq))
        assert [(now - at, clock) for at, clock in rows] == [
            (200 * DAY, "trusted"),
            (100 * DAY, "file"),
            (100, "repaired"),
            (0, "trusted"),
        ]
