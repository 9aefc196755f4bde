"""When to raise an alert, when to raise it again, and when it is over."""

import secrets
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple, TypedDict

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, select

from leafwatch.hub.condition import condition_of, low_disk_megabytes
from leafwatch.hub.days import DAY, HOUR, day_of
from leafwatch.hub.store import summaries
from leafwatch.hub.store.database import fetch, select_fields, upsert
from leafwatch.hub.store.settings import BlockSettings, block_settings
from leafwatch.hub.store.stations import list_stations
from leafwatch.hub.store.tables import alerts, notices, targets
from leafwatch.hub.text import leaves
from leafwatch.hub.verdicts import STEADY_VOTES

Subject = tuple[str, str, str]  # kind, block or station, and disease

_BLIND_SECONDS = HOUR


class Thresholds(BaseModel):
    """Of one block."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    frames: int = Field(default=6, ge=1, le=1000, description="Confident photos of one leaf")
    leaves: int = Field(default=3, ge=1, le=1000, description="Or diseased leaves in a week")
    percent: float = Field(default=10, ge=0, le=100, description="And at least this % of leaves")
    silent_hours: float = Field(default=3, ge=0.01, le=1000, description="Hours until a station is silent")


class Level(TypedDict):
    """How bad an outbreak is."""

    leaves: int
    percent: float
    worst: float | None


class Alert(NamedTuple):
    id: str
    kind: str
    subject: str  # a block for an outbreak, otherwise a station
    disease: str
    title: str
    body: str
    opened: float
    told: float
    level: Level | None  # when people were last told
    acknowledged: float | None
    ended: float | None


class _Finding(NamedTuple):
    title: str
    body: str
    level: Level | None = None


def thresholds_of(block: BlockSettings | None) -> Thresholds:
    return Thresholds.model_validate(block.thresholds) if block and block.thresholds else _DEFAULTS


_DEFAULTS = Thresholds()


def update_alerts(connection: Connection, now: float, *, listening: bool = True) -> None:
    """A hub that has not been `listening` for a while cannot tell who is silent."""
    blocks = block_settings(connection)
    found, lingering = _outbreaks(connection, blocks, day_of(now))
    still_open = {(row.kind, row.subject, row.disease): row for row in open_alerts(connection)}
    if listening:
        found |= dict(_station_troubles(connection, blocks, now, still_open))
    for subject, finding in found.items():
        if (alert := still_open.get(subject)) is None:
            name = secrets.token_hex(8)
            row = dict(zip(("kind", "subject", "disease"), subject, strict=True)) | finding._asdict()
            connection.execute(alerts.insert().values(id=name, opened=now, told=now, **row))
            _queue_notices(connection, name, now)
        elif now >= alert.told + DAY and _is_clearly_worse(alert.level, finding.level):
            worse = finding._replace(title=f"Worse: {finding.title}")._asdict()
            connection.execute(
                alerts.update().where(alerts.c.id == alert.id).values(told=now, acknowledged=None, **worse)
            )
            _queue_notices(connection, alert.id, now)
        elif finding.body != alert.body:  # update the page, but send no notice
            connection.execute(alerts.update().where(alerts.c.id == alert.id).values(body=finding.body))
    for subject, alert in still_open.items():
        if subject not in found and not (lingering(subject) if alert.kind == "outbreak" else not listening):
            connection.execute(alerts.update().where(alerts.c.id == alert.id).values(ended=now))


def open_alerts(connection: Connection) -> list[Alert]:
    query = select_fields(Alert, alerts).where(alerts.c.ended.is_(None)).order_by(alerts.c.told.desc())
    return fetch(connection, Alert, query)


def ended_alerts(connection: Connection, count: int) -> list[Alert]:
    query = select_fields(Alert, alerts).where(alerts.c.ended.is_not(None)).order_by(alerts.c.ended.desc())
    return fetch(connection, Alert, query.limit(count))


def acknowledge(connection: Connection, alert: str, now: float) -> None:
    connection.execute(alerts.update().where(alerts.c.id == alert).values(acknowledged=now))
    connection.execute(notices.delete().where(notices.c.alert == alert))


def _outbreaks(
    connection: Connection, blocks: dict[str, BlockSettings], today: int
) -> tuple[dict[Subject, _Finding], Callable[[Subject], bool]]:
    """Those that meet the rule now, and a test of whether an open one is still not over."""
    week, found = summaries.week_by_block(connection, today), {}
    for disease in summaries.diseases_this_week(connection, today, STEADY_VOTES):
        limits, judged = thresholds_of(blocks.get(disease.block)), week[disease.block].judged
        percent = 100 * disease.leaves / judged
        repeated = disease.run >= limits.frames or disease.leaves >= limits.leaves or disease.reviewed
        spreading = (disease.growing and disease.run >= limits.frames) or disease.unmeasured_run >= limits.frames
        if spreading or (repeated and percent >= limits.percent):
            worst = "" if disease.worst is None else f" The worst has lesions on {disease.worst:.1f}% of it."
            found["outbreak", disease.block, disease.label] = _Finding(
                f"{disease.label} in {disease.block}",
                f"Seen on {disease.leaves} of {leaves(judged)} in the last 7 days.{worst}",
                {"leaves": disease.leaves, "percent": percent, "worst": disease.worst},
            )
    seen = summaries.seen_this_week(connection, today)

    def lingers(subject: Subject) -> bool:
        """The disease was seen this week, or no leaf of the block was judged, which is no sign of recovery."""
        return subject[1:] in seen or subject[1] not in week or not week[subject[1]].judged

    return found, lingers


def _station_troubles(
    connection: Connection, blocks: dict[str, BlockSettings], now: float, still_open: Container[Subject]
) -> Iterator[tuple[Subject, _Finding]]:
    for station in list_stations(connection):
        condition, name = condition_of(station, now), station.id
        if condition.silent_seconds > thresholds_of(blocks.get(station.block)).silent_hours * HOUR:
            yield ("silent", name, ""), _Finding(f"{name} is silent", f"It was {condition.chores[0]}.")
        unseen = condition.look in ("silent", "blind") and ("blind", name, "") in still_open
        if condition.blind_seconds > _BLIND_SECONDS or unseen:
            yield ("blind", name, ""), _Finding(f"{name} cannot see", f"Cause: {condition.detail}.")
        if (megabytes := low_disk_megabytes(station)) is not None and not station.retired:
            yield ("disk", name, ""), _Finding(f"{name}'s disk is filling", f"{megabytes:.0f} MB are left.")


def _is_clearly_worse(before: Level | None, now: Level | None) -> bool:
    if not (before and now):
        return False
    wider = now["leaves"] >= before["leaves"] + 2 and now["percent"] >= before["percent"] + 20
    old, new = before["worst"], now["worst"]
    return wider or (old is not None and new is not None and new >= max(2 * old, old + 5))


def _queue_notices(connection: Connection, alert: str, now: float) -> None:
    rows = [
        {"alert": alert, "target": one, "told": now, "due": now, "tries": 0}
        for one in connection.scalars(select(targets.c.id))
    ]
    upsert(connection, notices, rows)
