"""Pictures: thumbnails for a while, and the full photos of reviewed leaves for good."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, exists, select

from leafwatch.hub.store.database import ObservationKey, has_key, insert_new, same_observation
from leafwatch.hub.store.tables import photos, reviews, stations, wanted_photos
from leafwatch.protocol.observation import Pictures

KINDS = ("thumbnail", "overlay", "full")
THUMBNAILS_KEPT = 20_000

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 20, 3600
_ASKED_AT_ONCE = 20


def store_pictures(connection: Connection, pictures: Pictures, now: float) -> None:
    key = ObservationKey(pictures.station, pictures.stream, pictures.seq)
    if pictures.size == "thumbnail":
        store_jpegs(connection, key, {"thumbnail": pictures.photo, "overlay": pictures.overlay}, now)
    elif pictures.photo is None:
        connection.execute(wanted_photos.update().where(has_key(wanted_photos, key)).values(gone=True))
    elif connection.execute(delete(wanted_photos).where(has_key(wanted_photos, key))).rowcount:
        store_jpegs(connection, key, {"full": pictures.photo}, now)


def store_jpegs(connection: Connection, key: ObservationKey, jpegs: Mapping[str, bytes | None], now: float) -> None:
    rows = [{**key._asdict(), "kind": kind, "received": now, "jpeg": jpeg} for kind, jpeg in jpegs.items() if jpeg]
    insert_new(connection, photos, rows)


def read_jpeg(connection: Connection, key: ObservationKey, kind: str) -> bytes | None:
    return connection.scalar(select(photos.c.jpeg).where(has_key(photos, key), photos.c.kind == kind))


def want_photo(connection: Connection, key: ObservationKey) -> None:
    if not connection.scalar(select(exists().where(has_key(photos, key), photos.c.kind == "full"))):
        insert_new(connection, wanted_photos, [{**key._asdict(), "due": 0.0, "tries": 0, "gone": False}])


def photos_to_ask_for(connection: Connection, now: float) -> list[ObservationKey]:
    """From stations that are online. Each is put off until its next try."""
    query = (
        select(wanted_photos)
        .join(stations, stations.c.id == wanted_photos.c.station)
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
    return keys


def prune_thumbnails(connection: Connection, kept: int = THUMBNAILS_KEPT) -> None:
    newest_first = select(photos.c.received).where(photos.c.kind == "thumbnail").order_by(photos.c.received.desc())
    if (limit := connection.scalar(newest_first.offset(kept).limit(1))) is not None:
        reviewed = exists().where(same_observation(reviews, photos))
        connection.execute(delete(photos).where(photos.c.kind.in_(KINDS[:2]), photos.c.received <= limit, ~reviewed))
