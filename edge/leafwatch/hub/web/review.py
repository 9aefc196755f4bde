"""Confirming and correcting diagnoses."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from leafwatch.core.limits import MAX_NAME_LENGTH
from leafwatch.hub.errors import FieldError, HubError, NotFound
from leafwatch.hub.store import leaves, reviews, tables
from leafwatch.hub.store.blocks import list_blocks
from leafwatch.hub.store.catalogue import CAUSE_UNSURE_NAME, HEALTHY_NAME, Catalogue
from leafwatch.hub.store.sql import ReadingKey, has_key, parse_reading
from leafwatch.hub.store.summaries import LEAF
from leafwatch.hub.teaching.ranking import QUEUES, instructive_cards
from leafwatch.hub.text import tidy
from leafwatch.hub.verdicts import Queue
from leafwatch.hub.web.forms import Form, on_submit
from leafwatch.hub.web.pictures import ask_for_pictures
from leafwatch.hub.web.rendering import hub_of, link, number_in, redirect, render
from leafwatch.hub.web.spelling import spelling_question

router = APIRouter()

_PAGE = 24
_TABS = {
    "unsure": Queue.UNSURE,
    "diseased": Queue.DISEASED,
    "healthy": Queue.HEALTHY,
    "no-leaf": Queue.NO_LEAF,
    "reviewed": None,
}
_FIRST = "next"  # a tab that draws on the first three
_FILTERS = ("block", "disease", "blind")


@router.get("/review")
def page(request: Request) -> Response:
    hub, number = hub_of(request), max(1, number_in(request, "page"))
    chosen = {name: request.query_params.get(name, "") for name in _FILTERS}
    if chosen["blind"]:  # a filter or a tab would give the guess away
        chosen["disease"] = ""
    filters = [LEAF.block == chosen["block"]] if chosen["block"] else []
    filters += [leaves.with_disease(chosen["disease"])] if chosen["disease"] else []
    with hub.database.read() as connection:
        catalogue, blocks = Catalogue(connection), list_blocks(connection)
        sizes = {name: leaves.queue_size(connection, queue, filters) for name, queue in _TABS.items()}
        waiting = sum(sizes[name] for name, queue in _TABS.items() if queue in QUEUES)
        sizes = {_FIRST: min(waiting, _PAGE)} | ({"reviewed": sizes["reviewed"]} if chosen["blind"] else sizes)
        if (show := request.query_params.get("show", "")) not in sizes:
            show = next((name for name in sizes if sizes[name]), _FIRST)
        if sizes[show] < leaves.MOST_COUNTED:  # the last page may have just been finished
            number = min(number, max(1, -(-sizes[show] // _PAGE)))
        if show == _FIRST:
            cards = instructive_cards(connection, catalogue, filters, _PAGE)
        else:
            places = range((number - 1) * _PAGE, number * _PAGE + 1)
            cards = leaves.queue_page(connection, catalogue, _TABS[show], filters, places)
    if blind := bool(chosen["blind"]) and show == _FIRST:  # so would the order
        cards.sort(key=lambda card: (card.leaf.reading.time, card.leaf.reading.place))
    ask_for_pictures(hub, cards[:_PAGE])
    return render(
        request,
        "review.html",
        sizes={name: f"{size}{'+' * (size == leaves.MOST_COUNTED)}" for name, size in sizes.items()},
        show=show,
        blind=blind,
        chosen=chosen,
        here=link("/review", show=show, page=number if number > 1 else None, **chosen),
        cards=cards[:_PAGE],
        page=number,
        has_more=len(cards) > _PAGE,
        catalogue=catalogue,
        blocks=blocks,
        undo=request.query_params.get("step"),
    )


@on_submit(router, "/review", page)
def judge(form: Form) -> Response:
    query = form.request.query_params
    return save_review(form, link("/review", **{name: query.get(name) for name in ("show", "page", *_FILTERS)}))


def save_review(form: Form, back: str) -> Response:
    """For the forms of `parts.review_actions`, and for Undo."""
    with form.hub.reviewing() as connection:
        if form["step"]:
            reviews.undo_step(connection, form["step"])
        elif numbers := [int(one) for one in form.all("undo") if one.isascii() and one.isdecimal() and len(one) < 16]:
            reviews.undo_reviews(connection, numbers)
        else:
            if not (keys := list(map(parse_reading, form.all("leaf")))):
                raise HubError("Tick some leaves first.")
            if form["action"] in ("relabel", "confirm"):
                crops = reviews.crops_of(connection, keys)
                if question := spelling_question(form, Catalogue(connection), crops, back, [CAUSE_UNSURE_NAME]):
                    return question
            step = reviews.review(connection, {key: _answer(connection, form, key) for key in keys}, form.now)
            return redirect(back, done="reviewed", count=len(keys), step=step)
    return redirect(back, done="undone")


def _answer(connection: Connection, form: Form, key: ReadingKey) -> str | None:
    """A name that was typed counts, whichever of the two buttons beside it was pressed."""
    action, typed = form["action"], tidy(form["label"], "label", 3 * MAX_NAME_LENGTH, required=False)
    if action in ("healthy", "discard"):
        return HEALTHY_NAME if action == "healthy" else None
    if typed:
        return typed
    if action != "confirm":
        raise FieldError("label", f"Type the disease's name, or “{CAUSE_UNSURE_NAME}”.")
    if not (shown := form[f"shown:{key}"] if f"shown:{key}" in form.fields else _own_guess(connection, key)):
        raise FieldError("label", "A leaf with no diagnosis cannot be confirmed. Say what it is.")
    return shown


def _own_guess(connection: Connection, key: ReadingKey) -> str:
    """For a request that does not say what was on the screen."""
    catalogue, own = Catalogue(connection), (has_key(tables.readings, key.photo), tables.readings.c.place == key.place)
    if not (cards := leaves.photo_cards(connection, catalogue, leaves.READINGS.where(*own))):
        raise NotFound("There is no such leaf.")
    return cards[0].guess(catalogue)
