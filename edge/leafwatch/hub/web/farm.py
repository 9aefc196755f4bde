"""The farm at a glance."""

from collections import Counter

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from leafwatch.hub.alerts import derive_alerts
from leafwatch.hub.store.alerts import OUTBREAK
from leafwatch.hub.store.lineage import Lineage
from leafwatch.hub.store.stations import list_drops
from leafwatch.hub.store.tables import settings
from leafwatch.hub.store.targets import list_targets
from leafwatch.hub.web.rendering import hub_of, render

router = APIRouter()

LOADING = "loading"  # the name of a setting that says what is still being put into the record

_SHOWN = 24


@router.get("/")
def farm(request: Request, every: str = "") -> Response:
    hub = hub_of(request)
    with hub.database.read() as connection:
        survey = hub.survey(connection)
        alerts = derive_alerts(survey, hub.vigil()).open
        active = {one.block.id for one in survey.summaries}
        outbreaks = {one.subject for one in alerts if one.kind == OUTBREAK}
        past = Lineage(connection).past
        return render(
            request,
            "farm.html",
            survey=survey,
            catalogue=survey.catalogue,
            worse=[one for one in survey.summaries if one.trend == "worse"],
            others=[one for one in survey.summaries if one.trend != "worse" and one.block.id in outbreaks],
            idle=[block for block in survey.blocks.values() if block.id not in active and block.id not in past],
            loading=connection.scalar(select(settings.c.value).where(settings.c.name == LOADING)),
            looks=Counter(one.look for one in survey.conditions),
            visits=[one for one in survey.conditions if one.chores],
            alerts=[one for one in alerts if not one.acknowledged],
            failing=[one for one in list_targets(connection) if one.failed],
            drops=list_drops(connection),
            every=every,
            shown=lambda part, limit=_SHOWN: None if every == part else limit,
        )
