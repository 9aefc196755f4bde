"""Downloads."""

import codecs
import tempfile
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from leafwatch.hub.errors import NotFound
from leafwatch.hub.exports import TABLES
from leafwatch.hub.training_set import examples_by_crop, write_training_set
from leafwatch.hub.web.rendering import hub_of, render
from leafwatch.reporting.spreadsheet import csv_chunks

router = APIRouter()


@router.get("/export")
def page(request: Request) -> Response:
    with hub_of(request).database.read() as connection:
        return render(request, "export.html", crops=examples_by_crop(connection))


@router.get("/export/{name}.csv")
def table(request: Request, name: str) -> Response:
    if name not in TABLES:
        raise NotFound("There is no such table.")
    hub = hub_of(request)

    def content() -> Iterator[bytes]:
        yield codecs.BOM_UTF8  # or Excel garbles names that are not plain Latin
        with hub.database.read() as connection:
            yield from csv_chunks(TABLES[name].columns, TABLES[name].rows(connection))

    return _download(content(), f"leafwatch-{name}.csv", "text/csv")


@router.get("/export/training-set.zip")
def training_set(request: Request, crop: str | None = None) -> Response:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closed when it has been sent)
    with hub_of(request).database.read() as connection:
        write_training_set(connection, file, crop)

    def content() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")

    return _download(content(), "leafwatch-training-set.zip", "application/zip")


def _download(content: Iterator[bytes], name: str, kind: str) -> Response:
    return StreamingResponse(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
