"""Telling people, through Apprise. A notice stays in the database until it has been delivered."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import apprise
from sqlalchemy import Connection

from leafwatch.hub.errors import HubError
from leafwatch.hub.store.database import Database, fetch, insert_new, select_fields
from leafwatch.hub.store.tables import alerts, notices, targets

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 10, 1800
_LISTED = 20
_MAX_URL = 2000

logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages can quote a token


class Target(NamedTuple):
    id: str
    url: str
    delivered: float | None
    failed: float | None


class _Notice(NamedTuple):
    """An alert that a target has yet to be told of."""

    alert: str
    target: str
    told: float
    due: float
    tries: int
    title: str
    body: str
    ended: float | None


def add_target(connection: Connection, url: str) -> None:
    url = url.strip()
    if len(url) > _MAX_URL or not url.isprintable() or not apprise.Apprise.instantiate(url):
        raise HubError("That is not an Apprise address. One looks like ntfy://my-topic or tgram://TOKEN/CHAT.")
    insert_new(connection, targets, [{"id": hashlib.sha256(url.encode()).hexdigest()[:16], "url": url}])


def remove_target(connection: Connection, target: str) -> None:
    connection.execute(notices.delete().where(notices.c.target == target))
    connection.execute(targets.delete().where(targets.c.id == target))


def list_targets(connection: Connection) -> list[Target]:
    return fetch(connection, Target, select_fields(Target, targets).order_by(targets.c.url))


def describe(url: str) -> str:
    """The service and its host. For many services, the rest of the address is a secret."""
    service = apprise.Apprise.instantiate(url)
    if not service:
        return "an address that Apprise no longer knows"
    host = str(getattr(service, "host", ""))
    return f"{service.service_name} ({host})" if "." in host and "_" not in host else str(service.service_name)


def send(database: Database, target: Target, title: str, body: str, now: float) -> bool:
    sender = apprise.Apprise(target.url)
    try:
        delivered = bool(sender.notify(body, f"Leafwatch: {title}", body_format=apprise.NotifyFormat.TEXT))
    except Exception:  # a plug-in's own failure
        delivered = False
    with database.write() as connection:
        outcome = {"delivered": now, "failed": None} if delivered else {"failed": now}
        connection.execute(targets.update().where(targets.c.id == target.id).values(outcome))
    return delivered


def send_due_notices(database: Database, now: float) -> None:
    """All that a target is owed go in one message."""
    with database.read() as connection:
        owed = defaultdict(list)
        query = select_fields(_Notice, notices, title=alerts.c.title, body=alerts.c.body, ended=alerts.c.ended)
        query = query.join_from(notices, alerts, alerts.c.id == notices.c.alert)
        for notice in fetch(connection, _Notice, query.order_by(notices.c.told)):
            owed[notice.target].append(notice)
        due = [one for one in list_targets(connection) if any(notice.due <= now for notice in owed[one.id])]
    for target in due:
        delivered = send(database, target, *_compose(owed[target.id]), now)
        with database.write() as connection:
            for notice in owed[target.id]:
                same = notices.c.alert == notice.alert, notices.c.target == target.id, notices.c.told == notice.told
                wait = min(_FIRST_RETRY_SECONDS * 2 ** min(notice.tries, 20), _LONGEST_RETRY_SECONDS)
                later = notices.update().values(due=now + wait, tries=notice.tries + 1)
                connection.execute((notices.delete() if delivered else later).where(*same))


def _compose(owed: Sequence[_Notice]) -> tuple[str, str]:
    bodies = [notice.body + (" It is over now." if notice.ended else "") for notice in owed]
    if len(owed) == 1:
        return owed[0].title, bodies[0]
    lines = [f"{notice.title}. {body}" for notice, body in zip(owed[:_LISTED], bodies, strict=False)]
    return f"{len(owed)} alerts", "\n".join(lines + ["The rest are on the dashboard."] * (len(owed) > _LISTED))
