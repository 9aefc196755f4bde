"""The hub's background work: listening to stations, mirroring releases, raising alerts and judging waiting photos."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from threading import Event, Thread

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from leafwatch.core.clock import Clock, HostClock
from leafwatch.core.errors import LeafwatchError
from leafwatch.hub import scouting
from leafwatch.hub.alerts import Vigil, derive_alerts
from leafwatch.hub.cooperative import Seat
from leafwatch.hub.days import HOUR
from leafwatch.hub.disk import Disk
from leafwatch.hub.errors import HubError
from leafwatch.hub.link import Link
from leafwatch.hub.mirror import Mirror
from leafwatch.hub.notifying import Notifier
from leafwatch.hub.rescoring import Rescorer
from leafwatch.hub.store.alerts import Alert, save_alerts
from leafwatch.hub.store.blocks import block_revisions
from leafwatch.hub.store.crop_names import RELEASE, TRAINING
from leafwatch.hub.store.database import Database
from leafwatch.hub.store.filing import follow_time_zone
from leafwatch.hub.store.memo import Memo
from leafwatch.hub.store.photos import prune_pictures
from leafwatch.hub.store.settings import hub_id
from leafwatch.hub.survey import Survey
from leafwatch.hub.teaching.release_job import release
from leafwatch.hub.teaching.training_job import train
from leafwatch.hub.worker import Kind, Worker
from leafwatch.protocol.broker import BrokerSettings
from leafwatch.protocol.client import connector
from leafwatch.protocol.transport import Connector

_TURN_SECONDS = 2
_SEAT_SECONDS = 0.5
_QUIET_TURN_SECONDS = 30
_REST_FACTOR = 20  # rest over work, so that a large fleet is checked less often
_SETTLING_SECONDS = 120  # for stations to be heard after the hub or the broker was away
_log = logging.getLogger(__name__)


def build_hub(database: Database, broker: BrokerSettings, signing_key: Ed25519PrivateKey | None = None) -> "Hub":
    """A hub on this computer's clock and disk, and on that broker."""
    try:
        return Hub(database, HostClock(), connector(broker), Disk(database.state_dir), signing_key, broker)
    except DBAPIError as error:
        raise HubError(f"cannot use the database {database.name}: {error.orig}") from error


class Hub:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        connect: Connector,
        disk: Disk | None = None,
        signing_key: Ed25519PrivateKey | None = None,
        broker: BrokerSettings | None = None,
    ) -> None:
        self.signing_key, self.connect, self.broker = signing_key, connect, broker
        self.database, self.clock, self._disk = database, clock, disk
        if disk:
            disk.check()
        with suppress(DBAPIError), database.write() as connection:  # a hub with a full disk must start, to say so
            follow_time_zone(connection)
        with database.write() as connection:
            self._id = hub_id(connection)
        self.link = Link(database, clock, connect, self._id)
        self.mirror = Mirror(database, clock, connect)
        self._notifier, self._unsaved = Notifier(database), list[Alert]()
        self._connected_at = self.clock.timestamp()
        self._edited, self._memo = Event(), Memo()
        kinds = {
            TRAINING: Kind(train),
            RELEASE: Kind(partial(release, connect, signing_key), at_once=8),
        }
        self.worker = Worker(database, clock, kinds)
        self.rescorer = Rescorer(database, clock, self.editing)

    @contextmanager
    def editing(self) -> Iterator[Connection]:
        """A transaction for what a person changes. The alerts follow before it ends."""
        with self.database.write() as connection:
            yield connection
            self.update_alerts(connection, corrected=True)
        self._edited.set()
        self.worker.wake.set()

    @contextmanager
    def reviewing(self) -> Iterator[Connection]:
        """`editing`, for what changes nothing but leaves' verdicts. Only their blocks' alerts need follow."""
        with self.database.write() as connection:
            before = block_revisions(connection)
            yield connection
            if changed := {block for block, _ in block_revisions(connection) - before}:
                self.update_alerts(connection, corrected=True, only=changed)

    def survey(self, connection: Connection, only: Collection[str] = ()) -> Survey:
        return Survey(connection, self.clock.timestamp(), self._memo, only)

    def update_alerts(self, connection: Connection, *, corrected: bool = False, only: Collection[str] = ()) -> None:
        outcome = derive_alerts(self.survey(connection, only), self.vigil(), corrected=corrected)
        save_alerts(connection, outcome.changed, outcome.to_tell)

    def vigil(self) -> Vigil:
        return Vigil(self._can_tell_silence(), self._disk.trouble if self._disk else None)

    def check_alerts(self) -> None:
        """Alerts that the database cannot take are kept in memory, so that they are sent all the same."""
        if self._disk:
            self._disk.check()
            self.link.keeps_thumbnails = not self._disk.trouble
        try:
            with self.database.write() as connection:
                self.update_alerts(connection)
            self._unsaved = []
        except DBAPIError:
            with self.database.read() as connection:
                self._unsaved = derive_alerts(self.survey(connection), self.vigil()).to_tell

    def send_alerts(self) -> None:
        self._notifier.send_due(self.clock.timestamp(), self._unsaved)

    def judge_waiting_photos(self) -> None:
        """Those of scouts' visits that had no model, once their block has one."""
        with self.database.read() as connection:
            waiting = scouting.waiting_visits(connection)
        for visit, choice in waiting.items():
            with suppress(LeafwatchError):  # such as a visit that has just been deleted
                scouting.judge_again(self.database, visit, choice, self.clock.timestamp())
        if waiting:
            with self.database.write() as connection:
                self.update_alerts(connection, corrected=True)

    def running(self, on_failure: Callable[[], None]) -> AbstractContextManager[None]:
        """A hub that has lost a thread must stop and be restarted, rather than serve pages that never change."""
        if self.database.is_shared:
            return self._in_threads([partial(self._cooperate, on_failure)], on_failure)
        return self._in_threads(self._duties(), on_failure)

    def _duties(self) -> list[Callable[[Event], None]]:
        """Of a lone hub, or of the one that leads."""
        return [
            self.link.run,
            self.mirror.run,
            self._keep_up,
            self._watch,
            self._tend,
            self.worker.run,
            self.rescorer.run,
        ]

    def _cooperate(self, on_failure: Callable[[], None], stopping: Event) -> None:
        while not stopping.is_set():
            try:
                with closing(Seat(self.database)) as seat:
                    if not seat.stand_for_lead():
                        self._follow(seat, on_failure, stopping)
                    if seat.leads:
                        self._lead(seat, on_failure, stopping)
            except DBAPIError as error:
                self.link.note_trouble(f"The hub has lost its database: {error.orig}")
                self.clock.sleep(1, stopping)

    def _follow(self, seat: Seat, on_failure: Callable[[], None], stopping: Event) -> None:
        _log.info("Another hub leads. This one takes a share of the observations, and stands by.")
        self.link = Link(self.database, self.clock, self.connect, self._id, leads=False)
        with self._in_threads([self.link.run, self._keep_up], on_failure):
            while not (stopping.is_set() or seat.stand_for_lead()):
                self.clock.sleep(_SEAT_SECONDS, stopping)

    def _keep_up(self, stopping: Event) -> None:
        """So that a page finds a large fleet's sums remembered: from the start, and again after midnight."""
        while not stopping.is_set():
            began = self.clock.uptime()
            with suppress(DBAPIError), self.database.read() as connection:
                self.survey(connection).prepare()
            self.clock.sleep(max(_QUIET_TURN_SECONDS, _REST_FACTOR * (self.clock.uptime() - began)), stopping)

    def _lead(self, seat: Seat, on_failure: Callable[[], None], stopping: Event) -> None:
        _log.info("This hub leads: it sends the receipts and alerts, and does the jobs.")
        self.link = Link(self.database, self.clock, self.connect, self._id)
        self.mirror = Mirror(self.database, self.clock, self.connect)
        with self._in_threads(self._duties(), on_failure):
            while not stopping.is_set():
                self.link.hear_of(seat.news())
                self.clock.sleep(_SEAT_SECONDS, stopping)

    @contextmanager
    def _in_threads(self, jobs: Sequence[Callable[[Event], None]], on_failure: Callable[[], None]) -> Iterator[None]:
        stopping = Event()

        def guarded(work: Callable[[Event], None]) -> None:
            try:
                work(stopping)
            finally:
                if not stopping.is_set():
                    on_failure()

        threads = [Thread(target=guarded, args=[work], daemon=True) for work in jobs]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            self._edited.set()
            self.worker.wake.set()
            for thread in threads:
                thread.join(5)

    def _watch(self, stopping: Event) -> None:
        checked, rest = float("-inf"), float(_TURN_SECONDS)
        while True:
            self.clock.sleep(rest, stopping)
            if stopping.is_set():
                return
            began = self.clock.uptime()
            try:
                if self.link.has_news.is_set() or self.link.trouble or began > checked + _QUIET_TURN_SECONDS:
                    self.link.has_news.clear()
                    checked = began
                    self.check_alerts()
                    rest = max(_TURN_SECONDS, _REST_FACTOR * (self.clock.uptime() - began))
                self.send_alerts()
            except DBAPIError as error:
                _log.warning("Alerts cannot be checked: %s", error.orig)

    def _tend(self, stopping: Event) -> None:
        """Slow chores, which must not hold up an alert."""
        pruned = float("-inf")
        while not stopping.is_set():
            self._edited.clear()
            with suppress(DBAPIError):  # the link says so
                self.judge_waiting_photos()
                if self.clock.uptime() > pruned + HOUR:
                    pruned = self.clock.uptime()
                    with self.database.write() as connection:
                        prune_pictures(connection)
            self.clock.sleep(_QUIET_TURN_SECONDS, self._edited)

    def _can_tell_silence(self) -> bool:
        """Not just after connecting, nor while nothing can be stored. With the broker gone for long, all are silent."""
        if since := self.link.connected_since:
            self._connected_at = self.clock.timestamp()
            return self.clock.timestamp() > since + _SETTLING_SECONDS and not self.link.is_stalled()
        return self.clock.timestamp() > self._connected_at + HOUR
