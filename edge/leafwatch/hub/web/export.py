"""Downloads, and the JSON API."""

import codecs
import tempfile
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from leafwatch.hub import alerts, exports
from leafwatch.hub.days import iso_time
from leafwatch.hub.store.database import parse_key
from leafwatch.hub.store.reviews import reviewed_photos
from leafwatch.hub.store.stations import blocks_in_use
from leafwatch.hub.web.farm import block_summaries, conditions
from leafwatch.hub.web.rendering import TheHub, render
from leafwatch.reporting.spreadsheet import csv_chunks

router = APIRouter()

Json = dict[str, Any]


@router.get("/export")
def page(request: Request, hub: TheHub) -> Response:
    with hub.database.read() as connection:
        return render(request, "export.html", photos=reviewed_photos(connection))


@router.get("/export/{name}.csv")
def table(hub: TheHub, name: Literal["observations", "progress", "audpc"]) -> Response:
    def content() -> Iterator[bytes]:
        yield codecs.BOM_UTF8  # or Excel garbles names that are not plain Latin
        with hub.database.read() as connection:
            yield from csv_chunks(exports.TABLES[name].columns, exports.TABLES[name].rows(connection))

    return _download(content(), f"leafwatch-{name}.csv", "text/csv")


@router.get("/export/training-set.zip")
def training_set(hub: TheHub) -> Response:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when it has been sent)
    with hub.database.read() as connection:
        exports.write_training_set(connection, file)

    def content() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")

    return _download(content(), "leafwatch-training-set.zip", "application/zip")


def _download(content: Iterator[bytes], name: str, kind: str) -> Response:
    return StreamingResponse(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )


@router.get("/api/observations")
def observations(hub: TheHub, after: str | None = None, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000) -> Json:
    with hub.database.read() as connection:
        rows = list(exports.observation_rows(connection, parse_key(after) if after else None, limit))
    return {"observations": rows, "next": rows[-1]["id"] if len(rows) == limit else None}


@router.get("/api/stations")
def stations(hub: TheHub) -> Json:
    with hub.database.read() as connection:
        found = conditions(connection, hub.clock.timestamp())
    rows = [
        {
            "id": one.station.id,
            "block": one.station.block,
            "crop": one.station.crop or one.station.model_crop,
            "state": one.look,
            "detail": one.detail,
            "needs": one.chores,
            "heard": iso_time(one.station.heard),
            "model": one.station.model,
            "update": one.station.update_words,
        }
        for one in found
    ]
    return {"stations": rows}


@router.get("/api/blocks")
def blocks(hub: TheHub) -> Json:
    with hub.database.read() as connection:
        found = block_summaries(connection, hub.clock.timestamp(), set(blocks_in_use(connection)))
    rows = [
        {
            "block": name,
            "trend": trend,
            "leaves": week.seen,
            "judged": week.judged,
            "diseases": week.diseases,
            "incidence_percent": week.incidence,
            "interval": week.interval,
            "severity_percent": week.severity,
        }
        for name, week, _, trend in found
    ]
    return {"blocks": rows}


@router.get("/api/alerts")
def open_alerts(hub: TheHub) -> Json:
    with hub.database.read() as connection:
        found = alerts.open_alerts(connection)
    words = ("id", "kind", "subject", "disease", "title", "body")
    return {
        "alerts": [
            {name: getattr(one, name) for name in words}
            | {"opened": iso_time(one.opened), "acknowledged": bool(one.acknowledged)}
            for one in found
        ]
    }


@router.get("/api/{name}")
def summary(hub: TheHub, name: Literal["progress", "audpc"]) -> Json:
    with hub.database.read() as connection:
        return {name: list(exports.TABLES[name].rows(connection))}
