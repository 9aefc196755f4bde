"""Renaming, merging and removing a crop's classes. Readings and reviews keep their words, so a merge can be undone."""

from collections import defaultdict

from sqlalchemy import Connection, select

from leafwatch.core.limits import MAX_NAME_LENGTH
from leafwatch.core.names import class_key
from leafwatch.hub.errors import FieldError, HubError, NotFound
from leafwatch.hub.store.catalogue import CAUSE_UNSURE_NAME, Catalogue, Class
from leafwatch.hub.store.rollup import recount
from leafwatch.hub.store.sql import chunks, insert_new, same_reading
from leafwatch.hub.store.tables import alerts, blocks, classes, readings, reviews, spellings
from leafwatch.hub.text import tidy


def get_class(connection: Connection, class_id: str) -> Class:
    if not (found := Catalogue(connection).classes.get(class_id)):
        raise NotFound("There is no such class. It may have been merged into another.")
    return found


def other_names(connection: Connection) -> dict[str, list[str]]:
    """For each class, the names besides its own that stand for it."""
    query = select(spellings, classes.c.name.label("own")).join(classes, classes.c.id == spellings.c.class_id)
    found = defaultdict(list)
    for row in connection.execute(query.order_by(spellings.c.key)):
        if row.key != class_key(row.own):
            found[row.class_id].append(row.name)
    return dict(found)


def rename_class(connection: Connection, class_id: str, typed: str) -> None:
    """The old name goes on standing for it, since models still say that."""
    own, name = get_class(connection, class_id), tidy(typed, "name", MAX_NAME_LENGTH)
    if class_key(name) in ("", CAUSE_UNSURE_NAME):
        raise FieldError("name", "That cannot be a class's name.")
    if (other := Catalogue(connection).find(own.crop, name)) and other.id != own.id:
        raise FieldError("name", f"That name stands for {other.name}. To make the two one, merge them.")
    connection.execute(classes.update().where(classes.c.id == own.id).values(name=name))
    insert_new(connection, spellings, [{"crop": own.crop, "key": class_key(name), "name": name, "class_id": own.id}])


def merge_classes(connection: Connection, class_id: str, into: str) -> None:
    source, target = get_class(connection, class_id), get_class(connection, into)
    if source.id == target.id or (source.crop, source.diseased) != (target.crop, target.diseased):
        raise FieldError("into", "Choose another class of this crop. A disease and a healthy class cannot be merged.")
    leaves = _named_by_models(connection, source) | set(reviews_naming(connection, source).values())
    connection.execute(spellings.update().where(spellings.c.class_id == source.id).values(class_id=target.id))
    connection.execute(alerts.update().where(alerts.c.disease == source.id).values(disease=target.id))
    connection.execute(classes.delete().where(classes.c.id == source.id))
    recount(connection, leaves)


def split_class(connection: Connection, class_id: str, name: str) -> None:
    """Make one of its other names a class of its own again."""
    own = get_class(connection, class_id)
    if name not in other_names(connection).get(own.id, []):
        raise NotFound(f"{own.name} has no such other name.")
    leaves = _named_by_models(connection, own) | set(reviews_naming(connection, own).values())
    connection.execute(spellings.delete().where(spellings.c.crop == own.crop, spellings.c.key == class_key(name)))
    Catalogue(connection).learn(own.crop, name, diseased=own.diseased)
    recount(connection, leaves)


def require_removable(connection: Connection, own: Class) -> None:
    if _named_by_models(connection, own):
        raise HubError(f"A model has named leaves {own.name}. Rename it, merge it, or review those leaves.")


def remove_class(connection: Connection, class_id: str) -> None:
    """With the reviews that gave it."""
    own = get_class(connection, class_id)
    require_removable(connection, own)
    given = reviews_naming(connection, own)
    for some in chunks(list(given)):
        connection.execute(reviews.delete().where(reviews.c.number.in_(some)))
    connection.execute(spellings.delete().where(spellings.c.class_id == own.id))
    connection.execute(classes.delete().where(classes.c.id == own.id))
    recount(connection, given.values())


def reviews_naming(connection: Connection, own: Class) -> dict[int, str]:
    """Their numbers, each with its leaf."""
    catalogue = Catalogue(connection)
    query = select(reviews.c.number, reviews.c.names, readings.c.leaf).join_from(
        reviews, readings, same_reading(reviews, readings)
    )
    rows = connection.execute(query.join(blocks, blocks.c.id == readings.c.block).where(blocks.c.crop == own.crop))
    return {row.number: row.leaf for row in rows if own.id in catalogue.ids(own.crop, row.names)}


def _named_by_models(connection: Connection, own: Class) -> set[str]:
    """The leaves that any photo gave this class."""
    catalogue, of_crop = (
        Catalogue(connection),
        readings.c.block.in_(select(blocks.c.id).where(blocks.c.crop == own.crop)),
    )
    column = readings.c.present if own.diseased else readings.c.label
    said = connection.scalars(select(column).where(of_crop, column.is_not(None)).distinct())
    matching = [one for one in said if own.id in catalogue.ids(own.crop, one if own.diseased else [one])]
    queries = (select(readings.c.leaf).where(of_crop, column == one).distinct() for one in matching)
    return {leaf for query in queries for leaf in connection.scalars(query)}
