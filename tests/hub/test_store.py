"""The same tests on SQLite and on PostgreSQL."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select, text

from leafwatch.hub import exports
from leafwatch.hub.days import DAY, iso_time
from leafwatch.hub.errors import HubError
from leafwatch.hub.inbox import commit
from leafwatch.hub.store import photos, reviews, stations, tables
from leafwatch.hub.store.backup import back_up, restore
from leafwatch.hub.store.blocks import Block
from leafwatch.hub.store.database import MIGRATIONS, Database, known_revisions
from leafwatch.hub.store.fleet_tables import station_states
from leafwatch.hub.store.memo import Memo
from leafwatch.hub.store.schema import metadata
from leafwatch.hub.store.settings import hub_id
from leafwatch.hub.store.sql import ObservationKey, ReadingKey, among
from leafwatch.hub.survey import Survey
from leafwatch.protocol.observation import Observation, Pictures
from leafwatch.protocol.status import Health, StationStatus
from leafwatch.protocol.transport import Received
from tests.support.hubs import deliver, leaf, observation, open_store, photo_of

NOW = time.time()


def rows(store, table="observations"):
    with store.read() as connection:
        return list(exports.TABLES[table].rows(connection))


def week(store):
    with store.read() as connection:
        (tally,) = Survey(connection, time.time()).week.values()
    return tally


def chores(store):
    with store.read() as connection:
        return Survey(connection, time.time()).conditions[0].chores


def review(store, seq, answer):
    with store.write() as connection:
        reviews.review(connection, {ReadingKey(ObservationKey("north-1", "s1", seq)): answer}, time.time())


def test_the_migrations_make_the_schema(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_schema_is_refused(store):
    with store.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(HubError, match="newer Leafwatch"):
        store.open()


def test_each_observation_is_stored_once_and_a_reflashed_station_overwrites_nothing(store):
    assert deliver(store, *map(observation, (1, 2, 2, 5))).held["north-1", "s1"].spans == ((1, 2), (5, 5))
    held = deliver(store, observation(2, "rust"), observation(4), observation(3)).held
    assert held["north-1", "s1"].spans == ((1, 5),)
    deliver(store, observation(1, "rust", stream="s2"))
    assert [(row["stream"], row["seq"], row["label"]) for row in rows(store)] == [
        *(("s1", seq, "healthy") for seq in range(1, 6)),
        ("s2", 1, "rust"),
    ]


def test_a_doubtful_time_is_repaired_once_its_boot_s_clock_is_trusted(store):
    stale = {"clock_trusted": False, "at": NOW - 400 * DAY}
    deliver(store, observation(1, "rust", uptime=100, **stale), observation(2, boot="b0", **stale))
    assert [row["clock"] for row in rows(store)] == ["doubtful"] * 2
    deliver(store, observation(3, uptime=100 + 2 * DAY, at=NOW))
    deliver(store, observation(4, uptime=100 + DAY, **stale))
    times = [(row["time"], row["clock"]) for row in rows(store)]
    assert times == [
        (iso_time(NOW - 2 * DAY), "repaired"),
        (iso_time(NOW - 400 * DAY), "doubtful"),
        (iso_time(NOW), "trusted"),
        (iso_time(NOW - DAY), "repaired"),
    ]
    assert (week(store).seen, week(store).sick()) == (3, 1)


def test_a_station_that_never_gets_the_time_is_dated_by_its_status(store):
    deliver(store, observation(1, uptime=400, at=86_400, clock_trusted=False))
    status = StationStatus(
        station="north-1", online=True, boot="b1", uptime=1000, time=datetime(1970, 1, 2, tzinfo=UTC)
    )
    deliver(store, status, channel="status", now=NOW)
    assert [(row["time"], row["clock"]) for row in rows(store)] == [(iso_time(NOW - 600), "estimated")]


def test_a_hub_whose_clock_was_behind_for_one_status_dates_that_boot_rightly_at_the_next(store):
    def status(uptime, now, **options):
        facts = {"boot": "b1", "uptime": uptime, "time": datetime(1970, 1, 2, tzinfo=UTC)}
        deliver(store, StationStatus(station="north-1", online=True, **facts), channel="status", now=now, **options)
        return [row["time"] for row in rows(store)]

    status(1000, NOW - 10 * DAY)
    deliver(store, observation(1, "rust", uptime=1030, at=86_400, clock_trusted=False))
    assert status(1060, NOW) == [iso_time(NOW - 30)]
    assert week(store).sick() == 1
    assert status(1120, NOW + DAY, prompt=False) == [iso_time(NOW - 30)]  # this one waited at the broker


def test_bad_messages_are_counted_and_dropped(store):
    good = observation(1).encode()
    bad = [b"", b"{", b"\xff", good + b" " * Observation.max_bytes, observation(2, station="south-1").encode()]
    bad += [
        observation(3, source="a\0b").encode(),
        observation(4, "x" * 500).encode(),
        photo_of(5, [leaf(1), leaf(2, "rust", "x" * 500)]).encode(),
        good.replace(b'"seq":1', b'"seq":0'),
    ]
    messages = [Received("leafwatch/north-1/observation", payload, False) for payload in [*bad, good]]
    with store.write() as connection:
        commit(connection, [*messages, Received("leafwatch/a b/observation", good, False)], NOW)
        assert {row.station: row.messages for row in stations.list_drops(connection)} == {
            "north-1": 9,
            "(no station)": 1,
        }
    assert [row["seq"] for row in rows(store)] == [1]


def test_summaries_count_leaves_not_frames(store):
    deliver(store, *(observation(seq, "rust", scene="a", severity=10, ago=seq * 3000) for seq in range(1, 101)))
    deliver(store, observation(101), observation(102, None), observation(103, None, status="unusable"))
    tally = week(store)
    assert (tally.seen, tally.judged, tally.incidence(), tally.severity()) == (3, 2, 50, 5)


def test_the_area_under_the_curve_worked_on_paper(store):
    for seq, (days_ago, severity) in enumerate([(10, 2), (6, 6), (0, 10)], 1):
        deliver(store, observation(seq, "rust", severity=severity, ago=days_ago * DAY))
    (row,) = rows(store, "audpc")
    assert (row["audpc_severity"], row["audpc_incidence"], row["leaves"]) == (4 * 4 + 6 * 8, 1000, 3)


def test_old_thumbnails_go_but_not_those_of_reviewed_leaves(store):
    for seq in range(1, 5):
        deliver(store, observation(seq))
        thumbnail = Pictures(station="north-1", stream="s1", seq=seq, size="thumbnail", photo=b"\xff\xd8")
        deliver(store, thumbnail, channel="thumbnail", now=NOW + seq)
    review(store, 1, "healthy")
    with store.write() as connection:
        photos.prune_pictures(connection, thumbnails=2)
        assert [
            seq
            for seq in range(1, 5)
            if photos.read_jpeg(connection, ObservationKey("north-1", "s1", seq), "thumbnail")
        ] == [
            1,
            3,
            4,
        ]


def test_backup_and_restore_round_trip(store, postgres, tmp_path):
    def everything(database):
        with database.read() as connection:
            return {
                table.name: sorted(map(repr, connection.execute(select(table)))) for table in metadata.sorted_tables
            }

    deliver(store, observation(1, "rust", severity=4.5, scores={"rust": 0.9}), observation(2))
    review(store, 1, "blight")
    deliver(store, Pictures(station="north-1", stream="s1", seq=1, size="photo", photo=b"\xff\xd8\0"), channel="photo")
    back_up(store, tmp_path / "backup")
    for url in (None, postgres.new_database()):
        with closing(Database(tmp_path / "new", url).open()) as empty:
            restore(tmp_path / "backup", empty, tmp_path)
            assert everything(empty) == everything(store)
            assert everything(empty)["photos"]
    with pytest.raises(HubError, match="already holds observations"):
        restore(tmp_path / "backup", store, tmp_path)


def test_a_restored_hub_has_its_own_id_at_the_broker(store, tmp_path):
    with store.write() as connection:
        first = hub_id(connection)
    back_up(store, tmp_path / "backup")
    with closing(Database(tmp_path / "new").open()) as copy:
        restore(tmp_path / "backup", copy, tmp_path)
        with copy.write() as connection:
            assert first != hub_id(connection) == hub_id(connection)


def test_a_reused_number_loses_nothing_and_repeats_nothing(store):
    old, new = [observation(1), observation(2)], [observation(seq, "rust", boot="b2") for seq in (2, 3)]
    ((station, notice),) = deliver(store, *old, *new).clashes
    assert (station, notice.stream, notice.clash.first, notice.clash.last) == ("north-1", "s1", 2, 2)
    assert deliver(store, *new, *old).clashes == [(station, notice)]
    assert sorted((row["seq"], row["label"]) for row in rows(store)) == [
        (1, "healthy"), (2, "healthy"), (2, "rust"), (3, "rust"),
    ]  # fmt: skip


def test_two_devices_with_one_id_are_named_but_a_reflashed_one_is_not(store):
    def chores_after(*streams):
        for stream in streams:
            deliver(store, StationStatus(station="north-1", online=True, stream=stream), channel="status")
        return chores(store)

    assert chores_after("s1", "s1", "s2", "s2") == ()
    assert chores_after("s1") == ("two devices use this id; give one of them its own",)


@pytest.mark.parametrize(
    "problems",
    [
        {"problems": ("no model yet; photos are kept for labelling", "the power supply is too weak")},
        {"problems": ("in other words", "the power supply is too weak"), "problem_codes": ("no_model", "power")},
    ],
    ids=["0.1.0", "coded"],
)
def test_a_problem_that_the_pages_show_elsewhere_is_no_reason_for_a_visit(store, problems):
    health = Health(camera="ok", **problems)
    deliver(store, StationStatus(station="north-1", online=True, health=health), channel="status")
    assert chores(store) == ("the power supply is too weak",)


def test_statuses_in_one_batch_leave_what_they_would_one_by_one(store, tmp_path):
    dice, said_at = random.Random(1), datetime.fromtimestamp(NOW - 3000, UTC)
    choices = {
        "station": "abcdefgh",
        "online": (True, True, False),
        "stream": (None, "s1", "s2"),
        "health": (None, Health(camera="ok"), Health(camera="fault")),
        "heartbeat_seconds": (60, 1800),
        "time": (None, said_at),
        "clock_trusted": (False, False, True),
        "boot": ("b1", "b2"),
        "uptime": (10.0, 5000.0),
    }
    statuses = [StationStatus(**{name: dice.choice(some) for name, some in choices.items()}) for _ in range(40)]
    kept = [column for column in tables.stations.c if column.name != "block"], tables.boots.c, station_states.c

    def state(database):
        with database.read() as connection:
            return [sorted(connection.execute(select(*columns)), key=lambda row: repr(row[:2])) for columns in kept]

    with closing(open_store(tmp_path / "apart")) as apart:
        for now, batch in ((NOW, statuses[:20]), (NOW + 900, statuses[20:])):
            deliver(store, *batch, channel="status", now=now)
            for status in batch:
                deliver(apart, status, channel="status", now=now)
            assert state(store) == state(apart)


def test_any_text_can_be_looked_for_in_a_list(store):
    odd = ['a"b', "a\\", "{a,b}", "NULL", " é\n", ""]
    with store.write() as connection:
        connection.execute(tables.settings.insert(), [{"name": name, "value": "x"} for name in [*odd, "a", "b"]])
        column = tables.settings.c.name
        for wanted in (odd, []):
            assert sorted(connection.scalars(select(column).where(among(connection, column, wanted)))) == sorted(wanted)


def test_the_scripts_names_give_the_revisions():
    assert known_revisions() == [script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()]


def test_threads_that_need_a_large_fleet_s_sums_work_them_out_once():
    blocks = {name: Block(name, name, True, "", None, None, None, "r1") for name in map(str, range(600))}
    memo, calls = Memo(), []

    def by_block(_connection, _day):
        calls.append(time.sleep(0.05))
        return dict.fromkeys(blocks, 7)

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: memo.sums(None, blocks, by_block, 1, 0), range(3)))
    assert (found, len(calls)) == ([dict.fromkeys(blocks, 7)] * 3, 1)
