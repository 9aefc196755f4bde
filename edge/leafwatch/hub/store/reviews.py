"""People's verdicts on leaves. The model's own label is never changed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, exists, func, select

from leafwatch.hub.errors import HubError
from leafwatch.hub.store.database import (
    ObservationKey,
    fetch,
    has_key,
    same_leaf_and_day,
    same_observation,
    select_fields,
    upsert,
)
from leafwatch.hub.store.intake import learn_classes
from leafwatch.hub.store.photos import want_photo
from leafwatch.hub.store.rollup import roll_up
from leafwatch.hub.store.tables import classes, observations, photos, reviews, sightings, wanted_photos
from leafwatch.hub.text import known_spelling, tidy
from leafwatch.hub.verdicts import Queue

Action = Literal["confirm", "healthy", "relabel", "discard", "undo"]

MOST_COUNTED = 1000


class QueuedLeaf(NamedTuple):
    """A leaf's last sighting, with the observation that stands for it."""

    station: str
    stream: str
    seq: int
    block: str
    time: float
    said: str | None
    label: str | None
    diseased: bool | None
    reviewed: bool
    counts: bool
    best: str | None
    pictured: bool  # the hub has its thumbnail


class ReviewedPhoto(NamedTuple):
    station: str
    stream: str
    seq: int
    leaf: str
    label: str
    held: bool  # the hub has the full photo
    gone: bool  # its station no longer has it


def list_classes(connection: Connection) -> dict[str, bool]:
    """Whether each is a disease. A farm with no model yet has the healthy class all the same."""
    known = {row.name: row.diseased for row in connection.execute(select(classes).order_by(classes.c.name))}
    return known if False in known.values() else {"healthy": False} | known


def review(connection: Connection, keys: Sequence[ObservationKey], action: Action, typed: str, now: float) -> int:
    """Returns how many leaves it changed."""
    known, label = list_classes(connection), None
    if action == "healthy":
        label = next(name for name, diseased in known.items() if not diseased)
        learn_classes(connection, {label: False})
    elif action == "relabel":
        label = known_spelling(tidy(typed, "class's name", 100), list(known))
        known.setdefault(label, label.casefold() != "healthy")
        learn_classes(connection, {label: known[label]})
    touched = []
    for key in keys:
        query = select(observations.c.leaf, observations.c.day, observations.c.best, sightings.c.label).join(
            sightings, same_leaf_and_day(sightings, observations)
        )
        if not (shown := connection.execute(query.where(has_key(observations, key))).first()):
            continue
        if action == "undo":
            connection.execute(delete(reviews).where(reviews.c.leaf == shown.leaf))
        else:
            if action == "confirm" and not (label := shown.label or shown.best):
                raise HubError("A leaf with no diagnosis cannot be confirmed. Give it a class instead.")
            same_day = select(observations.c.seq).where(
                observations.c.leaf == shown.leaf, observations.c.day == shown.day
            )
            connection.execute(delete(reviews).where(reviews.c.leaf == shown.leaf, reviews.c.seq.in_(same_day)))
            diseased = None if label is None else known.get(label, label.casefold() != "healthy")
            upsert(
                connection,
                reviews,
                [{**key._asdict(), "leaf": shown.leaf, "label": label, "diseased": diseased, "time": now}],
            )
            if label:
                want_photo(connection, key)
        touched.append((shown.leaf, shown.day))
    roll_up(connection, touched)
    return len(touched)


def queue_page(connection: Connection, queue: Queue, offset: int, count: int) -> list[QueuedLeaf]:
    """Newest first."""
    page = select(sightings).where(sightings.c.queue == queue.value).order_by(sightings.c.time.desc())
    leaves = page.offset(offset).limit(count).subquery()
    pictured = exists().where(same_observation(photos, observations), photos.c.kind == "thumbnail")
    query = select_fields(QueuedLeaf, leaves, best=observations.c.best, pictured=pictured)
    joined = query.join_from(leaves, observations, same_observation(leaves, observations))
    return fetch(connection, QueuedLeaf, joined.order_by(leaves.c.time.desc()))


def queue_sizes(connection: Connection) -> dict[Queue, int]:
    """Counted up to `MOST_COUNTED`."""
    some = {
        queue: select(sightings.c.queue).where(sightings.c.queue == queue.value).limit(MOST_COUNTED) for queue in Queue
    }
    return {
        queue: connection.scalar(select(func.count()).select_from(rows.subquery())) or 0 for queue, rows in some.items()
    }


def reviewed_photos(connection: Connection) -> list[ReviewedPhoto]:
    """One for each review that gave a label."""
    held = exists().where(same_observation(photos, reviews), photos.c.kind == "full")
    gone = exists().where(same_observation(wanted_photos, reviews), wanted_photos.c.gone)
    query = select_fields(ReviewedPhoto, reviews, held=held, gone=gone).where(reviews.c.label.is_not(None))
    return fetch(connection, ReviewedPhoto, query.order_by(reviews.c.station, reviews.c.stream, reviews.c.seq))
