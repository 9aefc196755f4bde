"""The addresses to which alerts go."""

import hashlib
import logging
from typing import NamedTuple

import apprise
from sqlalchemy import Connection

from leafwatch.hub.errors import FieldError
from leafwatch.hub.store.alerts import open_alerts, queue_notices
from leafwatch.hub.store.sql import fetch, select_fields, upsert
from leafwatch.hub.store.tables import notices, targets
from leafwatch.hub.text import tidy

_MAX_URL = 2000

logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages can quote a token


class Target(NamedTuple):
    id: str
    url: str
    delivered: float | None
    failed: float | None
    name: str | None

    def __str__(self) -> str:
        """Its name or the start of its id, its service and its host. The rest of an address is often a secret."""
        if not (service := apprise.Apprise.instantiate(self.url)):
            return self.name or "An address that Apprise no longer knows"
        host = str(getattr(service, "host", ""))
        words = f"{service.service_name} ({host})" if "." in host and "_" not in host else str(service.service_name)
        return f"{self.name}: {words}" if self.name else f"{words} #{self.id[:4]}"


def add_target(connection: Connection, url: str, name: str = "") -> None:
    """A new address is told of the alerts that are open and not acknowledged. A known one is only renamed."""
    url = url.strip()
    if len(url) > _MAX_URL or not url.isprintable() or not apprise.Apprise.instantiate(url):
        raise FieldError("url", "That is not an Apprise address. One looks like ntfy://my-topic or tgram://TOKEN/CHAT.")
    target = hashlib.sha256(url.encode()).hexdigest()[:16]
    if target not in {one.id for one in list_targets(connection)}:
        queue_notices(connection, (one for one in open_alerts(connection) if not one.acknowledged), [target])
    upsert(connection, targets, [{"id": target, "url": url, "name": tidy(name, "name", required=False) or None}])


def remove_target(connection: Connection, target: str) -> None:
    connection.execute(notices.delete().where(notices.c.target == target))
    connection.execute(targets.delete().where(targets.c.id == target))


def list_targets(connection: Connection) -> list[Target]:
    return fetch(connection, Target, select_fields(Target, targets).order_by(targets.c.name, targets.c.url))


def note_delivery(connection: Connection, target: str, now: float, *, delivered: bool) -> None:
    outcome = {"delivered": now, "failed": None} if delivered else {"failed": now}
    connection.execute(targets.update().where(targets.c.id == target).values(outcome))
