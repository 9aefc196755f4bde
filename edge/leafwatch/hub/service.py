"""The hub's background work: listening to stations, mirroring releases and raising alerts."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from sqlalchemy.exc import DBAPIError

from leafwatch.core.clock import Clock, HostClock
from leafwatch.hub.alerts import update_alerts
from leafwatch.hub.days import HOUR
from leafwatch.hub.link import Link
from leafwatch.hub.mirror import Mirror
from leafwatch.hub.notifying import send_due_notices
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.photos import prune_thumbnails
from leafwatch.hub.store.settings import hub_id
from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.client import connector
from leafwatch.protocol.transport import Connector

_TURN_SECONDS = 2
_QUIET_TURN_SECONDS = 30
_SETTLING_SECONDS = 120  # for stations to be heard after the hub or the broker was away
_log = logging.getLogger(__name__)


def build_hub(database: Database, broker: BrokerSettings) -> "Hub":
    """A hub on this computer's clock, and on that broker."""
    return Hub(database, HostClock(), connector(broker))


class Hub:
    def __init__(self, database: Database, clock: Clock, connect: Connector) -> None:
        self.database, self.clock = database, clock
        with database.write() as connection:
            self.link = Link(database, clock, connect, hub_id(connection))
        self.mirror = Mirror(database, clock, connect)
        self._connected_at = self.clock.timestamp()

    @contextmanager
    def running(self, on_failure: Callable[[], None]) -> Iterator[None]:
        """A hub that has lost a thread must stop and be restarted, rather than serve pages that never change."""
        stopping = Event()

        def guarded(work: Callable[[Event], None]) -> None:
            try:
                work(stopping)
            finally:
                if not stopping.is_set():
                    on_failure()

        threads = [
            Thread(target=guarded, args=[work], daemon=True) for work in (self.link.run, self.mirror.run, self._watch)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            for thread in threads:
                thread.join(5)

    def _watch(self, stopping: Event) -> None:
        checked = pruned = float("-inf")
        rest = float(_TURN_SECONDS)
        while True:
            self.clock.sleep(rest, stopping)
            if stopping.is_set():
                return
            began = self.clock.uptime()
            try:
                if self.link.has_news.is_set() or began > checked + _QUIET_TURN_SECONDS:
                    self.link.has_news.clear()
                    checked = began
                    with self.database.write() as connection:
                        update_alerts(connection, self.clock.timestamp(), listening=self._can_tell_silence())
                        if began > pruned + HOUR:
                            pruned = began
                            prune_thumbnails(connection)
                    rest = max(_TURN_SECONDS, 20 * (self.clock.uptime() - began))  # a large fleet is checked less often
                send_due_notices(self.database, self.clock.timestamp())
            except DBAPIError as error:
                _log.warning("Alerts cannot be checked: %s", error.orig)

    def _can_tell_silence(self) -> bool:
        """Not just after connecting. With the broker gone for long, though, every station is silent indeed."""
        if since := self.link.connected_since:
            self._connected_at = self.clock.timestamp()
            return self.clock.timestamp() > since + _SETTLING_SECONDS
        return self.clock.timestamp() > self._connected_at + HOUR
