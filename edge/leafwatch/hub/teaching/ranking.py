"""Which leaves would teach a model most: uncertainty sampling, weighted towards scarce classes and towards variety."""

import heapq
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, select

from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.leaves import Card, day_cards
from leafwatch.hub.store.rollup import SIGHTINGS
from leafwatch.hub.store.sql import AnyRow, same_observation, same_reading
from leafwatch.hub.store.summaries import LEAF
from leafwatch.hub.store.tables import blocks, observations, readings, reviews, sightings, wanted_photos
from leafwatch.hub.store.teaching_tables import upload_labels, uploads
from leafwatch.hub.verdicts import Queue, Sighting
from leafwatch.training.examples import USEFUL_PHOTOS

QUEUES = (Queue.UNSURE, Queue.DISEASED, Queue.HEALTHY)

_NEWEST = 300  # of each queue are weighed
_CLEAR_SIDE = 200  # pixels; a smaller leaf shows less
_SIDE_LEAF = 0.45  # the worth of one that is not its photo's most prominent
_SAME_PHOTO, _SAME_DAY = 0.75, 0.96  # what is left of a leaf's worth, for each that is offered before it


class Candidate(NamedTuple):
    doubt: float  # from 0 to 1
    clarity: float  # likewise
    likely: Hashable  # its class, as far as can be told
    photo: Hashable
    day: Hashable  # with its station


def most_instructive(candidates: Sequence[Candidate], labelled: Counter[Hashable], count: int) -> list[int]:
    """Their numbers, chosen greedily. Each that is chosen counts as labelled, so that its like must wait."""
    labelled, photos, days = labelled.copy(), Counter[Hashable](), Counter[Hashable]()

    def worth(number: int) -> float:
        one = candidates[number]
        scarcity = USEFUL_PHOTOS / (USEFUL_PHOTOS + labelled[one.likely])
        return (one.doubt + scarcity) * one.clarity * _SAME_PHOTO ** photos[one.photo] * _SAME_DAY ** days[one.day]

    # A worth can only fall, so the one on top of the heap is the best if its own has not.
    left, chosen = sorted((-worth(number), number) for number in range(len(candidates))), list[int]()
    while left and len(chosen) < count:
        while (now := (-worth(left[0][1]), left[0][1])) != left[0]:
            heapq.heapreplace(left, now)
        chosen.append(best := heapq.heappop(left)[1])
        labelled[candidates[best].likely] += 1
        photos[candidates[best].photo] += 1
        days[candidates[best].day] += 1
    return chosen


def instructive_cards(
    connection: Connection, catalogue: Catalogue, filters: Sequence[ColumnElement[bool]], count: int
) -> list[Card]:
    """`filters` are conditions on sightings."""
    gone = exists().where(same_observation(wanted_photos, sightings), wanted_photos.c.gone)
    extra = blocks.c.crop, readings.c.box, readings.c.best, observations.c.confidence, gone.label("gone")
    query = SIGHTINGS.add_columns(*extra).join(readings, same_reading(readings, sightings))
    query = query.join(observations, same_observation(observations, sightings)).join(blocks, blocks.c.id == LEAF.block)
    query = query.order_by(LEAF.time.desc(), LEAF.block.desc()).limit(_NEWEST)
    rows = [row for one in QUEUES for row in connection.execute(query.where(LEAF.queue == one.value, *filters)).all()]
    chosen = most_instructive([_candidate(row, catalogue) for row in rows], _labels(connection, catalogue), count)
    return day_cards(connection, catalogue, [Sighting(*rows[number][: -len(extra)]) for number in chosen])


def _candidate(row: AnyRow, catalogue: Catalogue) -> Candidate:
    if row.queue == Queue.UNSURE:
        doubt = 1.0 if row.symptomatic else 0.8
    else:
        agreeing = max(row.name_votes, default=0) if row.diseases else row.healthy_photos
        sure = row.confidence if row.among == 1 and row.confidence is not None else 1
        doubt = min(0.7, 2 * (1 - min(sure, agreeing / row.photos)))
    clarity = min(1, max(row.box[2] - row.box[0], row.box[3] - row.box[1]) / _CLEAR_SIDE) if row.box else 1
    clarity *= (_SIDE_LEAF if row.place else 1) * (not row.gone)
    likely = row.diseases[:1] or catalogue.ids(row.crop, filter(None, [row.best])) or (row.crop, row.symptomatic)
    return Candidate(doubt, clarity, likely, (row.station, row.stream, row.seq), (row.station, row.day))


def _labels(connection: Connection, catalogue: Catalogue) -> Counter[Hashable]:
    """Roughly how many each class has: a review that a later one overrules still counts."""
    reviewed = select(blocks.c.crop, reviews.c.names, func.count(readings.c.leaf.distinct()))
    reviewed = reviewed.join_from(reviews, readings, same_reading(reviews, readings))
    reviewed = reviewed.join(blocks, blocks.c.id == readings.c.block).group_by(blocks.c.crop, reviews.c.names)
    uploaded = select(uploads.c.crop, upload_labels.c.names, func.count()).group_by(
        uploads.c.crop, upload_labels.c.names
    )
    uploaded = uploaded.join_from(upload_labels, uploads, uploads.c.id == upload_labels.c.upload)
    found = Counter[Hashable]()
    for crop, names, count in (*connection.execute(reviewed), *connection.execute(uploaded)):
        found[catalogue.ids(crop, names[:1])] += count
    return found
