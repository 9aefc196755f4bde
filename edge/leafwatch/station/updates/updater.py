"""From a signed release to a model in use, and back again if it fails. The rules are in `states`.

Every step is recorded before it has any effect, so a station that is killed resumes where it was.
"""

import logging
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from leafwatch.core.clock import Clock
from leafwatch.core.errors import LeafwatchError, ModelError
from leafwatch.inference import Model, parse_model
from leafwatch.inference.model_file import read_model
from leafwatch.protocol.release import ModelFile, Release, ReleaseRefused, admit, fingerprint
from leafwatch.protocol.update import UNFINISHED, Rejection, UpdateReport
from leafwatch.station.faults import Faults, shorten
from leafwatch.station.settings import StationSettings
from leafwatch.station.updates import states
from leafwatch.station.updates.download import Download
from leafwatch.station.updates.states import MAX_STRIKES, Step, UpdateRecord
from leafwatch.station.updates.store import ModelStore
from leafwatch.station.updates.trial import run_trial

_RETRY_SECONDS = 5
_PATIENCE_SECONDS = 120
_log = logging.getLogger(__name__)


class _Stall(NamedTuple):
    reason: str
    bad_chunk: bool = False  # then the arrival of other chunks does not end it


class Updater:
    """The station's loop calls `advance` between photos. The uplink calls `hear_…`, and reads the attributes."""

    def __init__(
        self,
        settings: StationSettings,
        clock: Clock,
        faults: Faults,
        keys: Callable[[], Sequence[str]],
        recent_photos: Callable[[], Iterable[bytes]],
        wake: Callable[[], None],
    ) -> None:
        self._settings, self._faults, self._recent_photos, self._wake = settings, faults, recent_photos, wake
        self._clock = clock
        self._keys = keys
        self._store = ModelStore(settings.station.state_dir)
        self._inbox: queue.Queue[tuple[str | None, bytes]] = queue.Queue(64)
        self._download: Download | None = None
        self._unrecorded: bytes | None = None  # a release that came while the disk was full
        self._unstored: bytes | None = None  # the settings' model as it was read, since its file may be overwritten
        self._rejected: Rejection | None = None
        self._stall: _Stall | None = None
        self._retry_at = 0.0
        self._last_chunk = clock.uptime()
        self.wanted_topics: frozenset[str] = frozenset()
        if self._store.damaged:
            self._faults.note("model", "a record of updates was damaged")
        self.model = self._load()
        if self._record.struck_out:
            self._roll_back(f"the station stopped {MAX_STRIKES} times while using it")
        self.report = self._report()

    @property
    def crop(self) -> str | None:
        """A model that was trained with no `--crop` leaves it as it was."""
        return (self.model and self.model.crop) or self._record.crop

    @property
    def _record(self) -> UpdateRecord:
        return self._store.record

    @property
    def _in_use(self) -> str | None:
        return self.model.id if self.model else None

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
            self._stall = _Stall(f"cannot write to the disk: {error.strerror}")
            self._retry_at = self._clock.uptime() + _RETRY_SECONDS
            self._faults.note("disk", f"an update is held up: {error.strerror}")
        waiting = self._clock.uptime() >= self._retry_at
        self.wanted_topics = self._download.wanted_topics if self._download and waiting else frozenset()
        self.report = self._report()

    @contextmanager
    def on_probation(self) -> Iterator[None]:
        """Around the diagnosis of a photo. If the model is new and this raises, the earlier one is back in use."""
        if not self._record.probation:
            yield
            return
        self._store.save_if_possible(states.began_photo(self._record))
        try:
            yield
        except Exception as error:
            self._roll_back(f"it failed on a photo: {type(error).__name__}: {error}")
            raise
        self._store.save_if_possible(states.survived_photo(self._record))

    def count_photo(self) -> None:
        """The model got through a photo that showed a leaf."""
        if self._record.probation:
            self._store.save_if_possible(states.passed_leaf(self._record))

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
                    number = topic.rpartition("/")[2]
                    self._stall = _Stall(f"chunk {number} does not match its signed hash; release it again", True)
                elif not self._download.missing or (self._stall and not self._stall.bad_chunk):
                    self._stall = None

    def _consider(self, signed: bytes) -> None:
        if (name := fingerprint(signed)) == self._record.fingerprint:
            self._rejected = None
            return
        try:
            release = admit(signed, self._keys(), self._settings.station.id, self._record.highest_number)
        except ReleaseRefused as refusal:
            self._rejected = Rejection(release=name, reason=shorten(refusal))
            self._faults.note("message", f"a release was refused: {refusal}")
            return
        try:
            self._store.save(states.admitted(self._record, release, name, self._in_use))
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
        if release := self._record.release:
            try:
                self._take(states.next_step(self._record, self._in_use), release)
            except LeafwatchError as refusal:
                self._faults.note("model", f"model {release.model} was refused: {refusal}")
                self._finish(states.refused(self._record, shorten(refusal)))

    def _take(self, step: Step, release: Release) -> None:
        match step:
            case Step.ADOPT:
                self._store_model_in_use()
                self._finish(states.adopted(self._record, release.model))
            case Step.RETURN:
                self._finish(states.returned(self._record), self._store.load(release.model))
            case Step.FETCH if release.file:
                self._fetch(release, release.file)
            case Step.REFUSE_AS_FAILED:
                raise ReleaseRefused("it failed on this station before; --force tries it again")
            case Step.REFUSE_AS_CRASHING:
                self._store.save(states.barred(self._record, release.model))
                raise ReleaseRefused(f"the station stopped {MAX_STRIKES} times while testing it")
            case Step.REFUSE_AS_ABSENT:
                raise ReleaseRefused(f"this station does not hold model {release.model}; release its file instead")

    def _fetch(self, release: Release, file: ModelFile) -> None:
        self._download = self._download or Download(self._store.folder, file)
        if not self._download.missing:
            self._test_and_switch(release, self._download.assemble())
        elif (now := self._clock.uptime()) > self._last_chunk + _PATIENCE_SECONDS:
            self._stall = self._stall or _Stall(f"chunk {self._download.missing[0]} has not arrived; release it again")
            self._last_chunk, self._retry_at = now, now + _RETRY_SECONDS

    def _test_and_switch(self, release: Release, packed: bytes) -> None:
        self._store.save(states.began_testing(self._record))
        self._stall = None
        self.report = self._report()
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
        self._store.save(states.tested(self._record, trial))
        fault = None if release.force else states.objection(candidate.crop, self.crop, trial)
        if release.trial:
            self._finish(states.tried(self._record, fault))
        elif fault:
            raise ReleaseRefused(fault)
        else:
            self._store.put(candidate.id, packed)
            self._store_model_in_use()
            photos = self._settings.updates.probation_photos
            self._finish(states.switched(self._record, candidate.id, self._in_use, photos), candidate)

    def _store_model_in_use(self) -> None:
        """Byte for byte: packed again by a later Leafwatch, a model would get another id."""
        if self.model and self._unstored and not self._record.active:
            self._store.put(self.model.id, self._unstored)

    def _finish(self, record: UpdateRecord, model: Model | None = None) -> None:
        self._store.save(record.but(crop=self.crop))
        if model:
            self.model = model
            _log.info("Now using model %s", model.id)
        if record.active:
            self._unstored = None
        if self._download:
            self._download.discard()
        self._download = self._stall = None
        self._store.tidy()

    def _roll_back(self, cause: str) -> None:
        self._faults.note("model", f"model {self._record.active} was rolled back: {cause}")
        self._store.save_if_possible(states.failed_probation(self._record, shorten(cause)))
        self.model = self._load()

    def _load(self) -> Model | None:
        while active := self._record.active:
            try:
                model = self._store.load(active)
                _log.info("Using model %s, which came over the air, in place of any that the settings name", active)
                return model
            except ModelError as error:
                self._faults.note("model", error)
                self._store.save_if_possible(states.lost_active(self._record))
        if not self._settings.station.model:
            return None
        model, packed = read_model(self._settings.station.model)
        self._unstored = packed if self._keys() else None
        return model

    def _report(self) -> UpdateReport:
        record = self._record
        stall = self._stall if record.state in UNFINISHED else None
        return UpdateReport(
            station=self._settings.station.id,
            state="stalled" if stall else record.state,
            reason=stall.reason if stall else record.reason,
            release=record.fingerprint,
            number=record.highest_number,
            candidate=record.release and record.release.model,
            percent=self._download.percent if self._download else 0,
            trial=record.trial,
            model=self._in_use,
            previous=record.previous,
            last_release=record.last_release,
            rejected=self._rejected,
        )
