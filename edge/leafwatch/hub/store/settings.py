"""The hub's id, and each block's settings."""

import secrets
from typing import NamedTuple, TypedDict, Unpack

from sqlalchemy import Connection, select

from leafwatch.hub.store.database import fetch, insert_new, select_fields, upsert
from leafwatch.hub.store.tables import blocks, settings


class BlockSettings(NamedTuple):
    name: str
    thresholds: dict[str, float] | None  # as `alerts.Thresholds` dumps them
    model: str | None  # for Scout


class _Changes(TypedDict, total=False):
    thresholds: dict[str, float]
    model: str | None


def hub_id(connection: Connection) -> str:
    insert_new(connection, settings, [{"name": "id", "value": secrets.token_hex(8)}])
    return connection.execute(select(settings.c.value).where(settings.c.name == "id")).scalar_one()


def block_settings(connection: Connection) -> dict[str, BlockSettings]:
    return {row.name: row for row in fetch(connection, BlockSettings, select_fields(BlockSettings, blocks))}


def set_block(connection: Connection, name: str, **values: Unpack[_Changes]) -> None:
    upsert(connection, blocks, [{"name": name, **values}])
