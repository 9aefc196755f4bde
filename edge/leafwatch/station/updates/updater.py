"""From a signed release to a model in use, and back again if it fails.

Every step is recorded before it has any effect, so a station that is killed resumes where it was.
"""

import logging
import queue
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from leafwatch.core.clock import Clock
from leafwatch.core.errors import LeafwatchError, ModelError
from leafwatch.inference import Model, load_model, parse_model
from leafwatch.inference.container import pack
from leafwatch.protocol.keys import read_public_key
from leafwatch.protocol.release import Release, ReleaseRefused, admit, fingerprint
from leafwatch.protocol.update import UNFINISHED, Rejection, UpdateReport
from leafwatch.station.faults import Faults, shorten
from leafwatch.station.settings import StationSettings
from leafwatch.station.updates.download import Download
from leafwatch.station.updates.judgement import objection, run_trial
from leafwatch.station.updates.shelf import Shelf

MAX_STRIKES = 3  # one stop may be a power cut

_RETRY_SECONDS = 5
_PATIENCE_SECONDS = 120
_FAILURES_KEPT = 100
_log = logging.getLogger(__name__)


class Updater:
    """The station's loop calls `advance` between frames. The uplink calls `hear_…`, and reads the attributes."""

    def __init__(
        self,
        settings: StationSettings,
        clock: Clock,
        faults: Faults,
        recent_photos: Callable[[], Iterable[bytes]],
        wake: Callable[[], None],
    ) -> None:
        self._settings, self._faults, self._recent_photos, self._wake = settings, faults, recent_photos, wake
        self._clock = clock
        self._keys = [read_public_key(path) for path in settings.updates.trusted_keys]
        self._shelf = Shelf(settings.station.state_dir)
        self._inbox: queue.Queue[tuple[str | None, bytes]] = queue.Queue(64)
        self._download: Download | None = None
        self._unrecorded: bytes | None = None  # a release that came while the disk was full
        self._rejected: Rejection | None = None
        self._stall: str | None = None
        self._retry_at = 0.0
        self._last_chunk = self._clock.uptime()
        self.wanted_topics: frozenset[str] = frozenset()
        if self._shelf.damaged:
            self._faults.note("model", "a record of updates was damaged")
        self.model = self._load()
        if self._shelf.record.probation and self._shelf.record.strikes >= MAX_STRIKES:
            self._roll_back(f"the station stopped {MAX_STRIKES} times while using it")
        self.report = self._report()

    @property
    def crop(self) -> str | None:
        """A model that was trained with no `--crop` leaves it as it was."""
        return (self.model and self.model.crop) or self._shelf.record.crop

    def hear_release(self, signed: bytes) -> None:
        self._post(None, signed)

    def hear_chunk(self, topic: str, content: bytes) -> None:
        self._post(topic, content)

    def advance(self) -> None:
        try:
            self._read_inbox()
            if self._clock.uptime() >= self._retry_at:
                self._proceed()
        except OSError as error:
            self._stall = f"cannot write to the disk: {error.strerror}"
            self._retry_at = self._clock.uptime() + _RETRY_SECONDS
            self._faults.note("disk", f"an update is held up: {error.strerror}")
        waiting = self._download and self._clock.uptime() >= self._retry_at
        self.wanted_topics = self._download.wanted_topics if self._download and waiting else frozenset()
        self.report = self._report()

    @contextmanager
    def on_probation(self) -> Iterator[None]:
        """Around the diagnosis of a photo. If the model is new and this raises, the earlier one is back in use."""
        if not self._shelf.record.probation:
            yield
            return
        strikes = self._shelf.record.strikes
        self._try_to_record(strikes=strikes + 1)  # beforehand, since a process that crashes writes nothing
        try:
            yield
        except Exception as error:
            self._roll_back(f"it failed on a photo: {type(error).__name__}: {error}")
            raise
        self._try_to_record(strikes=strikes)

    def count_photo(self) -> None:
        """The model got through a photo that showed a leaf."""
        record = self._shelf.record
        if record.probation:
            passed = record.probation == 1 and record.state == "probation"
            self._try_to_record(probation=record.probation - 1, state="active" if passed else record.state)

    def _post(self, topic: str | None, content: bytes) -> None:
        if content:
            with suppress(queue.Full):  # what is dropped stays retained, and is asked for again
                self._inbox.put_nowait((topic, content))
            self._wake()

    def _read_inbox(self) -> None:
        for _ in range(self._inbox.qsize()):
            topic, content = self._inbox.get()
            if topic is None:
                self._consider(content)
            elif self._download:
                self._last_chunk = self._clock.uptime()
                if not self._download.take(topic, content):
                    self._stall = f"chunk {topic.rpartition('/')[2]} does not match its signed hash; release it again"
                elif not self._download.missing or (self._stall and "signed hash" not in self._stall):
                    self._stall = None

    def _consider(self, signed: bytes) -> None:
        record, name = self._shelf.record, fingerprint(signed)
        if name == record.fingerprint:
            self._rejected = None
            return
        try:
            release = admit(
                signed, self._keys, self._settings.station.id, record.release.number if record.release else 0
            )
        except ReleaseRefused as refusal:
            self._rejected = Rejection(release=name, reason=shorten(refusal))
            self._faults.note("message", f"a release was refused: {refusal}")
            return
        try:
            self._shelf.change(release=release, fingerprint=name, state="downloading", reason=None, trial=None, tests=0)
        except OSError as error:
            self._unrecorded = signed
            self._rejected = Rejection(
                release=name, reason=f"cannot write to the disk: {error.strerror}; will try again"
            )
            raise
        self._download = self._rejected = self._stall = None
        self._last_chunk = self._clock.uptime()

    def _proceed(self) -> None:
        if signed := self._unrecorded:
            self._unrecorded = None
            self._consider(signed)
        record = self._shelf.record
        if not record.release or record.state not in UNFINISHED:
            return
        try:
            self._work_on(record.release)
        except LeafwatchError as refusal:
            self._faults.note("model", f"model {record.release.model} was refused: {refusal}")
            self._finish(state="refused", reason=shorten(refusal))

    def _work_on(self, release: Release) -> None:
        record = self._shelf.record
        if self.model and self.model.id == release.model and not release.trial:
            self._shelf.put(self.model.id, pack(self.model))
            self._finish(state="probation" if record.probation else "active", active=self.model.id)
        elif release.model in record.failed and not release.force:
            raise ReleaseRefused("it failed on this station before; --force tries it again")
        elif record.tests >= MAX_STRIKES:
            self._shelf.change(failed=self._failures_with(release.model))
            raise ReleaseRefused(f"the station stopped {MAX_STRIKES} times while testing it")
        elif not release.file:
            self._return_to(release.model)
        else:
            self._download = self._download or Download(self._shelf.folder, release.file)
            if not self._download.missing:
                self._test_and_switch(release, self._download.assemble())
            elif self._clock.uptime() > self._last_chunk + _PATIENCE_SECONDS:
                self._stall = self._stall or f"chunk {self._download.missing[0]} has not arrived; release it again"
                self._last_chunk, self._retry_at = self._clock.uptime(), self._clock.uptime() + _RETRY_SECONDS

    def _test_and_switch(self, release: Release, packed: bytes) -> None:
        self._shelf.change(state="testing", tests=self._shelf.record.tests + 1)
        self._stall, self.report = None, self._report()
        try:
            candidate = parse_model(packed)
            if candidate.id != release.model:
                raise ReleaseRefused("the file holds another model than the release names")
            candidate.self_test()
            trial = run_trial(candidate, self.model, self._recent_photos())
        except LeafwatchError:
            raise
        except Exception as error:
            raise ModelError(f"it failed its test: {type(error).__name__}: {error}") from error
        self._shelf.change(trial=trial, tests=0)
        fault = None if release.force else objection(candidate, self.crop, trial)
        if release.trial:
            self._finish(state="tried", reason=fault and f"{trial}. It would be refused: {fault}")
            return
        if fault:
            raise ReleaseRefused(fault)
        self._shelf.put(candidate.id, packed)
        previous = self.model and self.model.id
        if self.model and not self._shelf.record.active:  # the file that the settings name may be overwritten
            self._shelf.put(self.model.id, pack(self.model))
        probation = self._settings.updates.probation_photos
        self._finish(
            candidate, state="probation", active=candidate.id, previous=previous, probation=probation, strikes=0
        )

    def _return_to(self, model_id: str) -> None:
        if model_id != self._shelf.record.previous:
            raise ReleaseRefused(f"this station does not hold model {model_id}; release its file instead")
        self._finish(self._shelf.load(model_id), state="active", active=model_id, previous=None, probation=0)

    def _finish(self, model: Model | None = None, /, **changes: Any) -> None:
        self._shelf.change(tests=0, crop=self.crop, **changes)
        if model:
            self.model = model
            _log.info("Now using model %s", model.id)
        if self._download:
            self._download.discard()
        self._download = self._stall = None
        self._shelf.tidy()

    def _roll_back(self, cause: str) -> None:
        record = self._shelf.record
        assert record.active
        self._faults.note("model", f"model {record.active} was rolled back: {cause}")
        changes: dict[str, Any] = {"state": "rolled_back", "reason": shorten(cause)}
        if record.state in UNFINISHED:  # a newer release is on its way
            changes = {}
        failed = self._failures_with(record.active)
        self._try_to_record(active=record.previous, previous=None, probation=0, strikes=0, failed=failed, **changes)
        self.model = self._load()

    def _failures_with(self, model_id: str) -> tuple[str, ...]:
        return (*self._shelf.record.failed, model_id)[-_FAILURES_KEPT:]

    def _try_to_record(self, **changes: Any) -> None:
        """A full disk must not stop a diagnosis, nor keep a bad model in use."""
        try:
            self._shelf.change(**changes)
        except OSError:
            self._shelf.record = self._shelf.record.model_copy(update=changes)

    def _load(self) -> Model | None:
        while active := (record := self._shelf.record).active:
            try:
                model = self._shelf.load(active)
                _log.info("Using model %s, which came over the air, in place of any that the settings name", active)
                return model
            except ModelError as error:
                self._faults.note("model", error)
                state = "downloading" if record.release and record.release.model == active else record.state
                self._try_to_record(active=record.previous, previous=None, probation=0, strikes=0, state=state)
        return load_model(self._settings.station.model) if self._settings.station.model else None

    def _report(self) -> UpdateReport:
        record = self._shelf.record
        stalled = self._stall and record.state in UNFINISHED
        return UpdateReport(
            station=self._settings.station.id,
            state="stalled" if stalled else record.state,
            reason=self._stall if stalled else record.reason,
            release=record.fingerprint,
            number=record.release.number if record.release else 0,
            candidate=record.release and record.release.model,
            percent=self._download.percent if self._download else 0,
            trial=record.trial,
            model=self.model and self.model.id,
            previous=record.previous,
            rejected=self._rejected,
        )
