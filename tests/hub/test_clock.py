"""The pages and logins tell the time by the hub's clock, which here is not the computer's."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest

from leafwatch.hub.days import DAY, HOUR
from leafwatch.hub.service import Hub
from leafwatch.hub.store.database import Database
from leafwatch.hub.web.app import build_app
from leafwatch.hub.web.login import Logins
from leafwatch.protocol.status import Health, StationStatus
from leafwatch.simulation.broker import MemoryBroker
from leafwatch.simulation.clock import SimulatedClock
from tests.support.hubs import deliver, observation

PASSWORD = "the password"


@pytest.fixture
def hub(tmp_path):
    clock = SimulatedClock(datetime(2026, 3, 2, 12, tzinfo=UTC))
    with closing(Database(tmp_path).open()) as database:
        yield Hub(database, clock, MemoryBroker(clock).connect)


@pytest.fixture
def ask(hub):
    """Sends a request straight to the application, and keeps its cookies."""
    app = build_app(hub, Logins(hub.database, hub.clock, PASSWORD))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost", trust_env=False)
    return lambda path, method="GET", **options: asyncio.run(client.request(method, path, **options))


def log_in(ask, password=PASSWORD):
    return ask("/login", "POST", data={"password": password}).status_code


def test_a_station_falls_silent_and_its_leaves_leave_the_week(hub, ask):
    def state_and_leaves():
        (station,), (block,) = (ask(f"/api/{name}").json()[name] for name in ("stations", "blocks"))
        return station["state"], block["leaves"]

    log_in(ask)
    deliver(hub.database, observation(1, "rust", at=hub.clock.timestamp()), now=hub.clock.timestamp())
    assert state_and_leaves() == ("diseased", 1)
    assert "<dd>just now</dd>" in ask("/station/north-1").text
    hub.clock.advance(5 * HOUR)
    assert state_and_leaves() == ("silent", 1)
    assert "<dd>5 hours ago</dd>" in ask("/station/north-1").text
    hub.clock.advance(7 * DAY)
    assert state_and_leaves() == ("silent", 0)


def test_ten_wrong_passwords_cost_a_minute_and_a_login_lasts_90_days(hub, ask):
    assert [log_in(ask, "a guess") for _ in range(10)] == [401] * 10
    assert log_in(ask) == 429
    hub.clock.advance(60)
    assert log_in(ask) == 303
    hub.clock.advance(90 * DAY - 1)
    assert ask("/").status_code == 200
    hub.clock.advance(1)
    assert ask("/").headers["location"].startswith("/login")


def test_a_trusted_clock_is_not_put_down_to_a_time_server_alone(hub, ask):
    log_in(ask)
    facts = {"time": hub.clock.now(), "clock_trusted": True, "health": Health(camera="ok")}
    deliver(hub.database, StationStatus(station="north-1", online=True, **facts), channel="status")
    assert "a time server, or trust_clock" in ask("/station/north-1").text
