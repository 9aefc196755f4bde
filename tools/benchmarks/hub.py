"""The hub at a co-operative's size: how fast it takes observations from a real Mosquitto, and how fast its pages are.

Run it in the environment of tools/check. With --postgres it starts a PostgreSQL of its own.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from sqlalchemy import func, select, text

from leafwatch.hub.days import DAY, HOUR
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.intake import add_observations
from leafwatch.hub.store.stations import describe_station
from leafwatch.hub.store.tables import observations, streams
from leafwatch.protocol.client import Client
from leafwatch.protocol.observation import Observation
from leafwatch.protocol.transport import Published
from tests.support.broker import Broker
from tests.support.hubs import HubProcess, Postgres, observation

STATIONS, BLOCKS, DAYS, FRAMES = 1000, 100, 84, 12  # a new leaf each week
LABELS = ["healthy"] * 17 + ["rust", "rust", None]
LIVE = 24_000
PAGES = (
    "/",
    "/station/s0500",
    "/block?name=Block+7",
    "/review",
    "/review?show=healthy",
    "/scout",
    "/alerts",
    "/export",
)
PAGES += ("/api/stations", "/api/blocks", "/api/observations")
SCORES = {"healthy": 0.95, "rust": 0.02, "miner": 0.01, "phoma": 0.01, "cercospora": 0.01}
START = time.time() - DAYS * DAY


def frame(station: int, number: int) -> Observation:
    day = number // FRAMES
    leaf = (day + station) // 7
    label = LABELS[(station * 7 + leaf * 3) % len(LABELS)]
    at = min(START + day * DAY + number % FRAMES * HOUR, time.time())
    facts = {"station": f"s{station:04}", "scene": str(leaf), "scores": SCORES, "uptime": at - START}
    return observation(number + 1, label, at=at, severity=2 + day % 7, **facts)


def fill(store: Database) -> None:
    for first in range(0, STATIONS, 10):
        with store.write() as connection:
            batch = [frame(station, number) for station in range(first, first + 10) for number in range(DAYS * FRAMES)]
            add_observations(connection, batch, time.time())
            for station in range(first, first + 10):
                describe_station(
                    connection, f"s{station:04}", f"Block {station % BLOCKS}", "", retired=False, moved=False
                )
    with store.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(text("ANALYZE"))  # as it would have done by itself over a season
        print(
            f"{connection.scalar(select(func.count()).select_from(observations)):,} observations are stored", flush=True
        )


def ingest(title: str, broker: Broker, store: Database, messages: list[Observation]) -> None:
    def stored() -> int:
        with store.read() as connection:
            return int(connection.scalar(select(func.sum(streams.c.last_seq))))

    payloads, goal = (
        [(f"leafwatch/{one.station}/observation", one.encode()) for one in messages],
        stored() + len(messages),
    )
    with Client(broker.settings()) as client:
        client.wait_online()
        began, flying = time.perf_counter(), 0
        for topic, payload in payloads:
            client.publish(topic, payload)
            flying += 1
            while flying > 500:
                flying -= sum(isinstance(event, Published) for event in client.poll(1))
        while stored() < goal:
            client.poll(0.1)
    print(f"{title}: {len(messages) / (time.perf_counter() - began):,.0f} observations a second", flush=True)


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(closing(Postgres())).new_database() if "--postgres" in sys.argv else None
        broker = stack.enter_context(closing(Broker(folder / "broker", extra="max_queued_messages 100000").start()))
        hub = HubProcess(folder / "hub", broker.url, ["--database", url] if url else [])
        store = stack.enter_context(closing(Database(hub.state, url).open()))
        fill(store)
        stack.callback(hub.kill)
        user, done, each = hub.start().user(), DAYS * FRAMES, LIVE // STATIONS
        ingest(
            "Every station at once",
            broker,
            store,
            [frame(station, done + n) for n in range(each) for station in range(STATIONS)],
        )
        backlog = [frame(station, done + each + n) for n in range(LIVE // 20) for station in range(20)]
        ingest("20 stations' backlogs", broker, store, backlog)
        timings = {
            page: [user.get(page).raise_for_status().elapsed.total_seconds() for _ in range(7)] for page in PAGES
        }
        print(
            "Median milliseconds:",
            json.dumps({page: round(1000 * statistics.median(one)) for page, one in timings.items()}, indent=1),
        )
