"""Templates, and what every page needs."""

import secrets
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from leafwatch.hub import days, text
from leafwatch.hub.condition import LOOK_NAMES
from leafwatch.hub.curves import SCOUT
from leafwatch.hub.service import Hub
from leafwatch.hub.web.gate import session_of
from leafwatch.hub.web.login import form_token

# Only these can be shown after a redirect, so that a crafted link cannot inject text into a page.
NOTICES = {
    "saved": "Saved.",
    "placed": "Saved. {photos} went to another block; you can change that under Where it stands.",
    "reviewed": "Saved {leaves}. Charts and alerts follow.",
    "undone": "Undone.",
    "merged": "Merged.",
    "deleted": "Deleted.",
    "judged": "The photos were judged again.",
    "repeated": "The block has these photos already, from this visit. Nothing was added.",
    "sent": "The test message was sent.",
}


class Mistake(NamedTuple):
    """Why a form was not saved, and what had been entered in it."""

    path: str
    field: str | None
    words: str
    typed: FormData


def hub_of(request: Request) -> Hub:
    return request.app.state.hub


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}{'&' if '?' in path else '?'}{urlencode(given)}" if given else path


def number_in(request: Request, name: str, default: int = 0) -> int:
    given = request.query_params.get(name, "")
    return int(given) if given.isascii() and given.isdecimal() and len(given) < 13 else default


def _photo(row: Any, kind: str = "") -> str:
    """The address of a photo's page, or of one of its pictures."""
    return f"/photo/{row.station}/{row.stream}/{row.seq}/{kind}".rstrip("/")


@jinja2.pass_context
def _ago(page: jinja2.runtime.Context, then: float) -> str:
    seconds = page["now"] - then
    return "just now" if seconds < 60 else f"{days.duration(seconds)} ago"


def _percent(value: float | None, digits: int = 0) -> str:
    """Never 0 where there is something."""
    if value and round(value, digits) == 0:
        return f"<{10**-digits:g}%"
    return "–" if value is None else f"{value:.{digits}f}%"


_pages = jinja2.Environment(
    loader=jinja2.PackageLoader("leafwatch.hub.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_pages.globals |= {"link": link, "photo": _photo, "LOOK_NAMES": LOOK_NAMES, "SCOUT": SCOUT}
_pages.filters |= {
    "leaves": text.leaves,
    "counted": text.counted,
    "zip": zip,
    "when": days.short_time,
    "day": days.short_day,
    "day_of": days.day_of,
    "iso_day": days.iso_day,
    "minute": days.local_minute,
    "ago": _ago,
    "percent": _percent,
    "sentence": lambda words: words[:1].upper() + words[1:],
}


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    hub, count = hub_of(request), number_in(request, "count")
    notice = NOTICES.get(request.query_params.get("done", ""), "")
    common = {
        "token": form_token(session_of(request)),
        "once": secrets.token_hex(8),
        "notice": notice.format(photos=text.counted(count, "photo"), leaves=text.leaves(count)),
        "undo": None,
        "mistake": getattr(request.state, "mistake", None),
        "trouble": hub.link.trouble,
        "now": hub.clock.timestamp(),
        "path": request.scope["path"],
    }
    return HTMLResponse(_pages.get_template(template).render(common | values), status)


def redirect(path: str, **query: object) -> RedirectResponse:
    return RedirectResponse(link(path, **query), 303)
