import os
import time
from contextlib import closing

import pytest

from tests.support.dashboard import Dashboard
from tests.support.hubs import open_store
from tests.support.phone import Phone


@pytest.fixture
def dashboard(tmp_path):
    with closing(open_store(tmp_path / "hub")) as database, Dashboard(database) as made:
        yield made


@pytest.fixture
def phone(dashboard, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Phone() as server:
        dashboard.save("/alerts/targets", url=f"json://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def set_zone():
    before = os.environ.get("TZ")

    def change(zone):
        os.environ.pop("TZ", None)
        os.environ.update({"TZ": zone} if zone else {})
        time.tzset()

    yield change
    change(before)
