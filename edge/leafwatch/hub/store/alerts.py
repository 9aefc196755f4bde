"""What is stored of alerts: that they were raised, told, acknowledged and ended."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from leafwatch.hub.outbreaks import Level
from leafwatch.hub.store.sql import among, fetch, select_fields, upsert
from leafwatch.hub.store.tables import alerts, notices, targets

OUTBREAK = "outbreak"


class Ending(StrEnum):
    OVER = "over"
    NOT_SEEN = "not seen for 7 days"
    UNWATCHED = "no longer watched"
    CORRECTED = "withdrawn after a correction"
    MERGED = "merged with another"
    CLOSED = "closed"


class Subject(NamedTuple):
    kind: str
    subject: str  # a block for an outbreak, otherwise a station or the hub
    disease: str = ""


class Alert(NamedTuple):
    id: str
    kind: str
    subject: str
    disease: str
    title: str
    body: str
    opened: float
    told: float
    level: Level | None = None  # when people were last told
    acknowledged: float | None = None
    ended: float | None = None
    ending: str | None = None
    met: int | None = None  # the last day on which an outbreak met its rule
    judged: int | None = None  # of how many leaves
    stations: tuple[str, ...] | None = None  # and which stations showed it

    @property
    def about(self) -> Subject:
        return Subject(self.kind, self.subject, self.disease)


def list_alerts(connection: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    return fetch(
        connection, Alert, select_fields(Alert, alerts).where(*conditions).order_by(alerts.c.opened, alerts.c.id)
    )


def open_alerts(connection: Connection, only: Collection[str] = ()) -> list[Alert]:
    """As they were last saved, oldest first. `only` names the blocks and stations that they may be about."""
    own = [among(connection, alerts.c.subject, only)] if only else []
    return list_alerts(connection, alerts.c.ended.is_(None), *own)


def ended_alerts(connection: Connection, count: int) -> list[Alert]:
    query = select_fields(Alert, alerts).where(alerts.c.ended.is_not(None)).order_by(alerts.c.ended.desc())
    return fetch(connection, Alert, query.limit(count))


def next_ids(connection: Connection, subjects: Iterable[Subject]) -> dict[Subject, str]:
    """For new alerts. Each is the same until it is saved, so an alert that cannot be saved is still sent only once."""
    if not (wanted := list(subjects)):
        return {}
    ids = {one: hashlib.sha256(repr(one).encode()).hexdigest()[:16] for one in wanted}
    taken = set(connection.scalars(select(alerts.c.id)))
    for one in wanted:
        while ids[one] in taken:
            ids[one] = hashlib.sha256(ids[one].encode()).hexdigest()[:16]
    return ids


def save_alerts(connection: Connection, changed: Iterable[Alert], to_tell: Iterable[Alert]) -> None:
    rows = [one._asdict() for one in changed]
    upsert(connection, alerts, rows)
    withdrawn = [row["id"] for row in rows if row["ending"] in (Ending.CORRECTED, Ending.MERGED, Ending.CLOSED)]
    connection.execute(notices.delete().where(notices.c.alert.in_(withdrawn)))
    queue_notices(connection, to_tell, connection.scalars(select(targets.c.id)).all())


def queue_notices(connection: Connection, to_tell: Iterable[Alert], addresses: Sequence[str]) -> None:
    rows = [{"alert": one.id, "target": target, "told": one.told} for one in to_tell for target in addresses]
    upsert(connection, notices, rows)


def acknowledge(connection: Connection, alert: str, now: float) -> None:
    connection.execute(
        alerts.update().where(alerts.c.id == alert, alerts.c.acknowledged.is_(None)).values(acknowledged=now)
    )
    connection.execute(notices.delete().where(notices.c.alert == alert))


def close_alert(connection: Connection, alert: str, now: float) -> None:
    found = list_alerts(connection, alerts.c.id == alert, alerts.c.ended.is_(None))
    save_alerts(connection, [one._replace(ended=now, ending=Ending.CLOSED.value) for one in found], ())
