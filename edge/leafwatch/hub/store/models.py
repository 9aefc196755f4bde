"""The models that the hub has for Scout: uploaded ones, released ones and the starters."""

from collections import Counter
from contextlib import suppress
from functools import cache

from sqlalchemy import Connection, exists, select

from leafwatch.core.errors import ModelError
from leafwatch.hub.days import day_of, short_day
from leafwatch.hub.errors import FieldError
from leafwatch.hub.store.blocks import Block
from leafwatch.hub.store.sql import insert_new
from leafwatch.hub.store.tables import blocks, models, stations
from leafwatch.inference import Model, load_model, parse_model
from leafwatch.inference.model_file import STARTER_PREFIX, starter_names

_RELEASES_KEPT = 10  # besides those in use


def model_choices(connection: Connection) -> dict[str, str]:
    """What a block's model can be set to, each with its name."""
    held = connection.execute(select(models.c.id, models.c.name).order_by(models.c.name))
    starters = {STARTER_PREFIX + name: f"Starter: {name}" for name in starter_names()}
    return {row.id: f"{row.name} ({row.id[:8]})" for row in held} | starters


def checked_model(packed: bytes) -> Model:
    """This takes a while, so call it outside a transaction."""
    try:
        model = parse_model(packed)
        model.self_test()
    except ModelError as error:
        raise FieldError("file", f"This file cannot be used: {error}.") from error
    return model


def add_model(connection: Connection, model: Model, name: str, packed: bytes, released: float | None = None) -> None:
    insert_new(connection, models, [{"id": model.id, "name": name, "packed": packed, "released": released}])


def has_model(connection: Connection, model_id: str) -> bool:
    return bool(connection.scalar(select(exists().where(models.c.id == model_id))))


def keep_released(connection: Connection, packed: bytes, now: float) -> None:
    with suppress(ModelError):  # the stations will say what is wrong with it
        model = parse_model(packed)
        add_model(connection, model, f"{model.crop or 'Model'}, released {short_day(day_of(now))}", packed, now)
    unused = [~exists().where(table.c.model == models.c.id) for table in (stations, blocks)]
    newest = select(models.c.id).where(models.c.released.is_not(None), *unused).order_by(models.c.released.desc())
    connection.execute(models.delete().where(models.c.id.in_(connection.scalars(newest.offset(_RELEASES_KEPT)).all())))


def load_choice(connection: Connection, choice: str) -> Model:
    """One of `model_choices`."""
    if choice not in model_choices(connection):
        raise FieldError("model", "There is no such model.")
    if choice.startswith(STARTER_PREFIX):
        return load_model(choice)
    return parse_model(connection.execute(select(models.c.packed).where(models.c.id == choice)).scalar_one())


def block_choice(connection: Connection, block: Block | None) -> str | None:
    """The model chosen for the block; or else that of its stations, or of its crop's, or the farm's only one."""
    if block and block.model:
        return block.model
    query = select(stations.c.model, stations.c.block, blocks.c.crop).join(blocks, blocks.c.id == stations.c.block)
    rows = list(connection.execute(query.where(~stations.c.retired, stations.c.model.is_not(None))))
    own = [row for row in rows if block and row.block == block.id]
    if block and block.crop:
        alike = [row for row in rows if row.crop == block.crop]
    else:
        alike = rows if len({row.model for row in rows}) == 1 else []
    for model, _ in Counter(row.model for row in own or alike).most_common():
        if choice := choice_of(connection, model):
            return choice
    return None


def choice_of(connection: Connection, model_id: str) -> str | None:
    """Which of `model_choices` a model is, if the hub has it."""
    return model_id if has_model(connection, model_id) else _starters_by_id().get(model_id)


@cache
def _starters_by_id() -> dict[str, str]:
    return {load_model(STARTER_PREFIX + name).id: STARTER_PREFIX + name for name in starter_names()}
