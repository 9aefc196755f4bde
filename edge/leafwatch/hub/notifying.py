"""Telling people, through Apprise. A notice stays in the database until it has been delivered."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import apprise
from apprise.attachment.memory import AttachMemory
from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from leafwatch.hub.days import day_of
from leafwatch.hub.store.alerts import OUTBREAK, Alert, list_alerts
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.leaves import worst_picture
from leafwatch.hub.store.tables import alerts, notices
from leafwatch.hub.store.targets import Target, list_targets, note_delivery

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 10, 1800
_LISTED = 20

Telling = tuple[str, bool]  # an alert's id, and whether it is told as worse


def send(url: str, title: str, body: str, jpeg: bytes | None = None) -> bool:
    """In several parts if the service needs that. A picture that it refuses must not hold the words back."""
    if not (service := apprise.Apprise.instantiate(url)):
        return False
    title = f"Leafwatch: {title}"
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.SPLIT
    # Only with a message of one part, so that trying again without it repeats nothing.
    takes_picture = service.attachment_support and len(title) + len(body) < service.body_maxlen
    pictures = [AttachMemory(jpeg, "leaf.jpg", "image/jpeg")] if jpeg and takes_picture else []
    for picture in (*pictures, None):
        with suppress(Exception):  # a plug-in's own failure
            sender = apprise.Apprise(service)
            if sender.notify(body, title, body_format=apprise.NotifyFormat.TEXT, attach=picture):
                return True
    return False


@dataclass
class _Line:
    """What is remembered of one address. It is in memory, so that it holds with a full disk too."""

    delivered: set[Telling] = field(default_factory=set)  # and not yet struck from the database
    tried: set[Telling] = field(default_factory=set)
    failures: int = 0
    due: float = 0.0


class Notifier:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lines: dict[str, _Line] = defaultdict(_Line)

    def send_due(self, now: float, unsaved: Sequence[Alert] = ()) -> None:
        """All that an address is owed go in one message. `unsaved` are alerts that the database could not take."""
        with self._database.read() as connection:
            addresses, queued = list_targets(connection), connection.execute(select(notices)).all()
            stored = {one.id: one for one in list_alerts(connection, alerts.c.id.in_(select(notices.c.alert)))}
        for target in addresses:
            owed = {row.alert: stored[row.alert] for row in queued if row.target == target.id}
            self._serve(target, list((owed | {one.id: one for one in unsaved}).values()), now)

    def _serve(self, target: Target, owed: Sequence[Alert], now: float) -> None:
        line, outcome = self._lines[target.id], None
        line.delivered &= set(map(_telling, owed))
        waiting = sorted((one for one in owed if _telling(one) not in line.delivered), key=lambda one: one.told)
        tellings = set(map(_telling, waiting))
        if waiting and (tellings - line.tried or not 0 < line.due - now <= _LONGEST_RETRY_SECONDS):
            with self._database.read() as connection:
                jpeg = _picture(connection, waiting, now)
            if outcome := send(target.url, *_compose(waiting), jpeg):
                line.delivered, line.tried, line.failures = line.delivered | tellings, set(), 0
            else:
                line.due = now + min(_FIRST_RETRY_SECONDS * 2 ** min(line.failures, 20), _LONGEST_RETRY_SECONDS)
                line.tried, line.failures = tellings, line.failures + 1
        if outcome is not None or line.delivered:
            with suppress(DBAPIError), self._database.write() as connection:
                note_delivery(connection, target.id, now, delivered=not line.failures)
                for one in owed:
                    if _telling(one) in line.delivered:
                        same = notices.c.alert == one.id, notices.c.target == target.id, notices.c.told <= one.told
                        connection.execute(notices.delete().where(*same))


def _telling(alert: Alert) -> Telling:
    return alert.id, alert.told > alert.opened


def _picture(connection: Connection, owed: Sequence[Alert], now: float) -> bytes | None:
    outbreaks = (one for one in owed if one.kind == OUTBREAK)
    return next(
        filter(None, (worst_picture(connection, one.subject, one.disease, day_of(now)) for one in outbreaks)), None
    )


def _compose(owed: Sequence[Alert]) -> tuple[str, str]:
    bodies = [one.body + (f" It has ended since: {one.ending}." if one.ended else "") for one in owed]
    if len(owed) == 1:
        return owed[0].title, bodies[0]
    lines = [f"{one.title}. {body}" for one, body in zip(owed[:_LISTED], bodies, strict=False)]
    return f"{len(owed)} alerts", "\n".join(lines + ["The rest are on the dashboard."] * (len(owed) > _LISTED))
