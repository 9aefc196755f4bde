"""Checks of a station's set-up, each of which says how to mend a failure."""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from leafwatch.core.arrays import Image
from leafwatch.core.errors import LeafwatchError
from leafwatch.core.files import write_atomically
from leafwatch.imaging.photos import decode_photo, encode_jpeg, find_photos
from leafwatch.imaging.quality import MIN_SHARPNESS, sharpness
from leafwatch.inference import Model, load_model
from leafwatch.inference.pipeline import examine
from leafwatch.protocol import topics
from leafwatch.protocol.client import BrokerError, Client
from leafwatch.protocol.events import Received
from leafwatch.protocol.keys import read_public_key
from leafwatch.station import device
from leafwatch.station.cameras.base import CameraOutOfMemory
from leafwatch.station.cameras.folder import read_within_memory
from leafwatch.station.cameras.live import Pins
from leafwatch.station.cameras.opening import make_camera
from leafwatch.station.settings import StationSettings
from leafwatch.station.system_clock import SystemClock
from leafwatch.station.updates.shelf import Shelf

_LEAST_FREE_BYTES = 300 * 2**20
_ECHO_SECONDS = 10


class Finding(NamedTuple):
    subject: str
    outcome: Literal["ok", "note", "fail"]
    words: str
    remedy: str = ""


class Doctor:
    def __init__(self, settings: StationSettings, photo_path: Path) -> None:
        self._settings, self._photo_path = settings, photo_path
        self._clock = SystemClock(settings.station.trust_clock)
        self._model: Model | None = None
        self._photo: Image | None = None

    def examine(self) -> Iterator[Finding]:
        checks: list[tuple[str, Callable[[], Finding | None], str]] = [
            ("disk", self._disk, "Give the station's user a folder that it may write to, as state_dir."),
            ("model", self._load_model, "Copy the model again, or correct model under [station]."),
            ("camera", self._camera, "Stop the station first, if it runs: sudo systemctl stop leafwatch-station"),
            ("photo", self._judge_photo, "Give --photo a file that may be written."),
            ("clock", self._check_clock, ""),
            ("power", self._power, ""),
            ("broker", self._broker, "Check url, username, password_file and ca_file under [mqtt], and the network."),
            ("updates", self._keys, "Copy signing.pub to the station, and name it in trusted_keys."),
        ]
        for subject, check, remedy in checks:
            try:
                finding = check()
            except LeafwatchError as error:
                finding = Finding(subject, "fail", str(error), remedy)
            except OSError as error:
                finding = Finding(subject, "fail", f"{error.filename}: {error.strerror}", remedy)
            if finding:
                yield finding

    def _disk(self) -> Finding:
        folder = self._settings.station.state_dir
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "doctor.test", b"written")
        (folder / "doctor.test").unlink()
        free = shutil.disk_usage(folder).free
        words = f"{free / 2**20:,.0f} MB free in {folder}"
        return (
            Finding("disk", "ok", words)
            if free >= _LEAST_FREE_BYTES
            else Finding("disk", "fail", words, "Free some space.")
        )

    def _load_model(self) -> Finding:
        shelf, named = Shelf(self._settings.station.state_dir), self._settings.station.model
        model = self._model = (
            shelf.load(shelf.record.active) if shelf.record.active else load_model(named) if named else None
        )
        if not model:
            return Finding("model", "note", "none", "Photos will be taken for labelling. Set model under [station].")
        model.self_test()
        passed = f"{model.id} passed its self-test; it knows {', '.join(model.classes)}"
        if shelf.record.active and named:
            return Finding(
                "model", "note", passed, f"It came over the air, so {named} is not used. Release that to use it."
            )
        return Finding("model", "ok", passed)

    def _camera(self) -> Finding:
        settings = self._settings.camera
        if settings.source == "folder" and settings.path:
            if not settings.path.is_dir():
                return Finding("camera", "fail", f"there is no folder {settings.path}", "Make it, or correct path.")
            photos = find_photos(settings.path)
            try:
                self._photo = read_within_memory(photos[-1]) if photos else None
            except LeafwatchError as error:
                return Finding("camera", "note", f"{photos[-1]}: {error}", "The station records it as an error.")
            return Finding("camera", "ok", f"{len(photos)} photos in {settings.path}")
        pins = Pins(
            settings.lamp_pin, self._settings.trigger.button_pin, self._settings.station.state_dir, lambda: None
        )
        with closing(pins), closing(make_camera(settings, self._clock)) as camera, pins.lit():
            try:
                camera.open()
                camera.adjust()
                frame = camera.capture()
            except CameraOutOfMemory as error:
                if (free := device.memory_figure("CmaFree")) is not None:
                    raise CameraOutOfMemory(
                        f"{error}; only {free // 2**20} MB of camera memory is free; set a smaller size"
                    ) from error
                raise
        self._photo = decode_photo(encode_jpeg(frame.bgr))
        facts = "".join(f", {name} {value:g}" for name, value in frame.metadata.items())
        return Finding("camera", "ok", f"{frame.bgr.shape[1]}×{frame.bgr.shape[0]} pixels{facts}")

    def _judge_photo(self) -> Finding | None:
        if self._photo is None:
            return None
        write_atomically(self._photo_path, encode_jpeg(self._photo))
        diagnosis = examine(self._photo, self._model).diagnosis
        words = (
            f"saved as {self._photo_path}: {diagnosis.label or diagnosis.reason}; "
            f"sharpness {sharpness(self._photo):.2f} (under {MIN_SHARPNESS} is refused)"
        )
        if diagnosis.status != "unusable":
            return Finding("photo", "ok", words)
        remedy = "Look at it. One lit leaf should fill a third of it; set focus_cm if it is blurred."
        return Finding("photo", "note" if self._settings.camera.source == "folder" else "fail", words, remedy)

    def _check_clock(self) -> Finding:
        now = f"{self._clock.now():%Y-%m-%d %H:%M} UTC"
        if self._clock.trusted():
            return Finding("clock", "ok", now)
        remedy = "Times are flagged as doubtful, and a hub repairs them. Try: sudo timedatectl set-ntp true"
        return Finding("clock", "note", f"{now}, not set by a time server", remedy)

    def _power(self) -> Finding | None:
        weak, _ = device.power_trouble()
        if weak:
            return Finding("power", "fail", "under-voltage since boot", "Use a stronger supply, or a shorter cable.")
        return None if weak is None else Finding("power", "ok", "no under-voltage since boot")

    def _broker(self) -> Finding:
        """A forbidden subscription is granted all the same, so only a message that returns proves anything."""
        topic, token = topics.topic(self._settings.station.id, topics.ECHO), secrets.token_bytes(8)
        with Client(self._settings.mqtt, subscriptions=[topic]) as client:
            client.wait_online()
            began = time.monotonic()
            client.deliver(topic, token, timeout=_ECHO_SECONDS)
            while time.monotonic() < began + _ECHO_SECONDS:
                if any(isinstance(event, Received) and event.payload == token for event in client.poll(0.2)):
                    taken = 1000 * (time.monotonic() - began)
                    return Finding(
                        "broker", "ok", f"a round trip through {self._settings.mqtt.address} took {taken:.0f} ms"
                    )
        raise BrokerError(f"a message to {topic} did not come back; the username must be the station's id")

    def _keys(self) -> Finding:
        if keys := [read_public_key(path) for path in self._settings.updates.trusted_keys]:
            return Finding("updates", "ok", f"trusted keys: {len(keys)}")
        return Finding(
            "updates", "note", "no trusted key", "Models cannot arrive over the air. See `leafwatch keygen`."
        )
