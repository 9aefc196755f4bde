"""Alerts, and where they are sent."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from leafwatch.hub import alerts, notifying
from leafwatch.hub.errors import HubError
from leafwatch.hub.web.rendering import TheHub, redirect, render

router = APIRouter()

_SHOWN = 200


@router.get("/alerts")
def page(request: Request, hub: TheHub) -> Response:
    with hub.database.read() as connection:
        current = sorted(alerts.open_alerts(connection), key=lambda alert: bool(alert.acknowledged))
        return render(
            request,
            "alerts.html",
            current=current[:_SHOWN],
            more=max(0, len(current) - _SHOWN),
            ended=alerts.ended_alerts(connection, 20),
            targets=[(target, notifying.describe(target.url)) for target in notifying.list_targets(connection)],
        )


@router.post("/alerts/acknowledge")
def acknowledge(hub: TheHub, alert: Annotated[str, Form()]) -> Response:
    with hub.database.write() as connection:
        alerts.acknowledge(connection, alert, hub.clock.timestamp())
    return redirect("/alerts")


@router.post("/alerts/targets")
def add_target(hub: TheHub, url: Annotated[str, Form()] = "") -> Response:
    with hub.database.write() as connection:
        notifying.add_target(connection, url)
    return redirect("/alerts", done="saved")


@router.post("/alerts/targets/{target}/remove")
def remove_target(hub: TheHub, target: str) -> Response:
    with hub.database.write() as connection:
        notifying.remove_target(connection, target)
    return redirect("/alerts", done="saved")


@router.post("/alerts/targets/{target}/test")
def test_target(hub: TheHub, target: str) -> Response:
    with hub.database.read() as connection:
        found = [one for one in notifying.list_targets(connection) if one.id == target]
    if not (
        found and notifying.send(hub.database, found[0], "Test", "Alerts will arrive here.", hub.clock.timestamp())
    ):
        raise HubError("The test message could not be sent. Check the address, and the hub's link to the service.")
    return redirect("/alerts", done="sent")
