"""The journal: every observation of the station, in one SQLite file, for good."""

import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from leafwatch.core.errors import LeafwatchError
from leafwatch.core.files import sync_folder
from leafwatch.protocol.message import MessageError
from leafwatch.protocol.observation import Observation

FILE_NAME = "journal.sqlite"
FORMAT_VERSION = 1

# `place` is the order of sending. It equals `seq`, until the journal has rows of an earlier stream.
_SCHEMA = """
CREATE TABLE journal (stream TEXT NOT NULL, sent INTEGER NOT NULL);
CREATE TABLE observations (
    place INTEGER PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL, identity TEXT UNIQUE, payload BLOB NOT NULL,
    UNIQUE (stream, seq)
);
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_LONGEST_HOLE = 10_000  # rows that a rescue tries in vain before it gives up


class JournalError(LeafwatchError):
    """The journal cannot be used just now, as on a full disk. Try again later."""


class JournalTooNew(LeafwatchError):
    pass


class Entry(NamedTuple):
    place: int
    stream: str
    seq: int
    payload: bytes


class _Damaged(Exception):
    pass


class Journal:
    """Safe from any thread. It has one connection, since two can corrupt older SQLite's log."""

    def __init__(self, state_dir: Path, report: Callable[[str], None]) -> None:
        self._path = state_dir / FILE_NAME
        self._report = report
        self._lock = RLock()
        self._connection: sqlite3.Connection | None = None
        self.stream: str | None = None  # None until it could be opened
        self.last_seq = self.last_place = self.sent = 0

    def next_key(self) -> tuple[str, int]:
        with self._opened():
            assert self.stream
            return self.stream, self.last_seq + 1

    def append(self, observation: Observation, identity: str | None) -> None:
        """The observation, which has `next_key`, is on the disk when this returns."""
        with self._opened() as database:
            if (observation.stream, observation.seq) != self.next_key():
                raise JournalError("the journal was replaced")
            row = (self.last_place + 1, observation.stream, observation.seq, identity, observation.encode())
            with database:
                database.execute("INSERT INTO observations VALUES (?, ?, ?, ?, ?)", row)
            self.last_seq, self.last_place = observation.seq, self.last_place + 1

    def has(self, identity: str) -> bool:
        with self._opened() as database:
            return bool(database.execute("SELECT 1 FROM observations WHERE identity = ?", (identity,)).fetchone())

    def with_content(self, digest: str) -> dict[str, Observation]:
        """The observations of files with this content, by identity, oldest first."""
        query = """SELECT identity, payload FROM observations WHERE place IN
            (SELECT place FROM observations WHERE identity > '' AND substr(identity, 17, 16) = ?) ORDER BY place"""
        with self._opened() as database:
            rows = database.execute(query, (digest,)).fetchall()
        return {identity: Observation.decode(payload) for identity, payload in rows if _is_whole(payload)}

    def after(self, place: int, count: int) -> list[Entry]:
        return self._entries("place > ? ORDER BY place LIMIT ?", place, count)

    def between(self, stream: str, first: int, last: int) -> list[Entry]:
        return self._entries("stream = ? AND seq BETWEEN ? AND ? ORDER BY seq", stream, first, last)

    def mark_sent(self, place: int) -> None:
        """If the disk refuses, the mark still holds until a restart."""
        with self._lock:
            self.sent = place
            with suppress(JournalError), self._opened() as database, database:
                database.execute("UPDATE journal SET sent = ?", (self.sent,))

    def begin_stream(self) -> None:
        """Everything is sent once more, since a hub may have taken some of it for what it had already."""
        with self._opened() as database:
            stream = secrets.token_hex(6)
            with database:
                database.execute("UPDATE journal SET stream = ?, sent = 0", (stream,))
            self.last_seq, self.sent, self.stream = 0, 0, stream

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        with self._opened() as database:
            query = f"SELECT place, stream, seq, payload FROM observations WHERE {condition}"
            entries = list(map(Entry._make, database.execute(query, values)))
            if not all(_is_whole(entry.payload) for entry in entries):
                raise _Damaged("an observation is unreadable")
            return entries

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except (sqlite3.Error, _Damaged, OSError) as error:
                if _is_damage(error):
                    with suppress(sqlite3.Error, OSError):
                        self._replace(error)
                raise JournalError(f"the journal cannot be used: {error}") from error

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._create().replace(self._path)
            sync_folder(self._path.parent)
        database = _connect(self._path)
        try:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise JournalTooNew(f"{self._path} was written by a newer Leafwatch; upgrade this one")
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise _Damaged(" ".join(verdict.split()))
            if not (head := database.execute("SELECT stream, sent FROM journal").fetchone()):
                raise _Damaged("it names no stream")
            database.execute("PRAGMA journal_mode = WAL")
            last = "SELECT coalesce(max({}), 0) FROM observations"
            self.last_place = database.execute(last.format("place")).fetchone()[0]
            self.last_seq = database.execute(last.format("seq") + " WHERE stream = ?", head[:1]).fetchone()[0]
        except BaseException:
            database.close()
            raise
        self.stream, self.sent = head
        self._connection = database
        return database

    def _create(self) -> Path:
        draft = self._path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        with closing(_connect(draft)) as database, database:
            database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}")
            database.execute("INSERT INTO journal VALUES (?, 0)", (secrets.token_hex(6),))
        return draft

    def _replace(self, cause: Exception) -> None:
        """Set the file aside and begin a new stream, which takes over every row that can still be read."""
        self.close()
        draft = self._create()
        with closing(_connect(self._path)) as damaged, closing(_connect(draft)) as fresh, fresh:
            rescued = fresh.executemany("INSERT OR IGNORE INTO observations VALUES (?, ?, ?, ?, ?)", _rescue(damaged))
            with suppress(sqlite3.Error, TypeError):
                sent = damaged.execute("SELECT CAST(sent AS INTEGER) FROM journal").fetchone()
                fresh.execute("UPDATE journal SET sent = min(?, (SELECT max(place) FROM observations))", sent)
            count = max(rescued.rowcount, 0)
        aside = f"journal-damaged-{secrets.token_hex(4)}.sqlite"
        for ending in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                self._path.with_name(FILE_NAME + ending).rename(self._path.with_name(aside + ending))
        draft.replace(self._path)
        sync_folder(self._path.parent)
        self._report(f"damaged ({cause}); set aside as {aside}; {count} observations saved, and a new stream begun")
        self._open()


def read_journal(state_dir: Path) -> Iterator[Observation]:
    """Every observation, also while the station runs."""
    path = state_dir / FILE_NAME
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            for (payload,) in database.execute("SELECT payload FROM observations ORDER BY place"):
                yield Observation.decode(payload)
    except sqlite3.Error as error:
        raise JournalError(f"{path}: {error}") from error


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    with suppress(sqlite3.DatabaseError):  # damage shows at the first query
        database.execute("PRAGMA synchronous = FULL")
    return database


def _is_damage(error: Exception) -> bool:
    return isinstance(error, _Damaged) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def _is_whole(payload: object) -> bool:
    try:
        return isinstance(payload, bytes) and bool(Observation.decode(payload))
    except MessageError:
        return False


def _rescue(damaged: sqlite3.Connection) -> Iterator[tuple[object, ...]]:
    place = misses = 0
    while misses < _LONGEST_HOLE:
        place, misses = place + 1, misses + 1
        with suppress(sqlite3.Error):
            row = damaged.execute("SELECT * FROM observations WHERE place = ?", (place,)).fetchone()
            if row and _is_whole(row[-1]):
                misses = 0
                yield row
