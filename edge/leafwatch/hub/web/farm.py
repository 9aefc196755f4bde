"""The farm and its blocks."""

from collections import Counter
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile
from pydantic import ValidationError
from sqlalchemy import Connection

from leafwatch.core.limits import MAX_MODEL_BYTES
from leafwatch.hub import alerts, scouting
from leafwatch.hub.condition import LOOK_NAMES, Condition, condition_of
from leafwatch.hub.days import WEEK_DAYS, day_of
from leafwatch.hub.errors import HubError
from leafwatch.hub.store import summaries
from leafwatch.hub.store.settings import block_settings, set_block
from leafwatch.hub.store.stations import list_drops, list_stations
from leafwatch.hub.tally import Tally, area_under, trend
from leafwatch.hub.text import tidy
from leafwatch.hub.web.charts import DAYS_SHOWN, charts_of
from leafwatch.hub.web.rendering import TheHub, redirect, render

router = APIRouter()

_SHOWN = 24


class BlockSummary(NamedTuple):
    name: str
    week: Tally
    before: Tally
    trend: str | None


def block_summaries(connection: Connection, now: float, names: set[str], only: str | None = None) -> list[BlockSummary]:
    """Those that are getting worse come first."""
    week, before = (summaries.week_by_block(connection, day_of(now) - back, only) for back in (0, WEEK_DAYS))
    pairs = (
        (name, week.get(name) or Tally(), before.get(name) or Tally()) for name in names | week.keys() | before.keys()
    )
    found = [BlockSummary(name, this, last, trend(last, this)) for name, this, last in pairs]
    return sorted(found, key=lambda one: (one.trend != "worse", -(one.week.incidence or 0), one.name))


def conditions(connection: Connection, now: float) -> list[Condition]:
    order = list(LOOK_NAMES)
    return sorted((condition_of(row, now) for row in list_stations(connection)), key=lambda one: order.index(one.look))


@router.get("/")
def farm(request: Request, hub: TheHub, every: str = "") -> Response:
    now = hub.clock.timestamp()
    with hub.database.read() as connection:
        stations = conditions(connection, now)
        in_use = {one.station.block for one in stations if one.look != "retired"}
        return render(
            request,
            "farm.html",
            blocks=block_summaries(connection, now, in_use),
            stations=stations,
            looks=Counter(one.look for one in stations),
            visits=[one for one in stations if one.chores],
            alerts=[alert for alert in alerts.open_alerts(connection) if not alert.acknowledged],
            drops=list_drops(connection),
            shown=lambda part: None if every == part else _SHOWN,
        )


@router.get("/block")
def block(request: Request, hub: TheHub, name: str) -> Response:
    now = hub.clock.timestamp()
    with hub.database.read() as connection:
        stations = [one for one in conditions(connection, now) if one.station.block == name]
        days = summaries.by_day(connection, day_of(now) - DAYS_SHOWN, block=name)
        settings = block_settings(connection).get(name)
        if not (stations or days or settings):
            raise HTTPException(404, "There is no such block.")
        return render(
            request,
            "block.html",
            block=block_summaries(connection, now, {name}, name)[0],
            stations=stations,
            charts=charts_of(days, day_of(now)),
            audpc=area_under([(day, tally.severity) for day, tally in days.items()]),
            thresholds=alerts.thresholds_of(settings),
            fields=alerts.Thresholds.model_fields,
            model=settings and settings.model,
            models=scouting.model_choices(connection),
        )


@router.post("/block/thresholds")
def set_thresholds(
    hub: TheHub,
    name: Annotated[str, Form()],
    frames: Annotated[str, Form()],
    leaves: Annotated[str, Form()],
    percent: Annotated[str, Form()],
    silent_hours: Annotated[str, Form()],
) -> Response:
    try:
        given = {"frames": frames, "leaves": leaves, "percent": percent, "silent_hours": silent_hours}
        thresholds = alerts.Thresholds.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise HubError(f"{alerts.Thresholds.model_fields[str(first['loc'][0])].description}: {first['msg']}.") from None
    with hub.database.write() as connection:
        set_block(connection, tidy(name, "block's name"), thresholds=thresholds.model_dump())
    hub.link.has_news.set()
    return redirect("/block", name=name, done="saved")


@router.post("/block/model")
def set_model(
    hub: TheHub, name: Annotated[str, Form()], model: Annotated[str, Form()] = "", file: UploadFile | None = None
) -> Response:
    with hub.database.write() as connection:
        if file and file.filename:
            model = scouting.add_model(
                connection, tidy(file.filename[:60], "file's name"), file.file.read(MAX_MODEL_BYTES + 1)
            )
        scouting.choose_model(connection, tidy(name, "block's name"), model)
    return redirect("/block", name=name, done="saved")
