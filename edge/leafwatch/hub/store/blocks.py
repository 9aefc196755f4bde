"""Blocks: their names, crops and settings. Everything else refers to a block by its id."""

from typing import NamedTuple, TypedDict, Unpack

from sqlalchemy import Connection, select

from leafwatch.hub.curves import SCOUT
from leafwatch.hub.errors import FieldError, HubError, NotFound
from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.filing import refile
from leafwatch.hub.store.rollup import recount
from leafwatch.hub.store.sql import fetch, new_id, select_fields
from leafwatch.hub.store.tables import (
    alerts,
    blocks,
    classes,
    notes,
    placements,
    sightings,
    spellings,
    stations,
    visits,
)
from leafwatch.hub.text import name_key, tidy


class Block(NamedTuple):
    id: str
    name: str
    named: bool
    crop: str
    closed: float | None
    thresholds: dict[str, float] | None  # as `outbreaks.Thresholds` dumps them
    model: str | None
    revision: str | None = None


class _Settings(TypedDict, total=False):
    thresholds: dict[str, float]
    model: str | None
    closed: float | None
    named: bool


_BLOCKS = select_fields(Block, blocks)


def list_blocks(connection: Connection) -> dict[str, Block]:
    """By id, in the order of their names."""
    return {one.id: one for one in sorted(fetch(connection, Block, _BLOCKS), key=lambda one: one.name)}


def get_block(connection: Connection, block: str) -> Block:
    if not (found := fetch(connection, Block, _BLOCKS.where(blocks.c.id == block))):
        raise NotFound("There is no such block. It may have been merged into another.")
    return found[0]


def find_block(connection: Connection, name: str) -> Block | None:
    return next(iter(fetch(connection, Block, _BLOCKS.where(blocks.c.key == name_key(name)))), None)


def block_called(connection: Connection, typed: str, crop: str = "", *, named: bool = True) -> Block:
    """The block of that name, open; a new one, with this crop, if there is none."""
    name = tidy(typed, "block")
    if found := find_block(connection, name):
        set_block(connection, found.id, closed=None)
        return found._replace(closed=None)
    block = Block(new_id(), name, named, crop, None, None, None)
    connection.execute(blocks.insert().values(**block._asdict(), key=name_key(name)))
    return block


def set_block(connection: Connection, block: str, **values: Unpack[_Settings]) -> None:
    connection.execute(blocks.update().where(blocks.c.id == block).values(**values))


def rename_block(connection: Connection, block: str, typed: str) -> None:
    name = tidy(typed, "name")
    if (other := find_block(connection, name)) and other.id != block:
        raise FieldError("name", f"There is a block called {other.name}. To make the two one, merge them.")
    connection.execute(blocks.update().where(blocks.c.id == block).values(name=name, key=name_key(name), named=True))


def list_crops(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(blocks.c.crop).distinct()))


def set_crop(connection: Connection, block: str, name: str) -> None:
    """The block's leaves take the classes of that crop. A crop that no other block has is simply renamed."""
    old = get_block(connection, block).crop
    others = set(connection.scalars(select(blocks.c.crop).where(blocks.c.id != block).distinct()))
    known = others | set(connection.scalars(select(classes.c.crop).distinct())) - {old}
    crop = next((one for one in known if name_key(one) == name_key(name)), name)
    if crop == old:
        return
    connection.execute(blocks.update().where(blocks.c.id == block).values(crop=crop))
    if old not in others and crop not in known:
        for table in (classes, spellings):
            connection.execute(table.update().where(table.c.crop == old).values(crop=crop))
    else:
        recount(connection, connection.scalars(select(sightings.c.leaf).where(sightings.c.block == block).distinct()))
        _hand_over_alerts(connection, block, get_block(connection, block))


def suggest_crop(connection: Connection, block: str, crop: str | None) -> str:
    """A block with no crop takes that of a model. Returns the block's crop."""
    if not (own := get_block(connection, block).crop) and crop:
        set_crop(connection, block, crop)
        return get_block(connection, block).crop
    return own


def merge_blocks(connection: Connection, block: str, into: str) -> None:
    """All that `block` has goes to the other, whose own crop and settings stand where it has any."""
    source, target = get_block(connection, block), get_block(connection, into)
    if source.id == target.id:
        raise FieldError("into", "Choose another block.")
    suggest_crop(connection, into, source.crop)
    moved = set(connection.scalars(select(placements.c.station).where(placements.c.block == block)))
    for table in (placements, visits, notes):
        connection.execute(table.update().where(table.c.block == block).values(block=into))
    for station in [*moved, SCOUT]:
        refile(connection, station)
    closed = source.closed and target.closed
    set_block(connection, into, model=target.model or source.model, closed=closed, named=True)
    if source.thresholds and not target.thresholds:
        set_block(connection, into, thresholds=source.thresholds)
    _hand_over_alerts(connection, block, get_block(connection, into))
    connection.execute(blocks.delete().where(blocks.c.id == block))


def close_block(connection: Connection, block: str, now: float) -> None:
    """A closed block raises no alert, so no station may go on watching it."""
    query = select(stations.c.id).where(stations.c.block == block, ~stations.c.retired).order_by(stations.c.id)
    if standing := list(connection.scalars(query.limit(5))):
        raise HubError(f"Move or retire its stations first: {', '.join(standing)}.")
    set_block(connection, block, closed=now)


def _hand_over_alerts(connection: Connection, block: str, to: Block) -> None:
    catalogue = Catalogue(connection)
    query = select(alerts.c.id, alerts.c.disease).where(alerts.c.kind == "outbreak", alerts.c.subject == block)
    for alert, disease in connection.execute(query).all():
        same = catalogue.find(to.crop, catalogue.name(disease))
        changes = {"subject": to.id, "disease": same.id if same and disease else disease}
        connection.execute(alerts.update().where(alerts.c.id == alert).values(changes))
