"""A block's page."""

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from leafwatch.core.limits import MAX_MODEL_BYTES, MAX_NAME_LENGTH
from leafwatch.hub.alerts import derive_alerts
from leafwatch.hub.days import day_of
from leafwatch.hub.errors import FieldError, NotFound
from leafwatch.hub.outbreaks import Thresholds, thresholds_of
from leafwatch.hub.store import blocks, leaves, models, rescores, summaries, tables
from leafwatch.hub.store.events import events_in_block
from leafwatch.hub.store.lineage import Lineage
from leafwatch.hub.store.notes import list_notes
from leafwatch.hub.store.summaries import LEAF
from leafwatch.hub.store.trials import trials_of_block
from leafwatch.hub.store.visits import list_visits
from leafwatch.hub.tally import Tally
from leafwatch.hub.text import tidy
from leafwatch.hub.web.charts import Mark, charts_of, event_marks
from leafwatch.hub.web.forms import Form, on_submit
from leafwatch.hub.web.notes import add_note_forms
from leafwatch.hub.web.pictures import ask_for_thumbnails
from leafwatch.hub.web.rendering import hub_of, redirect, render
from leafwatch.hub.web.weather import block_weather

router = APIRouter()

_WORST, _VISITS = 6, 5


@router.get("/block")
def by_name(request: Request, name: str) -> Response:
    with hub_of(request).database.read() as connection:
        if not (found := blocks.find_block(connection, name)):
            raise NotFound("There is no such block.")
    return page(request, found.id)


@router.get("/block/{block}")
def page(request: Request, block: str) -> Response:
    hub = hub_of(request)
    with hub.database.read() as connection:
        own, survey = blocks.get_block(connection, block), hub.survey(connection, [block])
        curve = summaries.curve_of(connection, LEAF.block == block)
        notes = list_notes(connection, tables.notes.c.block == block)
        marks = [Mark(day_of(note.time), "note", note.text) for note in notes]
        marks += event_marks(events_in_block(connection, block))
        lineage = Lineage(connection)
        this_week = LEAF.block == block, LEAF.symptomatic, *summaries.latest_in_week(survey.today)
        worst = leaves.worst_sightings(connection, *this_week, count=_WORST)
        cards, diseases = leaves.day_cards(connection, survey.catalogue, worst), curve.diseases()
        ask_for_thumbnails(hub, cards)
        charts = charts_of(curve, survey.catalogue.name, day_of(own.closed or survey.now), marks)
        return render(
            request,
            "block.html",
            block=own,
            survey=survey,
            catalogue=survey.catalogue,
            summary=survey.summaries[0],
            alerts=derive_alerts(survey, hub.vigil()).open,
            curve=curve,
            charts=charts,
            weather=block_weather(connection, block, charts[0].span),
            areas=[
                (one, curve.area(Tally.severity, one), curve.area(Tally.incidence, one))
                for one in [None, *diseases * (len(diseases) > 1)]
            ],
            cards=cards,
            rescored=rescores.list_rescores(connection, rescores.IS_SHOWN, rescores.touching([block])),
            trials=trials_of_block(connection, block),
            season=lineage.past.get(block),
            earlier=lineage.earlier(block),
            notes=notes,
            visits=list_visits(connection, tables.visits.c.block == block, count=_VISITS),
            crops=blocks.list_crops(connection),
            thresholds=thresholds_of(own.thresholds),
            fields=Thresholds.model_fields,
            models=models.model_choices(connection),
        )


add_note_forms(router, "block", page)


@on_submit(router, "/block/{block}/describe", page)
def describe(form: Form, block: str) -> Response:
    with form.hub.editing() as connection:
        blocks.rename_block(connection, blocks.get_block(connection, block).id, form["name"])
        blocks.set_crop(connection, block, tidy(form["crop"], "crop", MAX_NAME_LENGTH, required=False))
    return redirect(f"/block/{block}", done="saved")


@on_submit(router, "/block/{block}/thresholds", page)
def set_thresholds(form: Form, block: str) -> Response:
    try:
        thresholds = Thresholds.model_validate(
            {name: form[name].replace(",", ".").strip(" %") for name in Thresholds.model_fields}
        )
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        limits = Thresholds.model_json_schema()["properties"][name]
        kind = "whole number" if limits["type"] == "integer" else "number"
        raise FieldError(name, f"Give a {kind} from {limits['minimum']:g} to {limits['maximum']:g}.") from None
    with form.hub.editing() as connection:
        blocks.set_block(connection, blocks.get_block(connection, block).id, thresholds=thresholds.model_dump())
    return redirect(f"/block/{block}", done="saved")


@on_submit(router, "/block/{block}/model", page)
def set_model(form: Form, block: str) -> Response:
    file = next(iter(form.files("file")), None)
    packed = file.file.read(MAX_MODEL_BYTES + 1) if file else b""
    uploaded = models.checked_model(packed) if file else None
    with form.hub.editing() as connection:
        if file and uploaded:
            models.add_model(connection, uploaded, tidy((file.filename or "")[:60], "file"), packed)
        elif form["model"] and form["model"] not in models.model_choices(connection):
            raise FieldError("model", "There is no such model.")
        choice = uploaded.id if uploaded else form["model"] or None
        blocks.set_block(connection, blocks.get_block(connection, block).id, model=choice)
    return redirect(f"/block/{block}", done="saved")


@on_submit(router, "/block/{block}/merge", page)
def merge(form: Form, block: str) -> Response:
    with form.hub.editing() as connection:
        source = blocks.get_block(connection, block)
        if not (target := blocks.find_block(connection, tidy(form["into"], "into"))) or target.id == block:
            raise FieldError("into", "Choose another of the farm's blocks.")
        words = f"The stations, leaves, visits, notes and alerts of {source.name} go to {target.name}, whose crop and "
        words += f"settings stand. {source.name} then no longer exists. This cannot be undone."
        form.confirm(f"Merge {source.name} into {target.name}?", words, "Merge", f"/block/{block}")
        blocks.merge_blocks(connection, block, target.id)
    return redirect(f"/block/{target.id}", done="merged")


@on_submit(router, "/block/{block}/close", page)
def close(form: Form, block: str) -> Response:
    with form.hub.editing() as connection:
        blocks.require_present(connection, blocks.get_block(connection, block))
        if form["action"] == "reopen":
            blocks.set_block(connection, block, closed=None)
        else:
            blocks.close_block(connection, block, form.now)
    return redirect(f"/block/{block}", done="saved")
