"""The station: take a photo, judge it, commit it, and only then let it be sent."""

import logging
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import TypeVar

from leafwatch.core.clock import Clock, HostClock
from leafwatch.core.diagnosis import Diagnosis
from leafwatch.core.files import lock_folder, remove_drafts
from leafwatch.core.limits import MAX_LEAVES
from leafwatch.gauge.series import Series, SeriesError
from leafwatch.imaging.photos import encode_for_training, encode_jpeg
from leafwatch.inference.overlay import draw_overlay, leaves_summary
from leafwatch.inference.pipeline import Examination, examine
from leafwatch.protocol.client import connector
from leafwatch.protocol.observation import MAX_TEXT_LENGTH, Observation
from leafwatch.protocol.status import Health, Problem, StationStatus
from leafwatch.protocol.transport import Connector
from leafwatch.simulation.leaves import draw_leaf
from leafwatch.station import device, systemd
from leafwatch.station.aiming import FRAME_SECONDS, LiveView
from leafwatch.station.cameras.feed import Capture, CaptureTime, Feed
from leafwatch.station.cameras.folder import RecordedFiles
from leafwatch.station.cameras.opening import open_feed
from leafwatch.station.configuring.configurator import Configurator
from leafwatch.station.evidence import Evidence, StreamPosition
from leafwatch.station.faults import Faults, shorten
from leafwatch.station.journal import Journal, JournalError
from leafwatch.station.power.sleeper import Sleeper, Work
from leafwatch.station.power.switch import Switch, ask_root_unit
from leafwatch.station.recency import supersedes
from leafwatch.station.records import RecordFile
from leafwatch.station.reframing import Framing, reframed
from leafwatch.station.sensors.log import SensorLog
from leafwatch.station.settings import StationSettings
from leafwatch.station.supervisor import Supervisor
from leafwatch.station.system_clock import SystemClock
from leafwatch.station.updates.trial import RECENT_PHOTOS
from leafwatch.station.updates.updater import Updater
from leafwatch.station.uplink.uplink import Services, Uplink

Result = TypeVar("Result")
FeedOpener = Callable[[StationSettings, Clock, RecordedFiles, Faults, Callable[[], None]], Feed]

_UPLINK_SILENCE_SECONDS = 60
_JOURNAL_SECONDS = 30  # for which a journal that fails holds everything else up
_WARM_UP_SIZE = (224, 168)
_ROOM_TO_MAKE = 2**20
_SERIES_FILE = "tracks.npz"
_DIRTY_LENS = "there is dirt on the lens; it is left out of the measurements"
_LOW_DISK_BYTES = 100 * 2**20
_log = logging.getLogger(__name__)


def build_station(settings: StationSettings, folder: Path | None = None) -> Supervisor:
    """A station on this device, and on the broker and the camera that its settings name.

    `folder` holds the settings file. Settings from afar may name files there, and in the state folder.
    """

    def build(configurator: Configurator) -> Station:
        current = configurator.settings
        return Station(configurator, SystemClock(current.station.trust_clock), connector(current.mqtt), open_feed)

    return Supervisor(Configurator(settings, folder or settings.station.state_dir.absolute()), build, HostClock())


class Station:
    """`run` it; or, in a simulation with no threads, call its `turn` and its uplink's, and then `close` it."""

    def __init__(
        self,
        configurator: Configurator,
        clock: Clock,
        connect: Connector,
        open_feed: FeedOpener,
        switch: Switch = ask_root_unit,
        root: Path = Path("/"),
    ) -> None:
        """`root` is where the sensors' files are looked for."""
        self._configurator, settings = configurator, configurator.settings
        self._settings, self._state_dir = settings, settings.station.state_dir
        self._wake, self._stopping = Event(), False
        self._last_usable: datetime | None = None
        self._trouble: str | None = None  # why nothing can be recorded
        self._fed = float("-inf")
        self._is_cold = False  # whether its first spare moment goes to `_warm_up`
        with ExitStack() as parts:
            parts.enter_context(lock_folder(self._state_dir, "station"))
            remove_drafts(self._state_dir)
            self.sleeper = Sleeper(settings, clock, switch)
            self._clock = clock = self.sleeper.clock
            self._faults = Faults(self._state_dir, clock)
            configurator.begin(clock, self._faults, self._wake.set)
            self._framing = RecordFile(self._state_dir / "framing", Framing())
            self._series = self._load_series()
            self._region = None if settings.camera.source == "folder" else settings.camera.region
            if (before := self._framing.record.region) and self._region and before != self._region:
                self._series = reframed(self._series, before, self._region)
            self._power = parts.enter_context(closing(device.PowerMonitor(self._state_dir, clock.boot)))
            self._evidence = Evidence(self._state_dir, int(settings.evidence.quota_mb * 2**20))
            self._journal = Journal(
                self._state_dir, settings.station.id, lambda detail: self._faults.note("journal", detail)
            )
            parts.callback(self._journal.close)
            with suppress(JournalError):  # on a full disk, the station still has to say so
                self._journal.next_key()
            self._updater = Updater(
                settings,
                clock,
                self._faults,
                configurator.keys,
                lambda: self._evidence.recent_photos(RECENT_PHOTOS),
                self._wake.set,
            )
            recorded = RecordedFiles(self._is_recorded, self._recorded_with_content)
            feed = open_feed(settings, clock, recorded, self._faults, self._wake.set)
            self._feed = parts.enter_context(closing(feed))
            self._sensors = parts.enter_context(closing(SensorLog(settings, clock, self._faults, root)))
            self._live_view = LiveView(settings, clock, self._wake.set)
            services = Services(
                *(self._journal, self._evidence, self._faults, self._updater, configurator, self._sensors),
                live_view=self._live_view,
                status=self._status,
                capture=self._feed.request,
            )
            self.uplink = Uplink(settings, clock, connect, services)
            self._parts = parts.pop_all()

    @property
    def is_over(self) -> bool:
        """Whether it was stopped, has new settings, or is going to sleep."""
        return self._stopping or self._configurator.wants_restart or bool(self.sleeper.plan)

    def run(self) -> None:
        """Until it `is_over`."""
        with self._parts:
            running = self._state_dir / "running"
            if crashed := running.exists():
                self._faults.note("crash", "the station did not stop cleanly: a crash or a power cut")
            with suppress(OSError):
                running.touch()
            self.uplink.start()
            self._parts.callback(self.uplink.stop)
            systemd.notify("READY=1")
            self._is_cold = True
            if crashed:  # perhaps during a slow first run, for which one photo must not be blamed again and again
                self._warm_up()
            while not self.is_over:
                self.turn()
            with suppress(OSError):  # a card that has turned read-only
                running.unlink()

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self._stopping = True

    def close(self) -> None:
        self._parts.close()

    def _warm_up(self) -> None:
        """The first run loads the kernels, or even compiles them. Unless a photo is waiting, it is on a drawing."""
        self._is_cold = False
        bgr, model = draw_leaf(0, "rust", size=_WARM_UP_SIZE).bgr, self._updater.model
        with suppress(Exception), self._updater.on_probation():  # a real photo will show the fault
            draw_overlay(bgr, examine(bgr, model, Series()))

    def turn(self) -> None:
        self._wake.clear()
        self._settle_conflicts()
        before = self._updater.report, self._updater.wanted_topics, self._configurator.report
        self._updater.advance()
        self._configurator.advance(self.uplink.trouble, self._feed.health())
        if before != (self._updater.report, self._updater.wanted_topics, self._configurator.report):
            self.uplink.wake()
        if self._sensors.turn() and (reading := self._sensors.latest):
            self.sleeper.note_battery(reading.battery_volts)
        camera_before, aiming = self._feed.health(), self._live_view.is_on
        capture = None if aiming else self._feed.poll()
        if aiming and self._live_view.turn(self._feed):
            self.uplink.wake()
        if (camera := self._feed.health()).state == "fault" and camera != camera_before:
            self._faults.note("camera", camera.detail)
        if camera.unreadable and camera.unreadable != camera_before.unreadable:
            self._faults.note("camera", camera.unreadable)
        if capture:
            self._record(capture)
        self.sleeper.advance(self._work(), self._faults)
        if not capture and not self.is_over:
            if self._is_cold:
                self._warm_up()
            else:
                self._clock.sleep(FRAME_SECONDS / 8 if aiming else self._feed.idle_seconds, self._wake)
        self._feed_watchdog()

    def _work(self) -> Work:
        """A download that has stalled goes on at the next wake."""
        updating = self._updater.report.state in ("downloading", "testing") or self._configurator.is_busy
        return Work(
            updating or self._live_view.is_recent, self._feed.is_busy, self.uplink.online, self.uplink.last_traffic
        )

    def _settle_conflicts(self) -> None:
        while self.uplink.conflicts:
            receipt = self.uplink.conflicts.popleft()
            with suppress(JournalError, OSError):  # the hub's next receipt says so again
                if clash := receipt.clash:
                    self._evidence.move(receipt.stream, clash.first, clash.last, clash.stored_as)
                if receipt.stream == self._journal.stream:
                    # A hub that sends no checksums never asks about a stream that has ended.
                    self._journal.begin_stream(resend=receipt.checksum is None)
                    self._faults.note(
                        "journal", "older than what the hub holds, as after a restore; a new stream begun"
                    )

    def _feed_watchdog(self) -> None:
        now = self._clock.uptime()
        if now > self._fed + systemd.watchdog_seconds() and now < self.uplink.last_turn + _UPLINK_SILENCE_SECONDS:
            self._fed = now
            systemd.notify("WATCHDOG=1")

    def _record(self, capture: Capture) -> None:
        taken = (capture.taken or CaptureTime.now(self._clock))._asdict()
        examination = self._examine(capture)
        diagnosis = examination.diagnosis.without_outlines()
        if diagnosis.status in ("ok", "unknown"):
            self._save_series()  # first, so that no track is published that a power cut could undo
        if diagnosis.lens_dirt:
            self._faults.note("lens", _DIRTY_LENS)
        if diagnosis.leaves_left_out:
            self._faults.note("leaves", f"over {MAX_LEAVES} are in view, and the least prominent are left out")

        def commit() -> Observation:
            stream, seq = key = self._journal.next_key()
            self._evidence.discard(key)
            observation = Observation(
                **dict(diagnosis),
                **taken,
                station=self._settings.station.id,
                stream=stream,
                seq=seq,
                boot=self._clock.boot,
                scene=capture.scene,
                source=capture.source[-MAX_TEXT_LENGTH:],
                trigger=capture.trigger,
                camera=capture.metadata,
                photo_size=examination.size,
                has_photo=not self._trouble and self._keep(key, capture, examination),
            )
            self._journal.append(observation, capture.identity)
            return observation

        if observation := self._insist(commit):
            if diagnosis.status in ("ok", "unknown") and supersedes(observation, self._last_usable, self._clock.now()):
                self._last_usable = observation.time
            self.uplink.announce(observation)
            leaves = f" ({leaves_summary(diagnosis.leaves)})" if len(diagnosis.leaves) > 1 else ""
            _log.info("%d %r: %s%s", observation.seq, capture.source, diagnosis.label or diagnosis.reason, leaves)

    def _load_series(self) -> Series:
        try:
            return (
                Series.load(self._state_dir / _SERIES_FILE) if (self._state_dir / _SERIES_FILE).exists() else Series()
            )
        except SeriesError as error:
            self._faults.note("leaves", f"their tracks begin anew: {error}")
            return Series()

    def _save_series(self) -> None:
        try:
            self._series.save(self._state_dir / _SERIES_FILE)
            if self._framing.record.region != self._region:
                self._framing.save(Framing(region=self._region))
        except OSError as error:
            self._faults.note("disk", f"the leaves' tracks could not be saved: {error.strerror}")

    def _is_recorded(self, identity: str) -> bool:
        return self._insist(lambda: self._journal.has(identity)) is not False

    def _recorded_with_content(self, digest: str) -> dict[str, Observation]:
        return self._insist(lambda: self._journal.with_content(digest)) or {}

    def _insist(self, step: Callable[[], Result]) -> Result | None:
        """Try until the journal works again, giving up photos for room. None if the station `is_over` first."""
        patient_until = self._clock.uptime() + _JOURNAL_SECONDS
        while True:
            try:
                result = step()
            except JournalError as error:
                self._trouble = f"nothing can be recorded: {error}"
                self._faults.note("disk", error)
                if self._clock.uptime() > patient_until:  # new settings may be the remedy, and the battery must last
                    self._configurator.advance(self.uplink.trouble, self._feed.health())
                    self.sleeper.advance(self._work()._replace(must_stay=self._configurator.is_busy), self._faults)
                if self.is_over:
                    return None
                if shutil.disk_usage(self._state_dir).free > _LOW_DISK_BYTES or not self._evidence.free(_ROOM_TO_MAKE):
                    self._clock.sleep(0.5)
                self._feed_watchdog()
            else:
                self._trouble = None
                return result

    def _examine(self, capture: Capture) -> Examination:
        model = self._updater.model
        model_id = model and model.id
        if capture.bgr is None:
            self._faults.note("photo", f"{capture.source}: {capture.error}")
            return Examination(Diagnosis(status="error", reason=shorten(capture.error), model=model_id))
        if capture.unusable:
            return Examination(Diagnosis(status="unusable", reason=capture.unusable, model=model_id))
        try:
            with self._updater.on_probation():
                examination = examine(capture.bgr, model, self._series, capture.size)
        except Exception as error:
            if self._updater.model is not model:
                return self._examine(capture)
            reason = shorten(f"the diagnosis failed: {type(error).__name__}: {error}")
            self._faults.note("model", reason)
            return Examination(Diagnosis(status="error", reason=reason, model=model_id))
        if examination.subject:
            self._is_cold = False
            self._updater.count_photo()
        return examination

    def _keep(self, key: StreamPosition, capture: Capture, examination: Examination) -> bool:
        if capture.bgr is None or not self._settings.evidence.quota_mb:
            return False
        overlay = encode_jpeg(draw_overlay(capture.bgr, examination), 80) if examination.subject else None
        photo = capture.jpeg or encode_for_training(capture.bgr)
        try:
            return self._evidence.keep(key, photo, overlay, examination.diagnosis.label)
        except OSError as error:
            self._faults.note("disk", f"a photo could not be kept: {error.strerror}")
            return False

    def _status(self, thorough: bool) -> StationStatus:
        camera, model, outbox = self._feed.health(), self._updater.model, self.uplink.outbox
        disk = shutil.disk_usage(self._state_dir)
        under_voltage, throttled = self._power.read(thorough)
        possible = (
            (Problem.CAMERA, camera.state == "fault" and f"camera: {camera.detail}"),
            (Problem.LENS, bool(self._series.lens.dirt) and _DIRTY_LENS),
            (Problem.FOLDER, camera.unreadable),
            (Problem.JOURNAL, self._trouble),
            (Problem.BROKER, self.uplink.refusal),
            (Problem.LOW_DISK, disk.free < _LOW_DISK_BYTES and "the disk is nearly full"),
            (Problem.POWER, under_voltage and "the power supply is too weak"),
            (Problem.SENSOR, self._sensors.trouble),
            (Problem.BATTERY, self.sleeper.battery_trouble),
            (Problem.SLEEP, self.sleeper.trouble),
            (Problem.NO_MODEL, not model and "no model yet; photos are kept for labelling"),
        )
        problems = [(code, shorten(words)) for code, words in possible if words]
        health = Health(
            camera=camera.state,
            camera_detail=camera.detail and shorten(camera.detail),
            camera_restarts=camera.restarts,
            last_usable_frame=self._last_usable,
            backlog=outbox.backlog,
            unconfirmed=outbox.unconfirmed,
            disk_free_bytes=disk.free,
            disk_total_bytes=disk.total,
            cpu_celsius=device.cpu_celsius() if thorough else None,
            under_voltage=under_voltage,
            throttled=throttled,
            versions=device.versions(),
            problems=tuple(words for _, words in problems),
            problem_codes=tuple(code for code, _ in problems),
            faults=self._faults.recent,
        )
        return StationStatus(
            station=self._settings.station.id,
            online=True,
            model=model and model.id,
            crop=self._updater.crop,
            classes=model.classes if model else (),
            healthy=model.healthy[0] if model and model.healthy else None,
            also_healthy=model.healthy[1:] if model else (),
            stream=self._journal.stream,
            sent=outbox.sent_seq,
            earlier_streams=outbox.earlier_streams,
            time=self._clock.now(),
            clock_trusted=self._clock.trusted(),
            boot=self._clock.boot,
            uptime=self._clock.uptime(),
            heartbeat_seconds=self._settings.station.heartbeat_seconds,
            health=health,
            sleep=self.sleeper.announcement,
            data=self.uplink.meter.use,
            sensors=self.uplink.sensor_outbox.delivery if self.uplink.sensor_outbox else None,
        )
