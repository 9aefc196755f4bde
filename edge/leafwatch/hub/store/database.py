"""Opening, migrating and writing to the database."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from leafwatch.hub.errors import HubError, NewerSchemaError
from leafwatch.hub.store.rollup import recount_everything

FILE_NAME = "hub.sqlite"
MIGRATIONS = Path(__file__).with_name("migrations")
WRITING_LOCK, LEADING_LOCK = 0x4C5701, 0x4C5702  # PostgreSQL's advisory locks

# A process that freezes or is cut off in its turn must not hold up the others for ever.
_TAKE_TURN = (
    f"SELECT set_config('idle_in_transaction_session_timeout', '2min', true), pg_advisory_xact_lock({WRITING_LOCK})"
)


class Database:
    """Any number of readers, and one writer at a time among all the processes that use it."""

    def __init__(self, state_dir: Path, url: str | None = None) -> None:
        self.state_dir = state_dir
        self.file = None if url else state_dir / FILE_NAME
        address = _postgres_url(url) if url else URL.create("sqlite", database=str(self.file))
        self.name = str(self.file or address.set(query={}))  # a URL prints without its password
        self.is_shared = bool(url)  # whether several hubs may run on it
        self._readers = _engine(address, pool_size=8)
        # One writing connection: older SQLite can corrupt its log when two write and checkpoint at once.
        self._writer = _engine(address, pool_size=1)
        self._turn = threading.Lock()
        if url:
            # The one writer sees nothing change. A snapshot would date from before it had waited for its turn.
            self._writer = self._writer.execution_options(isolation_level="READ COMMITTED")
            event.listen(self._writer, "begin", lambda connection: connection.exec_driver_sql(_TAKE_TURN))

    def open(self, *, create: bool = True) -> "Database":
        """Bring the schema up to date. One that is too new, or not ours, is refused and left untouched."""
        try:
            found = self.revision()
            if found is None and not create:
                raise HubError(f"no hub has kept its data in {self.name}; check --state-dir and --database")
            if found is not None:
                require_known(found, self.name)
            if self.file and not self.file.exists():
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.file.touch(mode=0o600)
            if found != known_revisions()[0]:
                self._migrate()
        except (DBAPIError, sqlite3.Error) as error:
            raise HubError(f"cannot use the database {self.name}: {getattr(error, 'orig', error)}") from error
        return self

    def revision(self) -> str | None:
        """None for an empty database."""
        if self.file and not self.file.exists():
            return None
        with self.read() as connection:
            found = _revision_of(connection)
            if found is None and inspect(connection).get_table_names():
                raise HubError(f"{self.name} holds another program's tables; give the hub an empty database")
            return found

    def _migrate(self) -> None:
        from alembic import command  # slow to import, and seldom needed
        from alembic.config import Config

        if self.file:
            raw = self._writer.raw_connection()
            raw.cursor().execute("PRAGMA journal_mode = WAL")
            raw.close()
        with self.write() as connection:
            if _revision_of(connection) == known_revisions()[0]:
                return  # another process was quicker
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")
            recount_everything(connection)  # a migration moves facts; what follows from them is today's code's job

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction with snapshot isolation."""
        with self._readers.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends."""
        with self._turn, self._turn_among_processes(), self._writer.begin() as connection:
            yield connection

    @contextmanager
    def _turn_among_processes(self) -> Iterator[None]:
        """`import-trial` writes while the hub runs. SQLite would fail a transaction that had read before it wrote."""
        with ExitStack() as held:
            if self.file:
                held.callback(os.close, folder := os.open(self.state_dir, os.O_RDONLY))
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def session(self) -> Connection:
        """A connection of one's own, outside any transaction. Closing it ends its session, and so its locks."""
        engine = create_engine(self._readers.url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        return engine.connect()

    def close(self) -> None:
        self._readers.dispose()
        self._writer.dispose()


def known_revisions() -> list[str]:
    """Newest first. A script's name begins with its revision."""
    return sorted((script.name.partition("_")[0] for script in MIGRATIONS.glob("versions/[0-9]*.py")), reverse=True)


def _revision_of(connection: Connection) -> str | None:
    is_versioned = inspect(connection).has_table("alembic_version")
    return connection.scalar(text("SELECT version_num FROM alembic_version")) if is_versioned else None


def require_known(revision: str, holder: object) -> None:
    if revision not in known_revisions():
        raise NewerSchemaError(f"{holder} was written by a newer Leafwatch (schema {revision}); upgrade this one")


def _postgres_url(url: str) -> URL:
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise HubError("the database URL must look like postgresql://USER@HOST/NAME; leave it out to use SQLite")
    return address.set(drivername="postgresql+psycopg")


def _without_jit(raw: Any, _record: object) -> None:
    """PostgreSQL takes longer to compile a large fleet's queries than to run them."""
    raw.execute("SET jit = off")
    raw.commit()


def _engine(address: URL, pool_size: int) -> Engine:
    pool: dict[str, Any] = {"pool_size": pool_size, "max_overflow": 0 if pool_size == 1 else 40}
    if address.drivername != "sqlite":
        engine = create_engine(address, isolation_level="REPEATABLE READ", pool_pre_ping=True, **pool)
        event.listen(engine, "connect", _without_jit)
        return engine
    engine = create_engine(address, connect_args={"timeout": 60, "isolation_level": None}, **pool)
    # FULL, because stations are told that what is committed is safe.
    event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = FULL"))
    event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA cache_size = -32000"))
    # The driver would begin no transaction before a SELECT or a schema change.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine
