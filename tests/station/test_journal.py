"""Age is migrated or refused, and only damage is set aside."""

import json
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from leafwatch.station import journal as journals
from leafwatch.station.journal import MIGRATIONS, Journal, JournalError, JournalTooNew, read_journal
from tests.support.hubs import observation

FORMAT_1 = """
CREATE TABLE journal (stream TEXT NOT NULL, sent INTEGER NOT NULL);
CREATE TABLE observations (
    place INTEGER PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL, identity TEXT UNIQUE, payload BLOB NOT NULL,
    UNIQUE (stream, seq)
);
INSERT INTO journal VALUES ('s1', 2);
PRAGMA user_version = 1;
"""


def run_sql(folder, script, *values):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database, database:
        return database.execute(script, values).fetchall() if values else database.executescript(script)


def version_of(folder):
    return run_sql(folder, "SELECT user_version FROM pragma_user_version WHERE ?", 1)[0][0]


def write_format_1(folder, payloads):
    run_sql(folder, FORMAT_1)
    for seq, payload in enumerate(payloads, 1):
        run_sql(folder, "INSERT INTO observations VALUES (?, 's1', ?, NULL, ?)", seq, seq, payload)
    return payloads


def outdated(seq):
    """A row that today's `Observation` would refuse."""
    return json.dumps(json.loads(observation(seq).encode()) | {"status": "retired word", "scene": None}).encode()


def payloads_in(folder, report=pytest.fail):
    """As a station would read them: after a rescue it tries again."""
    with closing(Journal(folder, "north-1", report)) as journal:
        for _ in range(2):
            with suppress(JournalError):
                return [entry.payload for entry in journal.after(0, 1000)]
    pytest.fail("the journal stays unusable")


def test_an_older_journal_is_migrated_with_its_stream_its_mark_and_its_rows_as_they_were(tmp_path):
    rows = write_format_1(tmp_path, [observation(1).encode(), outdated(2), observation(3).encode()])
    with closing(Journal(tmp_path, "north-1", pytest.fail)) as journal:
        assert (journal.next_key(), journal.sent) == (("s1", 4), 2)
        journal.append(new := observation(4), None)
    assert payloads_in(tmp_path) == [*rows, new.encode()]
    assert version_of(tmp_path) == len(MIGRATIONS)


def test_a_migration_that_is_cut_short_leaves_the_older_journal_whole(tmp_path, monkeypatch):
    def full_disk(database):
        MIGRATIONS[1](database)
        raise OSError("No space left on device")

    rows = write_format_1(tmp_path, [observation(1).encode()])
    with monkeypatch.context() as patch:
        patch.setattr(journals, "MIGRATIONS", (MIGRATIONS[0], full_disk))
        with pytest.raises(JournalError, match="No space"):
            Journal(tmp_path, "north-1", pytest.fail).next_key()
    assert (version_of(tmp_path), payloads_in(tmp_path)) == (1, rows)


def test_a_mistake_in_a_migration_is_not_taken_for_damage(tmp_path, monkeypatch):
    write_format_1(tmp_path, [observation(1).encode()])
    monkeypatch.setattr(journals, "MIGRATIONS", (*MIGRATIONS, lambda database: database.execute("SELECT nothing_")))
    with pytest.raises(JournalError, match="no such column"):
        Journal(tmp_path, "north-1", pytest.fail).next_key()
    assert not list(tmp_path.glob("journal-damaged-*"))


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    run_sql(tmp_path, f"CREATE TABLE unknown (a); PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = (tmp_path / "journal.sqlite").read_bytes()
    for use in (Journal(tmp_path, "north-1", pytest.fail).next_key, lambda: list(read_journal(tmp_path))):
        with pytest.raises(JournalTooNew):
            use()
    assert (tmp_path / "journal.sqlite").read_bytes() == before


def test_a_rescue_keeps_rows_that_today_s_observation_would_refuse(tmp_path):
    rows, reports = write_format_1(tmp_path, [outdated(1), b'{"cut sh', outdated(3)]), []
    assert payloads_in(tmp_path, reports.append) == [rows[0], rows[2]]
    assert "2 observations saved" in reports[0]


def test_an_older_journal_that_was_given_a_new_id_midway_begins_a_stream(tmp_path):
    write_format_1(tmp_path, [observation(1, station="north-0").encode(), observation(2).encode()])
    with closing(Journal(tmp_path, "north-1", pytest.fail)) as journal:
        assert journal.next_key()[1] == 1
        assert (journal.streams["s1"].station, journal.sent) == (None, 2)


def test_a_flipped_bit_never_changes_a_result_or_leaves_the_journal_unusable(tmp_path):
    with closing(Journal(tmp_path, "north-1", pytest.fail)) as journal:
        for seq in range(1, 9):
            journal.append(observation(seq, "rust", severity=12.5, stream=journal.next_key()[0]), f"file {seq}")
    rows, whole, dice = payloads_in(tmp_path), (tmp_path / "journal.sqlite").read_bytes(), random.Random(0)
    in_use = [place for place, byte in enumerate(whole) if byte and not 60 <= place < 64]  # but for the format's number
    chosen = [whole.index(text) for text in (b"12.5", b"payload", b"INTEGER PRIMARY", b"substr")]
    for trial, place in enumerate([*chosen, *dice.sample(in_use, 15)]):
        (folder := tmp_path / str(trial)).mkdir()
        flipped = bytes([whole[place] ^ 1 << dice.randrange(8)])
        (folder / "journal.sqlite").write_bytes(whole[:place] + flipped + whole[place + 1 :])
        found = payloads_in(folder, [].append)
        assert set(found) <= set(rows)
        assert found == rows or list(folder.glob("journal-damaged-*.sqlite"))
