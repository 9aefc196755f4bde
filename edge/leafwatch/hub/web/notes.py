"""The forms for notes, which a block's page and a station's both have."""

from typing import Literal

from fastapi import APIRouter, Response

from leafwatch.hub.days import day_of, on_day, typed_time
from leafwatch.hub.errors import NotFound
from leafwatch.hub.store import notes
from leafwatch.hub.store.blocks import get_block
from leafwatch.hub.store.placements import list_placements
from leafwatch.hub.web.forms import Form, Handler, on_submit
from leafwatch.hub.web.rendering import redirect


def add_note_forms(router: APIRouter, kind: Literal["block", "station"], page: Handler) -> None:
    @on_submit(router, f"/{kind}/{{owner}}/note", page)
    def add(form: Form, owner: str) -> Response:
        with form.hub.database.write() as connection:
            if kind == "block":
                notes.add_note(connection, form["text"], _dated(form, form.now), block=get_block(connection, owner).id)
            elif list_placements(connection, owner):
                notes.add_note(connection, form["text"], _dated(form, form.now), station=owner)
            else:
                raise NotFound("There is no such station.")
        return redirect(f"/{kind}/{owner}", done="saved")

    @on_submit(router, f"/{kind}/{{owner}}/note/{{note}}", page)
    def change(form: Form, owner: str, note: str) -> Response:
        with form.hub.database.write() as connection:
            old = notes.get_note(connection, note)
            if form["action"] == "delete":
                form.confirm("Delete this note?", f"“{old.text}” cannot be brought back.", "Delete", f"/{kind}/{owner}")
                notes.delete_note(connection, note)
            else:
                notes.edit_note(connection, note, form["text"], _dated(form, old.time))
        return redirect(f"/{kind}/{owner}", done="deleted" if form["action"] == "delete" else "saved")


def _dated(form: Form, time: float) -> float:
    """That time of day, on the day that was entered."""
    return min(on_day(time, day_of(typed_time(form["day"], "day", form.now))), form.now) if form["day"] else time
