"""A hub and its pages in this process, on a clock that a test moves. A test uses it as a grower would."""

import csv
import html
import io
import re
from collections import Counter
from contextlib import ExitStack
from datetime import datetime
from functools import cache

import httpx
from anyio.from_thread import start_blocking_portal

from leafwatch.hub.days import DAY
from leafwatch.hub.service import Hub
from leafwatch.hub.store.placements import list_placements
from leafwatch.hub.web.app import build_app
from leafwatch.hub.web.login import Logins
from leafwatch.protocol.observation import Pictures
from leafwatch.protocol.status import Health, StationStatus
from leafwatch.simulation.broker import MemoryBroker
from leafwatch.simulation.clock import SimulatedClock
from tests.support.hubs import deliver, photo_of

PASSWORD = "the password"
START = datetime(2026, 6, 1, 12).timestamp()


def words(markup):
    """What a page says."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


class Dashboard(ExitStack):
    def __init__(self, database, password=PASSWORD, disk=None):
        super().__init__()
        self.database, self.clock = database, SimulatedClock(datetime.fromtimestamp(START))
        self.hub = Hub(database, self.clock, MemoryBroker(self.clock).connect, disk)
        self.hub.link.trouble, self._password, self._seqs = None, password, Counter()
        self._portal = self.enter_context(start_blocking_portal())
        self.app = build_app(self.hub, Logins(database, self.clock, password))
        self.client = httpx.AsyncClient(
            transport=httpx.ASGITransport(self.app), base_url="http://localhost", trust_env=False
        )
        self._token = cache(self._log_in)

    @property
    def now(self):
        return self.clock.timestamp()

    def pass_days(self, days=1):
        self.clock.advance(days * DAY)

    def check(self):
        """What the running hub does every few seconds, when it is connected."""
        self.hub.link.connected_since = START - DAY
        self.hub.check_alerts()
        self.hub.send_alerts()

    def show(self, *leaves, photos=1, station="north-1", ago=0, **fields):
        """A station photographs these leaves. Returns the last photo."""
        batch = []
        for _ in range(photos):
            self.clock.advance(1)
            self._seqs[station] += 1
            batch.append(photo_of(self._seqs[station], leaves, station=station, at=self.now - ago, **fields))
        self.clock.advance(1)
        self.send(*batch)
        return batch[-1]

    def send(self, *messages, **options):
        deliver(self.database, *messages, now=self.now, **options)
        self.hub.check_alerts()

    def status(self, station="north-1", health=None, **fields):
        facts = {
            "online": True,
            "stream": "s1",
            "time": self.clock.now(),
            "health": Health(**{"camera": "ok"} | (health or {})),
        }
        self.send(StationStatus(station=station, **facts | fields), channel="status")

    def picture(self, of, size="photo", jpeg=None, overlay=None):
        sent = Pictures(
            station=of.station,
            stream=of.stream,
            seq=of.seq,
            size=size,
            photo=jpeg or b"\xff\xd8" + of.id.encode(),
            overlay=overlay,
        )
        self.send(sent, channel=size)

    def request(self, method, path, **options):
        return self._portal.call(lambda: self.client.request(method, path, **options))

    def _log_in(self):
        page = self.request(
            "POST", "/login", data={"password": self._password, "next": "/classes"}, follow_redirects=True
        )
        return re.search(r'name="token" value="(\w+)"', page.text)[1]

    def get(self, path, **query):
        self._token()
        return self.request("GET", path, params=query or None)

    def page(self, path, **query):
        return words(self.get(path, **query).raise_for_status().text)

    def post(self, path, files=None, **fields):
        return self.request("POST", path, data=fields | {"token": self._token()}, files=files)

    def save(self, path, **fields):
        """Returns the address to which the saved form leads."""
        response = self.post(path, **fields)
        assert response.status_code == 303, words(response.text)[:400]
        return response.headers["location"]

    def api(self, name):
        return self.get(f"/api/{name}").raise_for_status().json()[name]

    def table(self, name, *columns):
        rows = list(csv.DictReader(io.StringIO(self.get(f"/export/{name}.csv").content.decode("utf-8-sig"))))
        return [tuple(row[column] for column in columns) for row in rows] if columns else rows

    def outbreaks(self):
        return {one["title"]: one["body"] for one in self.api("alerts") if one["kind"] == "outbreak"}

    def block(self, name):
        """Its address."""
        return re.search(r'action="(/block/\w+)/describe"', self.get("/block", name=name).raise_for_status().text)[1]

    def place(self, station="north-1", number=-1):
        """The address of the form that corrects one of its placements."""
        with self.database.read() as connection:
            return f"/station/{station}/place/{list_placements(connection, station)[number].id}"

    def review(self, photo, answer, place=0):
        """`answer` is a button's action, or else a name to type. Returns the step."""
        fields = (
            {"action": answer}
            if answer in ("healthy", "confirm", "discard")
            else {"action": "relabel", "label": answer}
        )
        return self.save("/review", leaf=f"{photo.id}/{place}", **fields).rpartition("step=")[2]
