"""`sightings` is a materialised view of readings, reviews and corrections, kept up in the same transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import fields

from sqlalchemy import ColumnElement, Connection, Table, delete, select

from leafwatch.hub.store.catalogue import Catalogue
from leafwatch.hub.store.correction_tables import corrections
from leafwatch.hub.store.sql import AnyRow, among, chunks, new_id, plain_rows, same_reading, upsert
from leafwatch.hub.store.tables import blocks, readings, reviews, sightings, stations
from leafwatch.hub.verdicts import Correction, Finding, Reading, Review, Sighting, days_correction, settle, vote

SIGHTINGS = select(*(sightings.c[column.name] for column in fields(Sighting)))

_OF_A_READING = ("symptomatic", "present", "severity", "found", "label", "parts")
_READINGS = select(*(readings.c[name] for name in ("leaf", "block", "day", *Reading._fields[:-2], *_OF_A_READING)))
_REVIEWS = (
    select(readings, reviews.c.symptomatic.label("given"), reviews.c.names, reviews.c.number)
    .join_from(reviews, readings, same_reading(reviews, readings))
    .order_by(reviews.c.number)
)
_CORRECTIONS = (
    select(*(readings.c[name] for name in ("station", "stream", "seq", "place", "leaf", "block", "day")))
    .add_columns(*(corrections.c[name] for name in Correction._fields))
    .join_from(corrections, readings, same_reading(corrections, readings))
    .order_by(corrections.c.number)
)

StoredReviews = Sequence[AnyRow]


def reviews_in_force(connection: Connection, *conditions: ColumnElement[bool]) -> dict[str, StoredReviews]:
    """By leaf, in the order made, each with its reading. A photo's last review replaces its earlier ones."""
    found: dict[str, dict[object, AnyRow]] = defaultdict(dict)
    for row in connection.execute(_REVIEWS.where(*conditions)):
        found[row.leaf].pop(row[:4], None)
        found[row.leaf][row[:4]] = row
    return {leaf: list(rows.values()) for leaf, rows in found.items()}


def corrections_in_force(connection: Connection, leaves: Sequence[str]) -> dict[AnyRow, Correction]:
    """Each reading's last, by its station, stream, seq, place, leaf, block and day."""
    rows = connection.execute(_CORRECTIONS.where(among(connection, readings.c.leaf, leaves)))
    return {row[:7]: Correction._make(row[7:]) for row in rows}


def finding_of(reading: AnyRow, crop: str, catalogue: Catalogue) -> Finding:
    return Finding(reading.symptomatic, catalogue.ids(crop, reading.present), reading.severity, reading.found)


def in_crop(stored: StoredReviews, crop: str, catalogue: Catalogue) -> list[Review]:
    return [
        Review(
            row.time,
            row.day,
            finding_of(row, crop, catalogue),
            Finding(row.given, catalogue.ids(crop, row.names) if row.given else (), counts=row.given is not None),
            row.number,
        )
        for row in stored
    ]


def block_crops(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    queries = (
        select(blocks.c.id, blocks.c.crop).where(among(connection, blocks.c.id, some)) for some in chunks(list(ids))
    )
    return {row.id: row.crop for query in queries for row in connection.execute(query)}


def count_new_readings(connection: Connection, first_days: Mapping[str, int], revised: Set[str]) -> None:
    """Bring these leaves up to date, from these days on. `revised` are stations whose revision is new already."""
    by_day = defaultdict(list)
    for leaf, day in first_days.items():
        by_day[day].append(leaf)
    catalogue = Catalogue(connection)
    for day, leaves in by_day.items():
        for some in chunks(leaves):
            revise(connection, stations, _count(connection, catalogue, some, day) - revised)


def recount(connection: Connection, leaves: Iterable[str]) -> None:
    """Work these leaves out afresh, after any change to their facts."""
    catalogue = Catalogue(connection)
    for some in chunks(sorted(set(leaves))):
        own = sightings.c.leaf.in_(some)
        for table, column in ((blocks, sightings.c.block), (stations, sightings.c.station)):
            revise(connection, table, connection.scalars(select(column).where(own).distinct()).all())
        connection.execute(delete(sightings).where(own))
        revise(connection, stations, _count(connection, catalogue, some, 0))


def recount_everything(connection: Connection) -> None:
    connection.execute(delete(sightings))
    recount(connection, connection.scalars(select(readings.c.leaf).distinct()))


def _count(connection: Connection, catalogue: Catalogue, leaves: Sequence[str], first_day: int) -> set[str]:
    """Earlier days are not read. Returns the stations that saw the leaves."""
    rows = connection.execute(
        _READINGS.where(among(connection, readings.c.leaf, leaves), readings.c.day >= first_day)
    ).all()
    reviewed = reviews_in_force(connection, among(connection, readings.c.leaf, leaves))
    corrected = _corrected_days(connection, leaves)
    crops = block_crops(connection, {row[1] for row in rows})
    photos: dict[tuple[str, str], dict[int, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    ids: dict[object, tuple[str, ...]] = {}
    for leaf, block, day, *photo, symptomatic, present, severity, found, label, parts in rows:
        if (names := (crops[block], present, label)) not in ids:
            _learn(catalogue, crops[block], present or filter(None, [label]), diseased=bool(present))
            ids[names] = catalogue.ids(crops[block], present)
        finding = Finding(symptomatic, ids[names], severity, found)
        shares = _shares(catalogue, crops[block], present, parts) if parts else ()
        photos[leaf, block][day].append(Reading._make([*photo, finding, shares]))
    # Each leaf's last sighting before the first day, and all from then on.
    query = SIGHTINGS.where(among(connection, sightings.c.leaf, leaves), sightings.c.until >= first_day)
    stored = {row[:3]: row for row in plain_rows(connection, query)}
    earlier = {key[:2]: Sighting(*row) for key, row in stored.items() if key[2] < first_day}
    settled = []
    for (leaf, block), by_day in photos.items():
        for review in reviewed.get(leaf, ()):
            _learn(catalogue, crops[block], review.present, diseased=True)
            _learn(catalogue, crops[block], review.names, diseased=bool(review.given))
        days, before = [vote(leaf, block, day, by_day[day]) for day in sorted(by_day)], earlier.get((leaf, block))
        settle(days, in_crop(reviewed.get(leaf, ()), crops[block], catalogue), before, corrected.get((leaf, block), {}))
        settled += [before, *days] if before else days
    changed = (one for one in settled if stored.get((one.leaf, one.block, one.day)) != tuple(vars(one).values()))
    upsert(connection, sightings, [vars(one) for one in changed])
    revise(connection, blocks, list(crops))
    return {one.station for days in photos.values() for some in days.values() for one in some}


def _corrected_days(connection: Connection, leaves: Sequence[str]) -> dict[tuple[str, str], dict[int, Correction]]:
    """By leaf and block."""
    found: dict[tuple[str, str], dict[int, list[Correction]]] = defaultdict(lambda: defaultdict(list))
    for (*_, leaf, block, day), correction in corrections_in_force(connection, leaves).items():
        found[leaf, block][day].append(correction)
    return {key: {day: days_correction(some) for day, some in days.items()} for key, days in found.items()}


def _shares(catalogue: Catalogue, crop: str, names: Sequence[str], parts: Sequence[float]) -> tuple[float, ...]:
    """For each class, in the order of `Catalogue.ids`. Names that have been merged pool their parts."""
    pooled = defaultdict[tuple[str, ...], float](float)
    for name, part in zip(names, parts, strict=True):
        pooled[catalogue.ids(crop, [name])] += part
    whole = sum(parts)
    return tuple(round(part / whole, 6) for part in pooled.values()) if whole and len(pooled) > 1 else ()


def revise(connection: Connection, table: Table, ids: Collection[str]) -> None:
    """Of blocks or stations, so that what is remembered of them is worked out again."""
    for some in chunks(list(ids)):
        connection.execute(table.update().where(among(connection, table.c.id, some)).values(revision=new_id()))


def _learn(catalogue: Catalogue, crop: str, names: Iterable[str], *, diseased: bool) -> None:
    for name in names:
        catalogue.learn(crop, name, diseased=diseased)
