"""Pictures: those of reviewed, corrected and scouted leaves for good, and the others for a while."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, case, delete, exists, or_, select

from leafwatch.hub.curves import SCOUT
from leafwatch.hub.store.correction_tables import Outcome, corrections, rescore_photos
from leafwatch.hub.store.filing import last_ids
from leafwatch.hub.store.sql import ObservationKey, chunks, has_key, insert_new, same_observation
from leafwatch.hub.store.tables import photos, reviews, stations, wanted_photos
from leafwatch.protocol.observation import Pictures

SMALL, LARGE = ("thumbnail", "overlay"), ("full", "full-overlay")  # a photo and its overlay
THUMBNAILS_KEPT = 20_000
FULL_PHOTOS_KEPT = 200  # that were fetched only to be looked at

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 20, 3600
_ASKED_AT_ONCE = 20
_KEYS_AT_ONCE = 25  # every mixture of their parts is looked up


def store_pictures(connection: Connection, pictures: Pictures, now: float) -> None:
    key = ObservationKey(pictures.station, pictures.stream, pictures.seq)
    if pictures.size == "photo":
        key = _as_asked_for(connection, key)
    if pictures.size == "thumbnail":
        store_jpegs(connection, key, {"thumbnail": pictures.photo, "overlay": pictures.overlay}, now)
    elif pictures.photo is None:
        connection.execute(wanted_photos.update().where(has_key(wanted_photos, key)).values(gone=True))
    elif connection.execute(delete(wanted_photos).where(has_key(wanted_photos, key))).rowcount:
        store_jpegs(connection, key, {"full": pictures.photo, "full-overlay": pictures.overlay}, now)


def _as_asked_for(connection: Connection, key: ObservationKey) -> ObservationKey:
    """A station sends a photo under its present id, also one that it took under a former."""
    wanted = select(wanted_photos.c.station).where(wanted_photos.c.stream == key.stream, wanted_photos.c.seq == key.seq)
    present = last_ids(connection)
    return next(
        (key._replace(station=one) for one in connection.scalars(wanted) if present.get(one) == key.station), key
    )


def store_jpegs(connection: Connection, key: ObservationKey, jpegs: Mapping[str, bytes | None], now: float) -> None:
    rows = [{**key._asdict(), "kind": kind, "received": now, "jpeg": jpeg} for kind, jpeg in jpegs.items() if jpeg]
    insert_new(connection, photos, rows)


def read_jpeg(connection: Connection, key: ObservationKey, kind: str) -> bytes | None:
    return connection.scalar(select(photos.c.jpeg).where(has_key(photos, key), photos.c.kind == kind))


def kinds_held(connection: Connection, keys: Iterable[ObservationKey]) -> dict[ObservationKey, set[str]]:
    held: dict[ObservationKey, set[str]] = {key: set() for key in keys}
    query = select(photos.c.station, photos.c.stream, photos.c.seq, photos.c.kind)
    for some in chunks(list(held), _KEYS_AT_ONCE):
        near = (photos.c[name].in_({key[part] for key in some}) for part, name in enumerate(ObservationKey._fields))
        for *key, kind in connection.execute(query.where(*near)):
            held.get(ObservationKey(*key), set()).add(kind)
    return held


def is_gone(connection: Connection, key: ObservationKey) -> bool:
    """Whether its station has said that it no longer has the full photo."""
    return bool(connection.scalar(select(wanted_photos.c.gone).where(has_key(wanted_photos, key))))


def want_photo(connection: Connection, key: ObservationKey) -> None:
    if not connection.scalar(select(exists().where(has_key(photos, key), photos.c.kind == "full"))):
        insert_new(connection, wanted_photos, [{**key._asdict(), "due": 0.0, "tries": 0, "gone": False}])


def photos_to_ask_for(connection: Connection, now: float) -> list[ObservationKey]:
    """From stations that are online, by their present ids. Each is put off until its next try."""
    present = last_ids(connection)
    asked = (
        case(present, value=wanted_photos.c.station, else_=wanted_photos.c.station)
        if present
        else wanted_photos.c.station
    )
    query = (
        select(wanted_photos)
        .join(stations, stations.c.id == asked)
        .where(wanted_photos.c.due <= now, ~wanted_photos.c.gone, stations.c.online)
        .order_by(wanted_photos.c.due)
    )
    keys = []
    for row in connection.execute(query.limit(_ASKED_AT_ONCE)).all():
        keys.append(ObservationKey(row.station, row.stream, row.seq))
        due = now + min(_FIRST_RETRY_SECONDS * 2 ** min(row.tries, 20), _LONGEST_RETRY_SECONDS)
        connection.execute(
            wanted_photos.update().where(has_key(wanted_photos, keys[-1])).values(due=due, tries=row.tries + 1)
        )
    return [key._replace(station=present.get(key.station, key.station)) for key in keys]


def prune_pictures(connection: Connection, thumbnails: int = THUMBNAILS_KEPT, full: int = FULL_PHOTOS_KEPT) -> None:
    """Keep so many of the newest, besides those that are kept for good, and those that a re-score has yet to judge."""
    awaited = exists().where(same_observation(rescore_photos, photos), rescore_photos.c.outcome == Outcome.WAITING)
    spoken_for = or_(*(exists().where(same_observation(said, photos)) for said in (reviews, corrections)))
    passing = photos.c.station != SCOUT, ~spoken_for, ~awaited
    for kinds, kept in ((SMALL, thumbnails), (LARGE, full)):
        newest = select(photos.c.received).where(photos.c.kind == kinds[0], *passing).order_by(photos.c.received.desc())
        if (limit := connection.scalar(newest.offset(kept).limit(1))) is not None:
            connection.execute(delete(photos).where(photos.c.kind.in_(kinds), photos.c.received <= limit, *passing))
