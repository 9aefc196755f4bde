"""A broker and a hub, driven through commands, MQTT and the dashboard."""

import re
from contextlib import closing
from datetime import date, timedelta

from tests.support.broker import Broker, wait_until
from tests.support.dashboard import words
from tests.support.hubs import HubProcess
from tests.support.models import leafwatch

CROP = "Catuaí"


def days_ago(days):
    return date.today() - timedelta(days)


class Farm:
    """What is kept goes in `folder`, and what the tests are to find in `facts`."""

    def __init__(self, work, stack):
        self.work, self.folder, self.stack = work, work / "farm", stack
        self.facts = {"hub": {"pages": {}}}
        self.broker = stack.enter_context(closing(Broker(work / "broker").start()))
        self.heard = self.broker.subscribe()
        self.key = self.make_key("keys")
        self.hub = HubProcess(work / "hub", self.broker.url, ("--signing-key", self.key))
        stack.callback(self.hub.kill)

    def make_key(self, name):
        leafwatch("keygen", self.folder / name)
        return self.folder / name / "signing.key"

    def start_hub(self):
        self.user = self.hub.start().user()

    def order(self, *arguments, **options):
        """A command that signs, and speaks to the broker."""
        leafwatch(*arguments, "--key", self.key, "--mqtt", self.broker.url, **options)

    def submit(self, path, **fields):
        """Returns the address to which the saved form leads."""
        response = self.user.submit(path, sure="yes", **fields)
        assert response.history, f"{path} was not saved: {words(response.text)}"
        return response.raise_for_status().url.path

    def api(self, name):
        return self.user.get(f"/api/{name}").raise_for_status().json()[name]

    def found(self, pattern, path, **query):
        return re.search(pattern, self.user.get(path, params=query or None).text)[1]

    def block(self, name):
        """Its id."""
        return self.found(r'action="/block/(\w+)/describe"', "/block", name=name)

    def value(self, sql):
        """The first cell, once there is one."""
        return wait_until(lambda: self.hub.query(sql), 150, lambda: f"{sql}; {self.hub.log}", pause=0.1)[0][0]

    def shows(self, path, *texts):
        """Notes what a page must go on showing: names and figures, never the hub's own wording."""
        self.facts["hub"]["pages"].setdefault(path, []).extend(texts)
