"""The hub at a co-operative's size: how fast it takes observations from a real Mosquitto, and how fast its pages are.

Run it in the environment of tools/check. With --postgres it starts a PostgreSQL of its own.
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import psutil
from sqlalchemy import func, select, text

from leafwatch.hub.days import DAY, HOUR
from leafwatch.hub.store import blocks, placements, reviews, tables
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.intake import add_observations, register_stations
from leafwatch.hub.store.sql import ObservationKey, ReadingKey, new_id
from leafwatch.hub.store.tables import readings, streams
from leafwatch.protocol.client import Client
from leafwatch.protocol.observation import Observation
from leafwatch.protocol.transport import Published
from tests.support.broker import Broker
from tests.support.hubs import HubProcess, Postgres, leaf, photo_of

STATIONS, BLOCKS, DAYS, A_DAY = 1000, 100, 84, 12  # leaf observations
DISEASES = [()] * 16 + [("rust",), ("rust",), ("rust", "miner"), None]
LIVE = 12_000
PAGES = (
    *("/", "/station/s0499", "/station/s0500", "/block?name=Block+7", "/leaf?id=s0499:6-0", "/photo/s0499/s1/80"),
    *(
        "/review",
        "/review?show=healthy",
        "/review?show=reviewed",
        "/review?block=BLOCK",
        "/classes",
        "/scout",
        "/alerts",
    ),
    *("/export", "/api/stations", "/api/blocks", "/api/alerts", "/api/observations"),
)
SCORES = {"healthy": 0.95, "rust": 0.02, "miner": 0.01, "phoma": 0.01, "cercospora": 0.01}
START = time.time() - (DAYS - 0.5) * DAY


def photos_a_day(station: int) -> int:
    return 1 if station % 3 == 1 else A_DAY


def photo(station: int, number: int) -> Observation:
    """A third of the stations each: one leaf for a week, a tray for a week, and a new leaf in every photo."""
    day, hour = divmod(number, photos_a_day(station))
    tracks = [
        (number if station % 3 == 2 else (day + station) // 7 - station // 7, place)
        for place in range(A_DAY // photos_a_day(station))
    ]
    leaves = []
    for first, place in tracks:
        diseases = DISEASES[(station * 7 + first * 3 + place) % len(DISEASES)]
        shown = {"severity": 2 + (station + day) % 5 + place / 8, "symptomatic": diseases is None or None}
        leaves.append(leaf(f"{first}-{place}", *diseases or (), **shown))
    at = min(START + day * DAY + hour * HOUR, time.time())
    return photo_of(number + 1, leaves, at=at, station=f"s{station:04}", scores=SCORES, uptime=at - START)


def fill(store: Database) -> None:
    for station in range(STATIONS):
        with store.write() as connection:
            register_stations(connection, {(name := f"s{station:04}"): "s1"}, time.time())
            own = placements.list_placements(connection, name)[0]
            placements.correct_placement(connection, own.id, f"Block {station % BLOCKS}")
            add_observations(connection, [photo(station, n) for n in range(DAYS * photos_a_day(station))], time.time())
            reviews.review(connection, {ReadingKey(ObservationKey(name, "s1", 80)): "rust"}, time.time())
    with store.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(text("ANALYZE"))  # as it would have done by itself over a season
        print(f"{connection.scalar(select(func.count()).select_from(readings)):,} leaf observations", flush=True)


def processor_seconds(hub: HubProcess) -> float:
    """With its background work, and without PostgreSQL's."""
    return sum(psutil.Process(hub.process.pid).cpu_times()[:2])


def time_pages(hub: HubProcess, store: Database) -> None:
    user = hub.user()
    with store.read() as connection:
        block = blocks.find_block(connection, "Block 7").id
    requests = {page: partial(user.get, page.replace("BLOCK", block), follow_redirects=False) for page in PAGES}
    requests["saving a review, and the next page"] = partial(
        user.submit, "/review", action="healthy", leaf="s0499:s1:80"
    )
    began = time.perf_counter()
    user.get("/").raise_for_status()
    print(f"Farm, for the first time: {1000 * (time.perf_counter() - began):.0f} ms")
    print("Median milliseconds: by the clock, of processor")
    for name, request in requests.items():
        times = []
        for _ in range(7):
            with store.write() as connection:  # as if ten blocks had had photos since the last look
                connection.execute(
                    tables.blocks.update().where(tables.blocks.c.name.like("Block %7")).values(revision=new_id())
                )
            before = time.perf_counter(), processor_seconds(hub)
            request().raise_for_status()
            times.append((time.perf_counter() - before[0], processor_seconds(hub) - before[1]))
        print(*(f"{1000 * statistics.median(one):6.0f}" for one in zip(*times, strict=True)), name, flush=True)


def ingest(title: str, broker: Broker, hub: HubProcess, store: Database, messages: list[Observation]) -> None:
    def stored() -> int:
        with store.read() as connection:
            return int(connection.scalar(select(func.sum(streams.c.last_seq))))

    payloads, goal = (
        [(f"leafwatch/{one.station}/observation", one.encode()) for one in messages],
        stored() + len(messages),
    )
    with Client(broker.settings()) as client:
        client.wait_online()
        began, spent, flying = time.perf_counter(), processor_seconds(hub), 0
        for topic, payload in payloads:
            client.publish(topic, payload)
            flying += 1
            while flying > 500:
                flying -= sum(isinstance(event, Published) for event in client.poll(1))
        while stored() < goal:
            client.poll(0.1)
    rates = len(messages) / (time.perf_counter() - began), len(messages) / (processor_seconds(hub) - spent)
    print(f"{title}: {rates[0]:,.0f} observations a second, {rates[1]:,.0f} a processor second", flush=True)


if __name__ == "__main__":
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(closing(Postgres())).new_database() if "--postgres" in sys.argv else None
        broker = stack.enter_context(closing(Broker(folder / "broker", extra="max_queued_messages 100000").start()))
        hub = HubProcess(folder / "hub", broker.url, ["--database", url] if url else [])
        store = stack.enter_context(closing(Database(hub.state, url).open()))
        fill(store)
        stack.callback(hub.kill)
        time_pages(hub.start(), store)
        single = [station for station in range(STATIONS) if photos_a_day(station) == A_DAY]
        done, each = DAYS * A_DAY, LIVE // len(single)
        live = [photo(station, done + n) for n in range(each) for station in single]
        ingest("Every one-leaf station at once", broker, hub, store, live)
        backlog = [photo(station, done + each + n) for n in range(LIVE // 20) for station in single[:20]]
        ingest("20 stations' backlogs", broker, hub, store, backlog)
