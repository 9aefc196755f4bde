"""Small pieces of SQL that SQLite and PostgreSQL share, and the keys of photos and their leaves."""

import json
import re
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    FromClause,
    LargeBinary,
    Select,
    Table,
    Text,
    and_,
    any_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.types import NullType

from leafwatch.hub.errors import HubError

Item = TypeVar("Item")
Row = TypeVar("Row", bound=NamedTuple)
Rows = Sequence[Mapping[str, Any]]
AnyRow = Any  # a row of a query; SQLAlchemy 2.0 and 2.1 spell its type differently


class ObservationKey(NamedTuple):
    """The primary key of an observation."""

    station: str
    stream: str
    seq: int

    def __str__(self) -> str:
        return f"{self.station}:{self.stream}:{self.seq}"


class ReadingKey(NamedTuple):
    """One leaf of a photo."""

    photo: ObservationKey
    place: int = 0

    def __str__(self) -> str:
        return f"{self.photo}/{self.place}" if self.place else str(self.photo)


def parse_key(observation_id: str) -> ObservationKey:
    if not (match := re.fullmatch(r"([\w-]+):([\w-]+):(\d{1,16})", observation_id, re.ASCII)):
        raise HubError("That is not an observation's id.")
    return ObservationKey(match[1], match[2], int(match[3]))


def parse_reading(text: str) -> ReadingKey:
    photo, _, place = text.partition("/")
    if not re.fullmatch(r"\d{0,4}", place, re.ASCII):
        raise HubError("That is not a leaf of a photo.")
    return ReadingKey(parse_key(photo), int(place or 0))


def new_id() -> str:
    return secrets.token_hex(6)


def select_fields(kind: type[NamedTuple], table: FromClause, /, **computed: ColumnElement[Any]) -> Select[Any]:
    """A query for the fields of `kind`: each is the table's column of that name, unless it is `computed`."""
    return select(*(computed[name].label(name) if name in computed else table.c[name] for name in kind._fields))


def fetch(connection: Connection, kind: type[Row], query: Select[Any]) -> list[Row]:
    """The rows of a query that began with `select_fields(kind, ...)`."""
    return list(map(kind._make, connection.execute(query).all()))


def plain_rows(connection: Connection, query: Select[Any]) -> list[tuple[Any, ...]]:
    return [row[:] for row in connection.execute(query).all()]


def insert_into(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """The dialect's own INSERT, which has ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def insert_new(connection: Connection, table: Table, rows: Rows) -> None:
    """Add the rows that the table lacks."""
    if rows:
        statement, values = _inserting(connection, table, rows)
        connection.execute(statement.on_conflict_do_nothing(), values)


def upsert(connection: Connection, table: Table, rows: Rows, keep: Collection[str] = ()) -> None:
    """Add the rows, or replace the columns they name, except those in `keep`. Of two with one key, the last stands."""
    if rows:
        key = table.primary_key.columns.keys()
        key_of = itemgetter(*key)
        statement, values = _inserting(connection, table, list({key_of(row): row for row in rows}.values()))
        changes = {name: statement.excluded[name] for name in rows[0] if name not in key and name not in keep}
        connection.execute(statement.on_conflict_do_update(index_elements=key, set_=changes), values)


def _inserting(connection: Connection, table: Table, rows: Rows) -> tuple[sqlite.Insert | postgresql.Insert, Any]:
    """PostgreSQL's driver is slow with each value, so it gets all the rows as one JSON text, unless they hold bytes."""
    statement, columns = insert_into(connection, table), [one for one in table.c if one.name in rows[0]]
    if connection.dialect.name == "sqlite" or any(isinstance(one.type, LargeBinary) for one in columns):
        return statement, rows
    # A tuple's column is text, which gets the JSON just as it is written here.
    given = func.json_populate_recordset(
        literal_column(f"NULL::{table.name}"), cast(bindparam("rows", type_=Text), JSON)
    )
    names = [one.name for one in columns]
    return statement.from_select(names, select(given.table_valued(*names))), {"rows": json.dumps(rows)}


def among(connection: Connection, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
    """`IN`, for a long list on a busy path: PostgreSQL gets it as one array."""
    if connection.dialect.name == "sqlite":
        return column.in_(values)
    # Written out here, since the driver takes longer over a list than the server over the query.
    # It has no type: a cast from text would be made again for each row.
    quoted = ('"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"' for value in values)
    return column == any_(bindparam(None, "{" + ",".join(quoted) + "}", NullType()))


def chunks(items: Sequence[Item], size: int = 500) -> Iterator[Sequence[Item]]:
    """Few enough at a time for an `IN` list."""
    return (items[start : start + size] for start in range(0, len(items), size))


def has_key(table: FromClause, key: ObservationKey) -> ColumnElement[bool]:
    return and_(*(table.c[name] == value for name, value in zip(ObservationKey._fields, key, strict=True)))


def same_observation(one: FromClause, other: FromClause) -> ColumnElement[bool]:
    return and_(*(one.c[name] == other.c[name] for name in ObservationKey._fields))


def same_reading(one: FromClause, other: FromClause) -> ColumnElement[bool]:
    return and_(same_observation(one, other), one.c.place == other.c.place)
