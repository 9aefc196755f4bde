"""A live camera with its triggers, lamp and button."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from leafwatch.core.arrays import Image
from leafwatch.core.clock import Clock
from leafwatch.core.settings import SettingsError
from leafwatch.imaging.photos import WORKING_SIDE, decode_photo, encode_jpeg
from leafwatch.imaging.quality import find_fault, sharpness
from leafwatch.station.cameras.base import Camera, CameraError, Frame
from leafwatch.station.cameras.feed import CameraHealth, Capture, Feed, Trigger
from leafwatch.station.cameras.settings import CameraSettings
from leafwatch.station.triggers.change import ChangeWatcher
from leafwatch.station.triggers.scenes import Scenes
from leafwatch.station.triggers.schedule import Schedule
from leafwatch.station.triggers.settings import TriggerSettings

_BACK_OFF_SECONDS = (1.0, 300.0)
_TRIES_BEFORE_SLEEP = 4
_STEADY_SECONDS = 60  # a camera that has worked for this long starts its back-off anew
_GLANCE_SECONDS = 10  # between previews that only show daylight, and that the camera works


class LiveFeed(Feed):
    def __init__(
        self,
        camera: Camera,
        settings: CameraSettings,
        triggers: TriggerSettings,
        clock: Clock,
        state_dir: Path,
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        self._camera, self._source, self._triggers = camera, settings.source, triggers
        self._clock, self._wake = clock, wake
        self._scenes = Scenes(state_dir)
        self._schedule = Schedule(triggers, clock)
        self._change = ChangeWatcher(triggers.settle_seconds)
        self._requested: Trigger | None = None
        self._due: Trigger | None = None  # stays until a photo is taken, through retries and restarts
        self._tries = 0
        self._is_aiming, self._lamp_stays_on = False, settings.lamp_stays_on
        self._view: Frame | None = None
        self._opened_at: float | None = None
        self._not_before = self._next_preview = float("-inf")
        self._back_off = _BACK_OFF_SECONDS[0]
        self._health = CameraHealth("starting")
        self._pins = Pins(settings.lamp_pin, triggers.button_pin, state_dir, lambda: self._ask("button"))
        self._pins.light(settings.lamp_stays_on)

    def poll(self) -> Capture | None:
        if self._is_aiming:
            self._is_aiming, self._view = False, None
            self._pins.light(self._lamp_stays_on)
        if self._clock.uptime() < self._not_before:
            return None
        try:
            self._open()
            self._due = self._due or self._next_trigger()
            capture = self._shoot(self._due) if self._due else None
        except CameraError as error:
            self._give_up(error)
            return None
        self._health = CameraHealth("ok", restarts=self._health.restarts)
        return capture

    def overview(self, refocus: bool) -> Image | None:
        if self._clock.uptime() < self._not_before:
            return None
        try:
            self._open()
            self._pins.light(True)
            refocus, self._is_aiming = refocus or not self._is_aiming, True
            if refocus:
                self._camera.adjust()
            frame = self._camera.overview()
        except CameraError as error:
            self._give_up(error)
            self._pins.light(self._lamp_stays_on)
            return None
        self._health = CameraHealth("ok", restarts=self._health.restarts)
        return frame.bgr

    @property
    def idle_seconds(self) -> float:
        return 0.5

    @property
    def is_busy(self) -> bool:
        pending = self._due or self._requested or not self._schedule.has_begun
        return bool(pending) and self._health.restarts < _TRIES_BEFORE_SLEEP

    def request(self) -> None:
        self._ask("command")

    def health(self) -> CameraHealth:
        return self._health

    def close(self) -> None:
        self._camera.close()
        self._pins.close()

    def _open(self) -> None:
        if self._opened_at is None:
            self._camera.open()
            self._opened_at, self._next_preview = self._clock.uptime(), float("-inf")

    def _ask(self, trigger: Trigger) -> None:
        self._requested = trigger
        self._wake()

    def _next_trigger(self) -> Trigger | None:
        if requested := self._requested:
            self._requested = None
            return requested
        now = self._clock.uptime()
        if now >= self._next_preview or not self._view:
            self._next_preview = now + (0.8 * self.idle_seconds if self._triggers.on_change else _GLANCE_SECONDS)
            self._view = view = self._camera.preview()
            if self._triggers.on_change and self._change.has_settled(view.bgr, now) and self._scenes.is_new(view.bgr):
                return "change"
        return "interval" if self._schedule.is_due(self._view) else None

    def _shoot(self, trigger: Trigger) -> Capture | None:
        with self._pins.lit():
            self._camera.adjust()
            burst = (self._camera.capture() for _ in range(self._triggers.burst))
            frame = max(burst, key=lambda frame: sharpness(frame.bgr))
        fault = find_fault(frame.bgr)
        if fault and self._tries < self._triggers.retries:
            self._tries += 1
            self._not_before = self._clock.uptime() + self._triggers.retry_seconds
            return None
        self._due, self._tries = None, 0
        self._schedule.note_photo()
        scene = self._scenes.identify(None if fault else frame.bgr)
        if trigger == "change" and self._view:
            self._scenes.dismiss(self._view.bgr)
        # Models are trained on kept photos, so the station judges the photo as it is kept, and not the raw frame.
        jpeg, metadata, size = encode_jpeg(frame.bgr), frame.metadata, (frame.bgr.shape[1], frame.bgr.shape[0])
        del frame  # decoding is the peak of a station's memory
        bgr = decode_photo(jpeg, WORKING_SIDE)
        return Capture(bgr, self._source, scene, trigger, unusable=fault, metadata=metadata, size=size, jpeg=jpeg)

    def _give_up(self, error: CameraError) -> None:
        self._health = CameraHealth("fault", str(error), self._health.restarts + 1)
        self._camera.close()
        now = self._clock.uptime()
        if self._opened_at is not None and now > self._opened_at + _STEADY_SECONDS + self._back_off:
            self._back_off = _BACK_OFF_SECONDS[0]
        self._opened_at, self._not_before = None, now + self._back_off
        self._back_off = min(2 * self._back_off, _BACK_OFF_SECONDS[1])


class PinError(SettingsError):
    """The lamp or the button cannot be used."""


class Pins:
    """The lamp and the button."""

    def __init__(
        self, lamp_pin: int | None, button_pin: int | None, state_dir: Path, pressed: Callable[[], None]
    ) -> None:
        self._lamp: Any = None
        self._button: Any = None
        if lamp_pin is None and button_pin is None:
            return
        import gpiozero

        try:
            with _working_in(state_dir):  # lgpio makes a pipe in the working directory as it is first imported
                if lamp_pin is not None:
                    self._lamp = gpiozero.DigitalOutputDevice(lamp_pin)
                if button_pin is not None:
                    self._button = gpiozero.Button(button_pin, bounce_time=0.05)
                    self._button.when_pressed = lambda: pressed()
        except Exception as error:  # each of gpiozero's back ends has errors of its own
            self.close()
            raise PinError(f"cannot use the GPIO pins: {error}") from error

    def light(self, on: bool) -> None:
        if self._lamp:
            self._lamp.value = on

    @contextmanager
    def lit(self) -> Iterator[None]:
        before = bool(self._lamp and self._lamp.value)
        self.light(True)
        try:
            yield
        finally:
            self.light(before)

    def close(self) -> None:
        for device in (self._lamp, self._button):
            if device:
                device.close()


@contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    """As `contextlib.chdir`, but under `sudo -u` the way back is often closed, and then it was of no use either."""
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        with suppress(PermissionError):
            os.chdir(before)
