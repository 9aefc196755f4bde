"""Alerts, and where they are sent."""

from fastapi import APIRouter, Request, Response

from leafwatch.hub.alerts import derive_alerts, outbreak_title
from leafwatch.hub.errors import HubError, NotFound
from leafwatch.hub.notifying import send
from leafwatch.hub.store import alerts, targets
from leafwatch.hub.web.forms import Form, on_submit
from leafwatch.hub.web.rendering import hub_of, redirect, render

router = APIRouter()

_SHOWN, _ENDED = 200, 20


@router.get("/alerts")
def page(request: Request) -> Response:
    hub = hub_of(request)
    with hub.database.read() as connection:
        survey = hub.survey(connection)
        derived = derive_alerts(survey, hub.vigil())
        current = sorted(derived.open, key=lambda one: bool(one.acknowledged))
        ended = [
            one._replace(title=outbreak_title(survey, one.subject, one.disease)) if one.kind == alerts.OUTBREAK else one
            for one in alerts.ended_alerts(connection, _ENDED)
        ]
        values = {"current": current[:_SHOWN], "more": max(0, len(current) - _SHOWN), "lingering": derived.lingering}
        return render(request, "alerts.html", ended=ended, targets=targets.list_targets(connection), **values)


@on_submit(router, "/alerts/acknowledge", page)
def acknowledge(form: Form) -> Response:
    with form.hub.database.write() as connection:
        form.hub.update_alerts(connection)  # a page shows an alert before it is saved
        alerts.acknowledge(connection, form["alert"], form.now)
    return redirect("/alerts")


@on_submit(router, "/alerts/close", page)
def close(form: Form) -> Response:
    words = "It is not sent again, unless the block meets its thresholds anew. This cannot be undone."
    form.confirm("Close this alert?", words, "Close it", "/alerts")
    with form.hub.editing() as connection:
        alerts.close_alert(connection, form["alert"], form.now)
    return redirect("/alerts", done="saved")


@on_submit(router, "/alerts/targets", page)
def add_target(form: Form) -> Response:
    with form.hub.editing() as connection:
        targets.add_target(connection, form["url"], form["name"])
    return redirect("/alerts", done="saved")


def _target(form: Form, target: str) -> targets.Target:
    with form.hub.database.read() as connection:
        if not (found := [one for one in targets.list_targets(connection) if one.id == target]):
            raise NotFound("That address has been removed.")
    return found[0]


@on_submit(router, "/alerts/targets/{target}/remove", lambda request, _: page(request))
def remove_target(form: Form, target: str) -> Response:
    words = "It gets no more alerts. To bring it back, you would have to enter the address again."
    form.confirm(f"Remove {_target(form, target)}?", words, "Remove", "/alerts")
    with form.hub.database.write() as connection:
        targets.remove_target(connection, target)
    return redirect("/alerts", done="deleted")


@on_submit(router, "/alerts/targets/{target}/test", lambda request, _: page(request))
def test_target(form: Form, target: str) -> Response:
    delivered = send(_target(form, target).url, "Test", "Alerts will arrive here.")
    with form.hub.database.write() as connection:
        targets.note_delivery(connection, target, form.now, delivered=delivered)
    if not delivered:
        raise HubError("The test message could not be sent. Check the address, and the hub's link to the service.")
    return redirect("/alerts", done="sent")
