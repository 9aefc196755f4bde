"""Confirming and correcting diagnoses."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from leafwatch.hub.errors import HubError
from leafwatch.hub.store import reviews
from leafwatch.hub.store.database import ObservationKey, parse_key
from leafwatch.hub.verdicts import Queue
from leafwatch.hub.web.rendering import TheHub, redirect, render

router = APIRouter()

Tab = Literal["unsure", "diseased", "healthy", "reviewed"]

_PAGE = 24


@router.get("/review")
def queue(
    request: Request, hub: TheHub, show: Tab | None = None, page: Annotated[int, Query(ge=1, le=10**6)] = 1
) -> Response:
    with hub.database.read() as connection:
        sizes = reviews.queue_sizes(connection)
        shown = Queue[show.upper()] if show else next((one for one in Queue if sizes[one]), Queue.UNSURE)
        rows = reviews.queue_page(connection, shown, (page - 1) * _PAGE, _PAGE + 1)
        classes = reviews.list_classes(connection)
    for row in rows:
        if not row.pictured:
            hub.link.ask_for_thumbnail(ObservationKey(row.station, row.stream, row.seq))
    return render(
        request,
        "review.html",
        sizes={one.name.lower(): f"{size}{'+' * (size == reviews.MOST_COUNTED)}" for one, size in sizes.items()},
        show=shown.name.lower(),
        rows=rows[:_PAGE],
        page=page,
        has_more=len(rows) > _PAGE,
        classes=classes,
    )


@router.post("/review")
def judge(
    hub: TheHub,
    action: Annotated[reviews.Action, Form()],
    show: Annotated[Tab, Form()] = "unsure",
    label: Annotated[str, Form()] = "",
    leaf: Annotated[list[str] | None, Form()] = None,
) -> Response:
    if not leaf:
        raise HubError("Tick some photos first.")
    with hub.database.write() as connection:
        reviews.review(connection, [parse_key(one) for one in leaf], action, label, hub.clock.timestamp())
    hub.link.has_news.set()
    return redirect("/review", show=show, done="reviewed")
