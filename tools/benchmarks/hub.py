"""The hub at a co-operative's size: how fast it takes messages from a real Mosquitto, and how fast its pages are.

Run it in the environment of tools/check. With --postgres it starts a PostgreSQL of its own. --database names another:
an empty one is filled, and a later run on the same day can use it again.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import psutil
from sqlalchemy import func, select

from leafwatch.hub.store import tables
from leafwatch.hub.store.blocks import find_block, list_blocks
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.settings import forget_hub
from leafwatch.hub.store.sql import new_id
from leafwatch.protocol.client import Client
from leafwatch.protocol.status import Health, StationStatus
from leafwatch.protocol.transport import Published
from tests.support.broker import Broker
from tests.support.hubs import HubProcess, Postgres
from tools.benchmarks.farms import A_DAY, FIRST, PAGES, fill, photo, photos_a_day, station_id

LIVE = 20_000  # observations


def processor_seconds(hubs: Sequence[HubProcess]) -> float:
    """With their background work, and without PostgreSQL's."""
    return sum(sum(psutil.Process(hub.process.pid).cpu_times()[:2]) for hub in hubs)


def time_pages(hub: HubProcess, store: Database, block: str) -> None:
    began = time.perf_counter()
    user = hub.user()
    print(f"Logging in, and Farm for the first time: {1000 * (time.perf_counter() - began):.0f} ms")
    requests = {page: partial(user.get, page.replace("BLOCK", block), follow_redirects=False) for page in PAGES}
    requests["saving a review, and the next page"] = partial(
        user.submit, "/review", action="healthy", leaf=f"{FIRST}-01:s1:5"
    )
    print("Median milliseconds: by the clock, of processor")
    for name, request in requests.items():
        times = []
        for _ in range(7):
            with store.write() as connection:  # as if ten blocks and their stations had had photos since the last look
                for column in tables.blocks.c.name, tables.stations.c.id:
                    connection.execute(column.table.update().where(column < "f0005").values(revision=new_id()))
            before = time.perf_counter(), processor_seconds([hub])
            request().raise_for_status()
            times.append((time.perf_counter() - before[0], processor_seconds([hub]) - before[1]))
        print(*(f"{1000 * statistics.median(one):6.0f}" for one in zip(*times, strict=True)), name, flush=True)


def flood(title: str, broker: Broker, hubs: Sequence[HubProcess], messages: list, is_done: Callable[[], bool]) -> None:
    """The messages are topics and payloads."""
    with Client(broker.settings()) as client:
        client.wait_online()
        began, spent, flying = time.perf_counter(), processor_seconds(hubs), 0
        for topic, payload in messages:
            client.publish(topic, payload)
            flying += 1
            while flying > 500:
                flying -= sum(isinstance(event, Published) for event in client.poll(1))
        while not is_done():
            client.poll(0.1)
    rates = len(messages) / (time.perf_counter() - began), len(messages) / (processor_seconds(hubs) - spent)
    print(f"{title}: {rates[0]:,.0f} a second, {rates[1]:,.0f} a processor second", flush=True)


def time_intake(broker: Broker, hubs: Sequence[HubProcess], store: Database, stations: int, days: int) -> None:
    def ask(query: object) -> float:
        with store.read() as connection:
            return connection.scalar(query)

    def observe(title: str, senders: Sequence[int], each: int) -> None:
        streams = tables.streams.c
        with store.read() as connection:
            done = dict(connection.execute(select(streams.station, streams.last_seq)).all())
        photos = [photo(one, done[station_id(one)] + number, days) for number in range(each) for one in senders]
        messages = [(f"leafwatch/{one.station}/observation", one.encode()) for one in photos]
        goal = sum(done.values()) + len(messages)
        flood(title, broker, hubs, messages, lambda: ask(select(func.sum(streams.last_seq))) >= goal)

    single = [station for station in range(stations) if photos_a_day(station) == A_DAY]
    observe("A first few, which every hub gets", single[:20], 1)
    time.sleep(3)  # until the leader has heard that it can share
    observe("Observations from all at once", single, LIVE // len(single))
    observe("20 backlogs", single[-20:], LIVE // 20)

    def beat(title: str, channel: str, payload: Callable[[str], bytes]) -> None:
        messages = [(f"leafwatch/{name}/{channel}", payload(name)) for name in map(station_id, range(stations))]
        now = time.time()
        flood(title, broker, hubs, messages, lambda: ask(select(func.min(tables.stations.c.heard))) >= now)

    facts = {"online": True, "model": "m", "time": datetime.now(UTC), "health": Health(camera="ok"), "stream": "s1"}
    facts |= {"boot": "b1", "uptime": 1.0, "clock_trusted": True}
    beat("Statuses", "status", lambda name: StationStatus(station=name, **facts).encode())
    beat("Pulses", "pulse", lambda _: b"60")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--database", metavar="URL")
    for option, default in (("--stations", 1000), ("--days", 84), ("--hubs", 1)):
        parser.add_argument(option, type=int, default=default)
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(closing(Postgres())).new_database() if given.postgres else given.database
        broker = stack.enter_context(closing(Broker(folder / "broker", extra="max_queued_messages 100000").start()))
        options = ["--database", url] if url else []
        hubs = [HubProcess(folder / f"hub-{number}", broker.url, options) for number in range(given.hubs)]
        store = stack.enter_context(closing(Database(hubs[0].state, url).open()))
        with store.read() as connection:
            filled = find_block(connection, f"{FIRST} 0")
            if not filled and list_blocks(connection):
                sys.exit("That database holds a farm that this script did not make.")
        block = filled.id if filled else fill(store, given.stations, given.days)
        with store.write() as connection:
            forget_hub(connection)  # and with it an earlier run's password
            connection.execute(tables.stations.update().values(heard=time.time()))  # or they would all be silent
        for hub in hubs:
            stack.callback(hub.kill)
            hub.start()
        time_pages(hubs[0], store, block)
        time_intake(broker, hubs, store, given.stations, given.days)
