"""Hubs: as real processes, and as stores on SQLite and on a real PostgreSQL."""

import os
import re
import secrets
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pytest

from leafwatch.core.diagnosis import LeafDiagnosis
from leafwatch.protocol.observation import Observation
from tests.support.broker import free_port, wait_until
from tests.support.needs import missing
from tests.support.stations import Process


def observation(seq, label="healthy", *, at=None, ago=0, severity=None, **fields):
    """With no label, it is `unknown`, unless another status is given."""
    facts = {
        "station": "north-1",
        "stream": "s1",
        "seq": seq,
        "time": datetime.fromtimestamp(time.time() - ago if at is None else at, UTC),
        "clock_trusted": True,
        "boot": "b1",
        "uptime": float(seq),
        "scene": f"leaf-{seq}",
        "source": f"{seq}.jpg",
        "status": "ok" if label else "unknown",
        "label": label,
        "best": label,
        "diseased": label and label != "healthy",
        "severity_percent": 0.0 if label == "healthy" else severity,
        "model": "0123456789abcdef",
    }
    return Observation(**facts | fields)


def leaf(track, *diseases, severity=None, symptomatic=None, **fields):
    """One of an observation's `leaves`. It is healthy, unless it has diseases or `symptomatic` is True or "unsure"."""
    named = bool(diseases) or symptomatic is None
    facts = {
        "status": "ok" if named else "unknown",
        "label": (diseases[0] if diseases else "healthy") if named else None,
        "diseased": bool(diseases) if named else None,
        "symptomatic": None if symptomatic == "unsure" else bool(diseases or symptomatic),
        "present": diseases,
        "severity_percent": 0.0 if named and not diseases else severity,
    }
    return LeafDiagnosis(**facts | {"track": str(track), "box": (0, 0, 100, 100)} | fields)


def photo_of(seq, leaves, **fields):
    """An observation from a station that lists its leaves."""
    lead = min(leaves, key=lambda one: not one.symptomatic)
    verdict = lead.model_dump(include={"status", "diseased", "symptomatic", "present", "severity_percent"})
    facts = {"leaves": leaves, "gauge": "g1", "scene": "tray", "trigger": "interval"}
    return observation(seq, lead.label, **verdict | facts | fields)


class HubProcess(Process):
    def __init__(self, folder, url, options):
        folder.mkdir()
        self.state, self.port = folder / "state", free_port()
        super().__init__(folder, "hub", "--state-dir", self.state, "--mqtt", url, "--port", self.port, *options)
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def password(self):
        return (self.state / "password.txt").read_text().strip()

    def start(self):
        (self.folder / "log").write_text("")
        super().start()
        wait_until(lambda: "The password is in" in self.log or not self.alive)
        assert self.alive, self.log
        return self

    def query(self, sql):
        with closing(sqlite3.connect(f"file:{self.state / 'hub.sqlite'}?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def wait_for_count(self, count, table="observations"):
        def counted():
            return self.query(f"SELECT count(*) FROM {table}")[0][0]

        wait_until(lambda: counted() >= count, 150, lambda: f"{counted()} of {count}; {self.log}", pause=0.1)

    def user(self):
        """An HTTP client that has logged in, once the hub has reached its broker."""
        import httpx

        client = httpx.Client(base_url=self.url, follow_redirects=True, timeout=60, trust_env=False)
        page = client.post("/login", data={"password": self.password})
        token = re.search(r'name="token" value="(\w+)"', page.text)[1]
        client.submit = lambda path, files=None, **data: client.post(path, data=data | {"token": token}, files=files)
        wait_until(lambda: "out of date" not in client.get("/export").text)
        return client


@pytest.fixture
def make_hub(tmp_path):
    made = []

    def make(broker, *options, environment=None):
        made.append(HubProcess(tmp_path / f"hub-{len(made)}", getattr(broker, "url", broker), options))
        made[-1].environment = environment or {}
        return made[-1].start()

    yield make
    for hub in made:
        hub.kill()


class Postgres:
    """A server of its own, on loopback."""

    def __init__(self):
        programs = sorted(Path("/usr/lib/postgresql").glob("*/bin")) or missing("PostgreSQL is not installed")
        self._programs, self._port = programs[-1], free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="leafwatch-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth=trust", "--username=farm", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-l", self._folder / "log", "-o", options)

    def new_database(self):
        import psycopg

        name, url = f"farm_{secrets.token_hex(4)}", f"postgresql://farm@127.0.0.1:{self._port}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"

    def close(self):
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, user=self._user, cwd=self._folder)


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with closing(open_store(tmp_path / "store", url)) as database:
        yield database


@cache
def _empty_database():
    from leafwatch.hub.store.database import FILE_NAME, Database

    with tempfile.TemporaryDirectory() as folder:
        Database(Path(folder)).open().close()
        return Path(folder, FILE_NAME).read_bytes()


def open_store(folder, url=None):
    """A hub's database. A new one on SQLite is a copy, which is far quicker than migrating."""
    from leafwatch.hub.store.database import FILE_NAME, Database

    if not (url or (folder / FILE_NAME).exists()):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / FILE_NAME).write_bytes(_empty_database())
    return Database(folder, url).open()


def deliver(store, *messages, channel="observation", now=None, retained=False, **options):
    """As the hub's link would."""
    from leafwatch.hub.inbox import commit
    from leafwatch.protocol.transport import Received

    received = [Received(f"leafwatch/{one.station}/{channel}", one.encode(), retained) for one in messages]
    with store.write() as connection:
        return commit(connection, received, now or time.time(), **options)
