"""USB cameras, through OpenCV's Video4Linux back end."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2

from leafwatch.station.cameras.base import MAX_SETTLING_FRAMES, Camera, CameraError, Frame, is_steady

if TYPE_CHECKING:
    from leafwatch.station.cameras.settings import CameraSettings

_SIZE = (1920, 1080)  # the driver picks the nearest that it has
_BUFFERS = 1
_WHITE = 250  # a picture this bright is clipped, and holds still while the exposure is still falling
_NOISE_FLOOR = 50  # added to levels, so that the noise of a dark picture is no change
_EXPOSURE_MODES = 1, 3  # manual and automatic
_METADATA = {
    "exposure_us": (cv2.CAP_PROP_EXPOSURE, 100),
    "gain": (cv2.CAP_PROP_GAIN, 1),
    "focus_step": (cv2.CAP_PROP_FOCUS, 1),
    "colour_kelvin": (cv2.CAP_PROP_WB_TEMPERATURE, 1),
}


class UsbCamera(Camera):
    def __init__(self, settings: "CameraSettings", on_frame: Callable[[], None] = lambda: None) -> None:
        """`on_frame` is called for each frame that `adjust` waits for."""
        self._settings, self._on_frame = settings, on_frame
        self._last_adjustment = "none"
        self._video: cv2.VideoCapture | None = None

    def open(self) -> None:
        settings = self._settings
        video = self._video = cv2.VideoCapture(settings.device, cv2.CAP_V4L2)
        if not video.isOpened():
            raise CameraError(f"cannot open USB camera {settings.device}; check its plug, and the user's group video")
        width, height = settings.size or _SIZE
        video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        video.set(cv2.CAP_PROP_BUFFERSIZE, _BUFFERS)
        exposure = None if settings.exposure_ms is None else max(1, round(10 * settings.exposure_ms))
        for key, value, control, mode, manual, automatic in (
            ("exposure_ms", exposure, cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE, *_EXPOSURE_MODES),
            ("focus_step", settings.focus_step, cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_AUTOFOCUS, 0, 1),
            ("colour_kelvin", settings.colour_kelvin, cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_AUTO_WB, 0, 1),
        ):  # fmt: skip
            video.set(mode, automatic if value is None else manual)  # a camera keeps its locks while it has power
            if value is not None and not video.set(control, value):
                raise CameraError(f"this camera cannot set {key}; remove it from the settings")

    def preview(self) -> Frame:
        frame = self._read(skip=0)
        return Frame(cv2.resize(frame.bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST), frame.metadata)

    def adjust(self) -> None:
        """Judged by the picture's mean colour, since few of these cameras report what their automatics do."""
        readings: list[list[float]] = []
        for _ in range(MAX_SETTLING_FRAMES):
            frame = self._read(skip=0)
            self._on_frame()
            colour = frame.bgr[::8, ::8].mean(axis=(0, 1))
            readings.append([*(colour + _NOISE_FLOOR), frame.metadata.get("focus_step", 0)])
            if colour.min() < _WHITE and is_steady(readings):
                break
        self._last_adjustment = f"{len(readings)} frames"

    def capture(self) -> Frame:
        return self._read(skip=_BUFFERS + 1)  # the driver holds old frames

    def describe(self) -> dict[str, str]:
        return {"last adjustment": self._last_adjustment}

    def close(self) -> None:
        if self._video:
            self._video.release()
        self._video = None

    def _read(self, skip: int) -> Frame:
        if not (video := self._video):
            raise CameraError("the camera is not open")
        taken, bgr = video.read() if all(video.grab() for _ in range(skip)) else (False, None)
        if not taken or bgr is None:
            raise CameraError("the camera sends no frames; check its plug")
        values = {name: video.get(control) * unit for name, (control, unit) in _METADATA.items()}
        return Frame(bgr, {name: value for name, value in values.items() if value >= 0})
