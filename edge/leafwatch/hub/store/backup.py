"""A backup is an SQLite file with the hub's schema, whichever database it came from."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, LargeBinary, MetaData, Table, delete, exists, select
from sqlalchemy.exc import DBAPIError

from leafwatch.core.files import sync_folder
from leafwatch.hub.errors import HubError, NewerSchemaError
from leafwatch.hub.store.database import FILE_NAME, Database
from leafwatch.hub.store.schema import metadata
from leafwatch.hub.store.settings import forget_hub
from leafwatch.hub.store.tables import observations, reviews, sessions

_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR")
_SOURCE = "source"


def back_up(database: Database, target: Path) -> None:
    """Copies one snapshot, so it is safe while the hub runs."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
        try:
            with closing(Database(Path(folder))) as copy:
                _copy(database, copy.open())
        except (HubError, DBAPIError) as error:
            raise HubError(f"cannot write {target}: {_cause(error)}") from error
        if Path(folder, f"{FILE_NAME}-wal").exists():  # SQLite says nothing if it cannot fold its log in as it closes
            raise HubError(f"cannot write {target}: the disk is full")
        Path(folder, FILE_NAME).replace(target)
    sync_folder(target.parent)


def restore(backup: Path, database: Database, scratch: Path) -> None:
    """Into a database that holds no observations. The backup itself is only read."""
    with database.read() as connection:
        if any(connection.scalar(select(exists().select_from(table))) for table in (observations, reviews)):
            raise HubError(f"{database.name} already holds observations; restore into an empty folder or database")
    with tempfile.TemporaryDirectory(dir=scratch, prefix=".restore-") as folder:
        shutil.copyfile(backup, Path(folder, FILE_NAME))
        with closing(Database(Path(folder))) as source:
            try:
                _copy(source.open(create=False), database)
            except NewerSchemaError as error:
                raise HubError(f"{backup}: it is from a newer Leafwatch") from error
            except (HubError, DBAPIError) as error:
                if getattr(_cause(error), "sqlite_errorname", "").startswith(_NO_ROOM):
                    raise HubError(f"cannot restore into {database.name}: {_cause(error)}") from error
                raise HubError(f"{backup}: it is not a whole backup of a hub") from error


def _cause(error: BaseException) -> BaseException:
    """The database driver's own error, which has neither SQL nor a scratch file's name in it."""
    return _cause(error.__cause__) if error.__cause__ else error


def _copy(source: Database, target: Database) -> None:
    """Closing the target lets go of the source. It connects again if it is used later."""
    with closing(target), source.read() as reading, target.write() as writing:
        if attached := source.file and target.file:  # SQLite then copies the rows by itself
            writing.exec_driver_sql(f"ATTACH DATABASE ? AS {_SOURCE}", (str(source.file.absolute()),))
        for table in metadata.sorted_tables:
            writing.execute(delete(table))
            if table is sessions:
                continue
            if attached:
                rows = select(table.to_metadata(MetaData(), schema=_SOURCE))
                writing.execute(table.insert().from_select(table.c.keys(), rows))
            else:
                _copy_rows(table, reading, writing)
        forget_hub(writing)


def _copy_rows(table: Table, reading: Connection, writing: Connection) -> None:
    bulky = any(isinstance(column.type, LargeBinary) for column in table.columns)
    rows = reading.execute(select(table).execution_options(yield_per=10 if bulky else 2000))
    for some in rows.mappings().partitions():
        writing.execute(table.insert(), [dict(row) for row in some])
