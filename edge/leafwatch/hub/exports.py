"""The hub's data as tidy tables, alike for CSV and JSON; and reviewed photos as a training set."""

import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from sqlalchemy import Connection, select, tuple_

from leafwatch.core.diagnosis import severity_level
from leafwatch.hub.days import iso_day, iso_time
from leafwatch.hub.errors import HubError
from leafwatch.hub.store import summaries
from leafwatch.hub.store.database import ObservationKey, same_leaf_and_day
from leafwatch.hub.store.photos import read_jpeg
from leafwatch.hub.store.reviews import reviewed_photos
from leafwatch.hub.store.tables import observations, sightings
from leafwatch.hub.tally import area_under
from leafwatch.reporting.spreadsheet import csv_chunks

ExportRow = dict[str, Any]

_AS_STORED = (
    "station",
    "stream",
    "seq",
    "block",
    "clock",
    "scene",
    "source",
    "trigger",
    "status",
    "best",
    "confidence",
)
_ALSO_STORED = ("lesion_count", "reason", "model")


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: Callable[[Connection], Iterator[ExportRow]]


def observation_rows(
    connection: Connection, after: ObservationKey | None = None, limit: int | None = None
) -> Iterator[ExportRow]:
    """`label` follows a review of the leaf, and `model_label` never does."""
    observed, leaf = observations.c, sightings.c
    stored = (*_AS_STORED, *_ALSO_STORED, "time", "label", "diseased", "severity_percent")
    verdict = (leaf[name].label(f"leaf_{name}") for name in ("label", "diseased", "severity", "reviewed"))
    key = observed.station, observed.stream, observed.seq
    query = select(*(observed[name] for name in stored), *verdict).order_by(*key).limit(limit)
    query = query.outerjoin(sightings, same_leaf_and_day(sightings, observations))
    if after:
        query = query.where(tuple_(*key) > tuple_(*after))
    for row in connection.execute(query.execution_options(yield_per=2000)):
        reviewed = bool(row.leaf_reviewed)
        severity = row.leaf_severity if reviewed and row.leaf_diseased != row.diseased else row.severity_percent
        yield dict(zip((*_AS_STORED, *_ALSO_STORED), row, strict=False)) | {
            "id": f"{row.station}:{row.stream}:{row.seq}",
            "time": iso_time(row.time),
            "label": row.leaf_label if reviewed else row.label,
            "model_label": row.label,
            "reviewed": reviewed,
            "diseased": row.leaf_diseased if reviewed else row.diseased,
            "severity_percent": severity,
            "severity_level": None if severity is None else severity_level(severity),
        }


def progress_rows(connection: Connection) -> Iterator[ExportRow]:
    for block in summaries.block_names(connection):
        for day, tally in summaries.by_day(connection, 0, block=block).items():
            counts = {"leaves": tally.seen, "judged": tally.judged, "diseased": tally.diseased}
            shares = {"incidence_percent": _rounded(tally.incidence), "severity_percent": _rounded(tally.severity)}
            yield {"block": block, "day": iso_day(day), **counts, **shares}


def audpc_rows(connection: Connection) -> Iterator[ExportRow]:
    for block in summaries.block_names(connection):
        if days := summaries.by_day(connection, 0, block=block):
            yield {
                "block": block,
                "first_day": iso_day(min(days)),
                "last_day": iso_day(max(days)),
                "days_seen": len(days),
                "leaves": summaries.leaves_seen(connection, block),
                "audpc_severity": _rounded(area_under([(day, tally.severity) for day, tally in days.items()])),
                "audpc_incidence": _rounded(area_under([(day, tally.incidence) for day, tally in days.items()])),
            }


TABLES = {
    "observations": Table(
        (
            *("station", "seq", "stream", "id", "block", "time", "clock", "scene", "source", "trigger", "status"),
            *("label", "model_label", "reviewed", "diseased", "best", "confidence", "severity_percent"),
            *("severity_level", *_ALSO_STORED),
        ),
        observation_rows,
    ),
    "progress": Table(
        ("block", "day", "leaves", "judged", "diseased", "incidence_percent", "severity_percent"), progress_rows
    ),
    "audpc": Table(
        ("block", "first_day", "last_day", "days_seen", "leaves", "audpc_severity", "audpc_incidence"), audpc_rows
    ),
}


def write_training_set(connection: Connection, file: IO[bytes]) -> int:
    """A zip file of the reviewed photos and `labels.csv`, in which each leaf is a group. Returns how many."""
    if not (held := [row for row in reviewed_photos(connection) if row.held]):
        raise HubError("No reviewed photo has reached the hub yet. Review some leaves while their stations are online.")
    rows = []
    with zipfile.ZipFile(file, "w") as archive:
        for row in held:
            path = f"{row.station}-{row.stream}-{row.seq}.jpg"
            rows.append({"path": path, "label": row.label, "group": row.leaf})
            archive.writestr(
                path, read_jpeg(connection, ObservationKey(row.station, row.stream, row.seq), "full") or b""
            )
        archive.writestr("labels.csv", b"".join(csv_chunks(("path", "label", "group"), rows)))
    return len(rows)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2)
