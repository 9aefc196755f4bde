"""Templates, and what every page needs."""

from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from leafwatch.hub import days, text
from leafwatch.hub.condition import LOOK_NAMES
from leafwatch.hub.scouting import VisitPhoto
from leafwatch.hub.service import Hub
from leafwatch.hub.store.reviews import QueuedLeaf
from leafwatch.hub.store.stations import RecentObservation
from leafwatch.hub.web.gate import session_of
from leafwatch.hub.web.login import form_token

# Only these can be shown after a redirect, so that a crafted link cannot inject text into a page.
NOTICES = {
    "saved": "Saved.",
    "reviewed": "Saved. The charts and alerts follow your review.",
    "capture": "Asked for a photo. Reload in a few seconds.",
    "sent": "The test message was sent.",
}


def _hub(request: Request) -> Hub:
    return request.app.state.hub


TheHub = Annotated[Hub, Depends(_hub)]


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}{'&' if '?' in path else '?'}{urlencode(given)}" if given else path


def _photo(row: QueuedLeaf | RecentObservation | VisitPhoto, kind: str) -> str:
    return f"/photo/{row.station}/{row.stream}/{row.seq}/{kind}"


@jinja2.pass_context
def _ago(page: jinja2.runtime.Context, then: float) -> str:
    seconds = page["now"] - then
    return "just now" if seconds < 60 else f"{days.duration(seconds)} ago"


_pages = jinja2.Environment(
    loader=jinja2.PackageLoader("leafwatch.hub.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_pages.globals |= {"link": link, "photo": _photo, "LOOK_NAMES": LOOK_NAMES}
_pages.filters |= {
    "leaves": text.leaves,
    "counted": text.counted,
    "when": days.short_time,
    "ago": _ago,
    "percent": lambda value, digits=0: "–" if value is None else f"{value:.{digits}f}%",
}


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    common = {
        "token": form_token(session_of(request)),
        "notice": NOTICES.get(request.query_params.get("done", "")),
        "trouble": _hub(request).link.trouble,
        "now": _hub(request).clock.timestamp(),
        "path": request.scope["path"],
    }
    return HTMLResponse(_pages.get_template(template).render(common | values), status)


def redirect(path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(link(path, **query), 303)
