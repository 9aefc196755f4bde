"""Blocks: their names, crops and settings. Everything else refers to a block by its id."""

from typing import NamedTuple, TypedDict, Unpack

from sqlalchemy import Connection, select

from leafwatch.hub.curves import SCOUT
from leafwatch.hub.errors import FieldError, HubError, NotFound
from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.crop_names import hand_over_crop
from leafwatch.hub.store.filing import refile
from leafwatch.hub.store.lineage import Lineage
from leafwatch.hub.store.rollup import recount
from leafwatch.hub.store.sql import fetch, insert_new, new_id, plain_rows, select_fields
from leafwatch.hub.store.tables import (
    alerts,
    blocks,
    classes,
    notes,
    observations,
    placements,
    sightings,
    spellings,
    stations,
    visits,
)
from leafwatch.hub.store.trial_tables import former_names, merged_blocks, past_blocks, plots, trials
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


def block_revisions(connection: Connection) -> set[tuple[str, str | None]]:
    return set(plain_rows(connection, select(blocks.c.id, blocks.c.revision)))


def get_block(connection: Connection, block: str) -> Block:
    if not (found := fetch(connection, Block, _BLOCKS.where(blocks.c.id == block))):
        raise NotFound("There is no such block. It may have been merged into another.")
    return found[0]


def find_block(connection: Connection, name: str) -> Block | None:
    return next(iter(fetch(connection, Block, _BLOCKS.where(blocks.c.key == name_key(name)))), None)


def find_by_id(connection: Connection, block: str) -> Block | None:
    """The block that has or had this id, in its present season."""
    block = connection.scalar(select(merged_blocks.c.block).where(merged_blocks.c.id == block)) or block
    return next(iter(fetch(connection, Block, _BLOCKS.where(blocks.c.id == Lineage(connection).present(block)))), None)


def block_called(connection: Connection, typed: str, crop: str = "", *, named: bool = True) -> Block:
    """The block of that name, open and in its present season; a new one, with this crop, if there is none."""
    name = tidy(typed, "block")
    if found := find_block(connection, name):
        found = get_block(connection, Lineage(connection).present(found.id))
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
    insert_new(connection, former_names, [{"key": name_key(get_block(connection, block).name), "block": block}])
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
        hand_over_crop(connection, old, crop)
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
    for one in (source, target):
        require_present(connection, one)
    _hand_over_plots(connection, source, target)
    suggest_crop(connection, into, source.crop)
    _hand_over_names(connection, source, into)
    moved = stations_ever_in(connection, block)
    for table in (placements, visits, notes):
        connection.execute(table.update().where(table.c.block == block).values(block=into))
    if (lineage := Lineage(connection)).earlier(into):  # what the one has of the other's closed seasons goes there
        moved = stations_ever_in(connection, into)
        for table in (visits, notes):
            for own, time in connection.execute(select(table.c.id, table.c.time).where(table.c.block == into)).all():
                connection.execute(table.update().where(table.c.id == own).values(block=lineage.at(into, time)))
    for station in moved:
        refile(connection, station)
    refile(connection, SCOUT, observations.c.block.in_([block, into]))
    closed = source.closed and target.closed
    set_block(connection, into, model=target.model or source.model, closed=closed, named=True)
    if source.thresholds and not target.thresholds:
        set_block(connection, into, thresholds=source.thresholds)
    _hand_over_alerts(connection, block, get_block(connection, into))
    connection.execute(blocks.delete().where(blocks.c.id == block))


def stations_ever_in(connection: Connection, block: str) -> set[str]:
    """In any of its seasons."""
    within = placements.c.block.in_(Lineage(connection).family(block))
    return set(connection.scalars(select(placements.c.station).where(within)))


def require_present(connection: Connection, block: Block) -> None:
    if block.id in Lineage(connection).past:
        raise HubError(f"{block.name} is the record of a closed season. Reopen that first.")


def close_block(connection: Connection, block: str, now: float) -> None:
    """A closed block raises no alert, so no station may go on watching it."""
    query = select(stations.c.id).where(stations.c.block == block, ~stations.c.retired).order_by(stations.c.id)
    if standing := list(connection.scalars(query.limit(5))):
        raise HubError(f"Move or retire its stations first: {', '.join(standing)}.")
    set_block(connection, block, closed=now)


def _hand_over_plots(connection: Connection, source: Block, target: Block) -> None:
    """Two plots of one trial become one, which they can only if they were treated alike."""
    query = select(plots, trials.c.name).join(trials, trials.c.id == plots.c.trial)
    held = {row.trial: row for row in connection.execute(query.where(plots.c.block == target.id))}
    for row in connection.execute(query.where(plots.c.block == source.id)).all():
        if row.trial in held and held[row.trial].treatment != row.treatment:
            raise HubError(
                f"{source.name} and {target.name} have different treatments in {row.name}. Change that trial first."
            )
    connection.execute(plots.delete().where(plots.c.block == source.id, plots.c.trial.in_(held)))
    connection.execute(plots.update().where(plots.c.block == source.id).values(block=target.id))


def _hand_over_names(connection: Connection, source: Block, into: str) -> None:
    """Whatever led to `source` now leads to the other: its names, its ids and its closed seasons."""
    keys = connection.scalars(select(former_names.c.key).where(former_names.c.block == source.id))
    insert_new(connection, former_names, [{"key": key, "block": into} for key in [*keys, name_key(source.name)]])
    connection.execute(former_names.delete().where(former_names.c.block == source.id))
    connection.execute(merged_blocks.update().where(merged_blocks.c.block == source.id).values(block=into))
    connection.execute(merged_blocks.insert().values(id=source.id, block=into))
    led_here = past_blocks.c.successor == source.id
    merged = {"merged": True} if Lineage(connection).earlier(into) else {}
    connection.execute(past_blocks.update().where(led_here).values(successor=into, **merged))


def _hand_over_alerts(connection: Connection, block: str, to: Block) -> None:
    catalogue = Catalogue(connection)
    query = select(alerts.c.id, alerts.c.disease).where(alerts.c.kind == "outbreak", alerts.c.subject == block)
    for alert, disease in connection.execute(query).all():
        same = catalogue.find(to.crop, catalogue.name(disease))
        changes = {"subject": to.id, "disease": same.id if same and disease else disease}
        connection.execute(alerts.update().where(alerts.c.id == alert).values(changes))
