"""The hub's own small facts, and those of its blocks."""

import secrets
from typing import Any

from sqlalchemy import Connection, select

from leafwatch.hub.store.database import Record, insert_new, upsert
from leafwatch.hub.store.tables import blocks, settings


def hub_id(connection: Connection) -> str:
    insert_new(connection, settings, [{"name": "id", "value": secrets.token_hex(8)}])
    return connection.execute(select(settings.c.value).where(settings.c.name == "id")).scalar_one()


def block_settings(connection: Connection) -> dict[str, Record]:
    return {row.name: row for row in connection.execute(select(blocks))}


def set_block(connection: Connection, name: str, **values: Any) -> None:
    upsert(connection, blocks, [{"name": name, **values}])
