import json
import os
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.dashboard import Dashboard
from tests.support.hubs import open_store


@pytest.fixture
def dashboard(tmp_path):
    with closing(open_store(tmp_path / "hub")) as database, Dashboard(database) as made:
        yield made


class Phone(HTTPServer):
    """Where Apprise's json:// messages arrive."""

    def __init__(self):
        self.messages, self.takes, phone = [], lambda _: True, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                taken = phone.takes(message)
                phone.messages += [message] * taken
                self.send_response(200 if taken else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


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
