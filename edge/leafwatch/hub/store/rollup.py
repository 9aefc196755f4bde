"""`sightings` is a materialised view of observations and reviews, updated in the transaction that changes them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields

from sqlalchemy import Connection, bindparam, delete, select

from leafwatch.hub.store.database import chunks, fetch, same_observation, select_fields, upsert
from leafwatch.hub.store.tables import observations, reviews, sightings
from leafwatch.hub.verdicts import LeafObservation, Review, Sighting, settle, vote

_OBSERVATIONS = select_fields(LeafObservation, observations)
_SIGHTINGS = select(*(sightings.c[column.name] for column in fields(Sighting)))
_REVIEWS = (
    select(reviews.c.leaf, observations.c.day, reviews.c.label, reviews.c.diseased)
    .join(observations, same_observation(reviews, observations))
    .order_by(reviews.c.time)
)
_FORGET = delete(sightings).where(sightings.c.leaf == bindparam("of"), sightings.c.day == bindparam("on"))


def roll_up(connection: Connection, touched: Iterable[tuple[str, int]]) -> None:
    """Recompute the sightings of these (leaf, day) pairs, and the verdicts of those leaves on every day."""
    days_of = defaultdict(set)
    for leaf, day in touched:
        days_of[leaf].add(day)
    # In order of time, so that one query need not span both a backlog and today.
    for leaves in chunks(sorted(days_of, key=lambda leaf: min(days_of[leaf]))):
        _roll_up(connection, {leaf: days_of[leaf] for leaf in leaves})


def _roll_up(connection: Connection, days_of: Mapping[str, set[int]]) -> None:
    leaves = list(days_of)
    stored = {
        (row[0], row[1]): tuple(row) for row in connection.execute(_SIGHTINGS.where(sightings.c.leaf.in_(leaves)))
    }
    days = defaultdict(list)
    for (leaf, day), row in stored.items():
        if day not in days_of[leaf]:
            days[leaf].append(Sighting(*row))
    for (leaf, _), photos in _observations_by_leaf_and_day(connection, days_of).items():
        days[leaf].append(vote(photos))
    reviews_of = defaultdict(list)
    for leaf, *review in connection.execute(_REVIEWS.where(reviews.c.leaf.in_(leaves))):
        reviews_of[leaf].append(Review(*review))

    changed = []
    for leaf, found in days.items():
        found.sort(key=lambda sighting: sighting.day)
        settle(found, reviews_of[leaf])
        changed += [vars(one) for one in found if stored.pop((leaf, one.day), None) != tuple(vars(one).values())]
    upsert(connection, sightings, changed)
    if stored:  # days whose photos went to another day when their time was repaired
        connection.execute(_FORGET, [{"of": leaf, "on": day} for leaf, day in stored])


def _observations_by_leaf_and_day(
    connection: Connection, days_of: Mapping[str, set[int]]
) -> dict[tuple[str, int], list[LeafObservation]]:
    every_day = set().union(*days_of.values())
    query = _OBSERVATIONS.where(
        observations.c.leaf.in_(list(days_of)), observations.c.day.between(min(every_day), max(every_day))
    )
    found = defaultdict(list)
    for photo in fetch(connection, LeafObservation, query):
        if photo.day in days_of[photo.leaf]:
            found[photo.leaf, photo.day].append(photo)
    return found
