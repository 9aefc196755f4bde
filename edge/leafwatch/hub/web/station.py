"""A station's page, and pictures."""

from itertools import pairwise
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Path, Request, Response
from sqlalchemy import Connection

from leafwatch.hub.condition import condition_of
from leafwatch.hub.days import day_of
from leafwatch.hub.errors import HubError
from leafwatch.hub.store import stations, summaries
from leafwatch.hub.store.database import ObservationKey
from leafwatch.hub.store.photos import read_jpeg
from leafwatch.hub.text import known_spelling, tidy
from leafwatch.hub.web.charts import DAYS_SHOWN, Mark, charts_of
from leafwatch.hub.web.rendering import TheHub, redirect, render
from leafwatch.protocol.requests import Command

router = APIRouter()

_RECENT = 12
_MAX_NOTE = 500


def _find(connection: Connection, name: str) -> stations.StationRow:
    if not (found := stations.list_stations(connection, name)):
        raise HTTPException(404, "There is no such station.")
    return found[0]


@router.get("/station/{name}")
def station(request: Request, hub: TheHub, name: str) -> Response:
    now = hub.clock.timestamp()
    first_day = day_of(now) - DAYS_SHOWN
    with hub.database.read() as connection:
        row, notes = _find(connection, name), stations.list_notes(connection, name)
        days, photographed = (
            summaries.by_day(connection, first_day, station=name),
            summaries.station_days(connection, name, first_day),
        )
        marks = [Mark(day_of(note.time), "note", note.text) for note in notes]
        marks += [
            Mark(new.day, "model", f"Model {new.model}")
            for old, new in pairwise(photographed)
            if new.model != old.model
        ]
        recent = stations.recent_observations(connection, name, row.stream, _RECENT)
        keys = [ObservationKey(name, one.stream, one.seq) for one in recent]
        pictured = next(
            (one for one, key in zip(recent, keys, strict=True) if read_jpeg(connection, key, "thumbnail")), None
        )
        if recent and pictured is not recent[0]:
            hub.link.ask_for_thumbnail(keys[0])
        return render(
            request,
            "station.html",
            station=row,
            condition=condition_of(row, now),
            status=stations.full_status(connection, name),
            charts=charts_of(days, day_of(now), marks, {one.day for one in photographed} - days.keys()),
            recent=recent,
            pictured=pictured,
            outlined=pictured and bool(read_jpeg(connection, keys[recent.index(pictured)], "overlay")),
            notes=notes,
            blocks=stations.blocks_in_use(connection),
        )


@router.post("/station/{name}/capture")
def capture(hub: TheHub, name: str) -> Response:
    with hub.database.read() as connection:
        if _find(connection, name).online is False or not hub.link.connected_since:
            raise HubError(f"{name} cannot be reached just now.")
    hub.link.order(name, Command(command="capture"))
    return redirect(f"/station/{name}", done="capture")


@router.post("/station/{name}/describe")
def describe(
    hub: TheHub,
    name: str,
    block: Annotated[str, Form()] = "",
    crop: Annotated[str, Form()] = "",
    retired: Annotated[bool, Form()] = False,
    moved: Annotated[bool, Form()] = False,
) -> Response:
    with hub.database.write() as connection:
        own = _find(connection, name).block
        block = known_spelling(
            tidy(block, "block's name"), [one for one in stations.blocks_in_use(connection) if one != own]
        )
        stations.describe_station(
            connection, name, block, tidy(crop, "crop", required=False), retired=retired, moved=moved
        )
    hub.link.has_news.set()
    return redirect(f"/station/{name}", done="saved")


@router.post("/station/{name}/note")
def note(hub: TheHub, name: str, text: Annotated[str, Form()] = "") -> Response:
    with hub.database.write() as connection:
        stations.add_note(connection, _find(connection, name).id, tidy(text, "note", _MAX_NOTE), hub.clock.timestamp())
    return redirect(f"/station/{name}", done="saved")


@router.get("/photo/{name}/{stream}/{seq}/{kind}")
def photo(
    hub: TheHub,
    name: str,
    stream: str,
    seq: Annotated[int, Path(ge=1, lt=2**53)],
    kind: Literal["thumbnail", "overlay", "full"],
) -> Response:
    with hub.database.read() as connection:
        if (jpeg := read_jpeg(connection, ObservationKey(name, stream, seq), kind)) is None:
            raise HTTPException(404, "The hub does not have this picture.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})
