"""From a signed change to settings in force, and back again if they fail. The rules are in `rules`.

New settings take effect when the station is built anew, which `wants_restart` asks for.
"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from leafwatch.core.clock import Clock
from leafwatch.core.settings import SettingsError
from leafwatch.protocol.configuration import SettingsChange, SettingsReport, split_queue
from leafwatch.protocol.keys import key_id, read_public_key
from leafwatch.protocol.release import ReleaseRefused, fingerprint
from leafwatch.protocol.update import Rejection
from leafwatch.station.cameras.feed import CameraHealth
from leafwatch.station.configuring import rules
from leafwatch.station.configuring.rules import SettingsRecord, SettingsTrial
from leafwatch.station.faults import Faults, shorten
from leafwatch.station.records import RecordFile
from leafwatch.station.settings import StationSettings

# Two tries, so that one power cut does not undo good settings, and both are over within ten minutes.
TRIAL_SECONDS, _TRIES = 240, 2

_STEADY_SECONDS = 2
_RETRY_SECONDS = 5
_log = logging.getLogger(__name__)


class _Running(NamedTuple):
    clock: Clock
    faults: Faults
    wake: Callable[[], None]


class Configurator:
    """The station's loop calls `advance`. The uplink calls `hear`, and reads `report`."""

    def __init__(self, local: StationSettings, folder: Path, store: RecordFile[SettingsRecord] | None = None) -> None:
        """`local` is from the settings file in `folder`. Nothing is written until `begin`."""
        self._local, self._folder = local, folder
        self._file = rules.flatten(local.model_dump(mode="json", exclude_unset=True, warnings=False))
        self._file_keys: list[str] = []
        self.key_error: SettingsError | None = None  # raised by `begin`, so that `doctor` can go on
        try:
            self._file_keys = [read_public_key(path) for path in local.updates.trusted_keys]
        except SettingsError as error:
            self.key_error = error
        self._store = store or RecordFile(local.station.state_dir / "settings", SettingsRecord())
        self._running: _Running | None = None
        self._queue = b""  # the retained message
        self._considered = b""
        self._rejected: tuple[Rejection, ...] = ()
        self._deadline: float | None = None
        self._well_since: float | None = None
        self._retry_at = 0.0
        self.wants_restart = False
        self.notes = ["a record of settings was damaged"] * (self._store.damaged and not store)
        self._first_record, self.settings = self._load()
        self._values = rules.without_secrets(self.settings)
        self.report = self._report(self._first_record)

    @property
    def is_busy(self) -> bool:
        return self.is_trying or self.wants_restart

    @property
    def is_trying(self) -> bool:
        return bool(self._running and self._record.trial)

    @property
    def _record(self) -> SettingsRecord:
        return self._store.record

    def keys(self) -> list[str]:
        return rules.trusted_keys(self._record, self._file_keys)

    def begin(self, clock: Clock, faults: Faults, wake: Callable[[], None]) -> None:
        """Called by a station that holds the state folder."""
        if self.key_error:
            raise self.key_error
        self._running, record = _Running(clock, faults, wake), self._first_record
        if record.trial or record != self._record:
            self._store.save_if_possible(rules.started(record) if record.trial else record)
        for note in self.notes:
            faults.note("settings", note)
        if record.overrides:
            _log.info("Set from afar, in place of what the file says: %s", ", ".join(record.overrides))

    def hear(self, payload: bytes) -> None:
        self._queue = payload
        if self._running:
            self._running.wake()

    def advance(self, link_trouble: str | None, camera: CameraHealth) -> None:
        """`link_trouble` is None once the broker takes the station's messages."""
        assert self._running
        now = self._running.clock.uptime()
        if self.wants_restart or now < self._retry_at:
            return
        try:
            if trial := self._record.trial:
                self._judge(trial, link_trouble, camera, now)
            elif (queue := self._queue) != self._considered:
                self._consider(queue, camera)
            else:
                return
        except OSError as error:
            self._retry_at = now + _RETRY_SECONDS
            self._running.faults.note("disk", f"a change of settings is held up: {error.strerror}")
        self.report = self._report(self._record)

    def roll_back(self, reason: object) -> None:
        assert self._running
        self._running.faults.note("settings", f"a change was rolled back: {reason}")
        self._store.save_if_possible(rules.rolled_back(self._record, reason))
        self.wants_restart = True

    def successor(self) -> "Configurator":
        """For the station's next start. A rollback holds even if the disk would not take it."""
        return Configurator(self._local, self._folder, self._store)

    def _load(self) -> tuple[SettingsRecord, StationSettings]:
        record = rules.after_local_edits(self._record, self._file, self._file_keys)
        if edited := sorted(self._record.overrides.keys() - record.overrides.keys()):
            self.notes.append(f"the file was edited, and now has the last word on {', '.join(edited)}")
        if record.trial and record.trial.starts >= _TRIES:
            record = rules.rolled_back(record, "the station stopped twice while trying it")
            self.notes.append(f"a change was rolled back: {record.results[0].reason}")
        while record.overrides:
            try:
                return record, rules.in_force(self._file, record.overrides, self._folder)
            except SettingsError as error:
                self.notes.append(f"settings from afar were dropped, since they no longer suit the file: {error}")
                record = rules.rolled_back(record, error) if record.trial else record.but(overrides={})
        return record, self._local

    def _judge(self, trial: SettingsTrial, link_trouble: str | None, camera: CameraHealth, now: float) -> None:
        self._deadline = self._deadline or now + TRIAL_SECONDS
        trouble = link_trouble and f"the broker could not be reached: {link_trouble}"
        if not trouble and trial.needs_camera and camera.state != "ok":
            trouble = f"the camera did not work: {camera.detail or 'it gave no picture'}"
        if trouble:
            self._well_since = None
            if now >= self._deadline:
                self.roll_back(trouble)
        elif self._well_since is None:
            self._well_since = now
        elif now >= self._well_since + _STEADY_SECONDS:
            self._store.save(rules.passed(self._record))

    def _consider(self, queue: bytes, camera: CameraHealth) -> None:
        """Takes the changes in turn, up to the first that has to be tried."""
        assert self._running
        changes, rejected = split_queue(queue), []
        for signed in changes:
            name, record = fingerprint(signed), self._record
            # Old changes may stand before newer ones. One that stands last is a replay, unless it is the newest.
            known = record.results[:1] if signed is changes[-1] else record.results
            if any(result.change == name for result in known):
                continue
            try:
                change = SettingsChange.admit(signed, self.keys(), self._local.station.id, record.number)
            except ReleaseRefused as refusal:
                rejected.append(Rejection(release=name, reason=shorten(refusal)))
                self._running.faults.note("message", f"a change of settings was refused: {refusal}")
                continue
            self._take(change, name, camera)
            if self.wants_restart:
                return
        self._rejected, self._considered = tuple(rejected), queue

    def _take(self, change: SettingsChange, name: str, camera: CameraHealth) -> None:
        try:
            rules.check_edits(change)
            record = rules.edited(self._record, change, self._file, self._file_keys)
            settings = rules.in_force(self._file, record.overrides, self._folder)
            _check_files(settings)
        except SettingsError as error:
            self._store.save(rules.noted(self._record, change, name, "refused", error))
            return
        caveat = rules.caveat(self._record, change, self._file_keys)
        if settings.model_dump() == self.settings.model_dump():
            self._store.save(rules.noted(record, change, name, "active", caveat))
            return
        # A camera that is out of order already must not undo a change that has nothing to do with it.
        needs_camera = camera.state != "fault" or settings.camera.model_dump() != self.settings.camera.model_dump()
        trial = SettingsTrial(before=self._record.overrides, needs_camera=needs_camera)
        self._store.save(rules.noted(record.but(trial=trial), change, name, "trying", caveat))
        _log.info("Trying new settings: %s", self._record.results[0].summary)
        self.wants_restart = True

    def _report(self, record: SettingsRecord) -> SettingsReport:
        return SettingsReport(
            station=self._local.station.id,
            number=record.number,
            results=record.results,
            rejected=self._rejected,
            values=self._values,
            from_afar=tuple(record.overrides),
            keys=tuple(map(key_id, rules.trusted_keys(record, self._file_keys))),
        )


def _check_files(settings: StationSettings) -> None:
    """What is sure to fail is refused at once, rather than after a trial."""
    settings.mqtt.credentials()
    if settings.mqtt.tls:
        settings.mqtt.tls_context()
