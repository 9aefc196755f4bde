"""People's verdicts on leaves. The model's own label is never changed."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import Connection, delete, exists, func, select

from leafwatch.hub.errors import HubError
from leafwatch.hub.store.database import Key, Record, has_key, same_leaf_and_day, same_observation, upsert
from leafwatch.hub.store.intake import learn_classes
from leafwatch.hub.store.photos import want_photo
from leafwatch.hub.store.rollup import roll_up
from leafwatch.hub.store.tables import classes, observations, photos, reviews, sightings, wanted_photos
from leafwatch.hub.text import known_spelling, tidy
from leafwatch.hub.verdicts import Queue

Action = Literal["confirm", "healthy", "relabel", "discard", "undo"]

MOST_COUNTED = 1000


def list_classes(connection: Connection) -> dict[str, bool]:
    """Whether each is a disease. A farm with no model yet has the healthy class all the same."""
    known = {row.name: row.diseased for row in connection.execute(select(classes).order_by(classes.c.name))}
    return known if False in known.values() else {"healthy": False} | known


def review(connection: Connection, keys: Sequence[Key], action: Action, typed: str, now: float) -> int:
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


def queue_page(connection: Connection, queue: Queue, offset: int, count: int) -> Sequence[Record]:
    """Leaves, newest first, each with the frame that stands for it."""
    page = select(sightings).where(sightings.c.queue == queue.value).order_by(sightings.c.time.desc())
    leaves = page.offset(offset).limit(count).subquery()
    pictured = exists().where(same_observation(photos, observations), photos.c.kind == "thumbnail")
    query = select(leaves, observations.c.best, observations.c.reason, pictured.label("pictured"))
    joined = query.join(observations, same_observation(leaves, observations))
    return connection.execute(joined.order_by(leaves.c.time.desc())).all()


def queue_sizes(connection: Connection) -> dict[Queue, int]:
    """Counted up to `MOST_COUNTED`."""
    some = {
        queue: select(sightings.c.queue).where(sightings.c.queue == queue.value).limit(MOST_COUNTED) for queue in Queue
    }
    return {
        queue: connection.scalar(select(func.count()).select_from(rows.subquery())) or 0 for queue, rows in some.items()
    }


def reviewed_photos(connection: Connection) -> Sequence[Record]:
    """Each labelled review, with whether its full photo is `held`, or `gone` from its station."""
    held = exists().where(same_observation(photos, reviews), photos.c.kind == "full")
    gone = exists().where(same_observation(wanted_photos, reviews), wanted_photos.c.gone)
    query = select(reviews, held.label("held"), gone.label("gone")).where(reviews.c.label.is_not(None))
    return connection.execute(query.order_by(reviews.c.station, reviews.c.stream, reviews.c.seq)).all()
