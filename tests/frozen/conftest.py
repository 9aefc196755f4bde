"""Each folder here holds what one release stored. The tests use commands, MQTT and pages, as its users would.

A test marked `since("0.2.0")` is given the samples of that release and of later ones.
"""

import csv
import io
import json
import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.frozen import whole_dump
from tests.support.models import leafwatch
from tests.support.phone import Phone

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))


class Samples:
    """`facts` is what the release itself said of its samples. `farm` is a copy that a test may change."""

    def __init__(self, folder, farm):
        self.folder, self.farm = folder, farm
        self.facts = json.loads((folder / "facts.json").read_text(encoding="utf-8"))

    def message(self, name):
        return (self.farm / "messages" / name).read_bytes()

    def chunks(self):
        """The released models', by topic."""
        messages = self.farm / "messages"
        return {str(path.relative_to(messages)): path.read_bytes() for path in messages.glob("leafwatch-models/*/*")}

    def check_export(self, name, content):
        """Every row and cell that the release exported is there. Columns may have been added."""
        old, new = (
            list(csv.DictReader(io.StringIO(one.decode("utf-8-sig"))))
            for one in ((self.farm / "exports" / name).read_bytes(), content)
        )
        assert old
        assert [{column: row[column] for column in old[0]} for row in new] == old, name

    def send_alerts_to(self, phone):
        """In place of the port that the hub had, which is now anybody's."""
        if old := self.facts["hub"].get("address"):
            new, dump = f"json://127.0.0.1:{phone.server_port}", self.farm / "hub.postgresql.sql"
            dump.write_bytes(dump.read_bytes().replace(old.encode(), new.encode()))
            for name in ("hub/hub.sqlite", "hub.backup"):
                with closing(sqlite3.connect(self.farm / name)) as database, database:
                    database.execute("UPDATE targets SET url = ?", [new])

    def install_hub(self, state, database, origin):
        """As today's hub finds it at its first start. `database` and `origin` are those fixtures' values."""
        if origin == "restored":
            options = ("--database", database) if database else ()
            leafwatch("restore", self.farm / "hub.backup", "--state-dir", state, *options)
            return
        shutil.copytree(self.farm / "hub", state)
        if database:
            import psycopg

            (state / "hub.sqlite").unlink()
            dump = (self.farm / "hub.postgresql.sql").read_text("utf-8")
            with psycopg.connect(database) as connection:
                connection.execute(whole_dump(dump, self.farm / "hub.backup").encode())


def pytest_configure(config):
    config.addinivalue_line("markers", "since(version): for the frozen samples of that release and of later ones")


def _numbers(version):
    return tuple(map(int, version.split(".")))


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        since = metafunc.definition.get_closest_marker("since")
        chosen = [one for one in RELEASES if not since or _numbers(one.name) >= _numbers(*since.args)]
        metafunc.parametrize("release", chosen, ids=[one.name for one in chosen])


@pytest.fixture
def samples(release, made_once, tmp_path):
    def unpack(path):
        with tarfile.open(release / "farm.tar.xz") as archive:
            archive.extractall(path, filter="data")

    return Samples(release, shutil.copytree(made_once(f"frozen-{release.name}", unpack), tmp_path / "farm"))


@pytest.fixture(autouse=True)
def _zone_of_the_samples():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """A URL, or None for SQLite."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture(params=["upgraded", "restored"])
def origin(request):
    return request.param


@pytest.fixture
def phone(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Phone() as server:
        yield server
        server.shutdown()
