"""Uploading photos from a phone."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile

from leafwatch.hub import scouting
from leafwatch.hub.errors import HubError
from leafwatch.hub.store.settings import block_settings
from leafwatch.hub.store.stations import blocks_in_use
from leafwatch.hub.text import known_spelling, tidy
from leafwatch.hub.web.rendering import TheHub, redirect, render

router = APIRouter()


@router.get("/scout")
def form(request: Request, hub: TheHub, block: str = "") -> Response:
    with hub.database.read() as connection:
        visits = scouting.recent_visits(connection, 10)
        return render(
            request,
            "scout.html",
            block=block,
            blocks=sorted({*blocks_in_use(connection), *block_settings(connection), *(one.block for one in visits)}),
            models=scouting.model_choices(connection),
            visits=[(visit, scouting.read_visit(connection, visit.id)[1]) for visit in visits],
            most=scouting.MAX_PHOTOS,
        )


@router.post("/scout")
def upload(
    hub: TheHub, photos: list[UploadFile], block: Annotated[str, Form()] = "", model: Annotated[str, Form()] = ""
) -> Response:
    if len(photos) > scouting.MAX_PHOTOS:
        raise HubError(f"That is {len(photos)} photos, and the limit is {scouting.MAX_PHOTOS} at a time.")
    with hub.database.write() as connection:
        known = [*blocks_in_use(connection), *block_settings(connection)]
        block = known_spelling(tidy(block, "block's name"), known)
        if model or block not in known:
            scouting.choose_model(connection, block, model)
    files = (("".join(filter(str.isprintable, one.filename[-200:])), one.file.read()) for one in photos if one.filename)
    visit = scouting.scout(hub.database, block, files, hub.clock.timestamp())
    hub.link.has_news.set()
    return redirect(f"/scout/{visit}")


@router.get("/scout/{visit}")
def result(request: Request, hub: TheHub, visit: str) -> Response:
    with hub.database.read() as connection:
        rows, tally = scouting.read_visit(connection, visit)
    if not rows:
        raise HTTPException(404, "There is no such visit.")
    return render(request, "visit.html", rows=rows, tally=tally)
