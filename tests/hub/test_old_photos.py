"""A photo's own time, from a station's folder to the hub's alerts."""

import os
import time
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from leafwatch.hub.alerts import Vigil, derive_alerts
from leafwatch.hub.days import DAY
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.stations import recent_observations
from leafwatch.hub.store.tables import observations
from leafwatch.hub.survey import Survey
from leafwatch.imaging.photos import decode_photo
from leafwatch.protocol.status import StationStatus
from leafwatch.station.cameras.feed import Capture, CaptureTime
from tests.support.hubs import deliver, observation
from tests.support.models import leaf_jpeg


def outbreaks(store, batch):
    deliver(store, *batch)
    with store.read() as connection:
        return [alert.body for alert in derive_alerts(Survey(connection, time.time()), Vigil()).open]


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


def condition(store):
    with store.read() as connection:
        [found] = (survey := Survey(connection, time.time())).conditions
        listed = [one.label for one in recent_observations(connection, found.station.id, found.station.stream, 1)]
        return found.look, found.chores, listed, [alert.kind for alert in derive_alerts(survey, Vigil()).open]


def test_an_archive_that_is_read_after_today_s_photo_is_not_the_station_s_present(store):
    old = {"ago": 200 * DAY, "time_source": "exif", "trigger": "file"}
    deliver(store, observation(1, trigger="file"), observation(2, "rust", **old))
    assert condition(store) == ("healthy", (), ["healthy"], [])
    deliver(store, observation(3, None, status="unusable", reason="too dark", **old))
    assert condition(store) == ("healthy", (), ["healthy"], [])
    deliver(store, observation(4, None, status="unusable", reason="too dark", trigger="file"))
    assert condition(store) == ("blind", (), [None], [])


def test_a_live_camera_s_last_photo_is_its_present_whatever_the_clock_did_and_also_in_a_new_stream(store):
    deliver(store, observation(1, None, status="unusable", trigger="change"), observation(2, ago=600, trigger="change"))
    assert condition(store) == ("healthy", (), ["healthy"], [])
    deliver(store, observation(3, ago=-1, trigger="change"))
    deliver(store, StationStatus(station="north-1", online=True, stream="s2"), channel="status")
    assert condition(store) == ("healthy", (), ["healthy"], [])


def test_an_archive_takes_no_newer_photo_s_place_in_what_a_station_retains_even_after_a_restart(memory_farm):
    station, bgr = memory_farm.add_station().start(), decode_photo(leaf_jpeg(0))

    def show(name, days_ago):
        now = CaptureTime.now(memory_farm.clock)
        taken = now._replace(time=now.time - timedelta(days_ago), time_source="exif")
        station.feed.waiting.append(Capture(bgr, name, name, "file", taken=taken))
        memory_farm.run(4, seconds=61)
        return taken.time

    today = show("today.jpg", 0)
    show("old.jpg", 200)
    assert datetime.fromisoformat(station.retained("status")["health"]["last_usable_frame"]) == today
    station.stop()
    station.start()
    show("older.jpg", 300)
    assert station.retained("latest")["source"] == "today.jpg"
    show("from-a-camera-set-to-next-year.jpg", -365)
    show("next.jpg", 0)
    assert station.retained("latest")["source"] == "next.jpg"
