"""Raspberry Pi cameras, through picamera2. It is configured once: switching modes can exhaust its memory."""

import errno
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from leafwatch.core.arrays import Array, Image
from leafwatch.station.cameras.base import MAX_SETTLING_FRAMES, Camera, CameraError, CameraOutOfMemory, Frame, is_steady

if TYPE_CHECKING:
    from leafwatch.station.cameras.settings import CameraSettings

_PREVIEW_WIDTH = 512  # a multiple of 128 suits every Pi
_LARGE_SENSOR = 2000  # pixels across; these have a binned mode of half the size that sees the whole view
_FRAME_MICROSECONDS = 100_000  # ten frames a second keep an idle station cool
_CONTROL_FRAMES = 8  # a control, or a change of light, shows in the metadata within this many
_MAX_FOCUS_FRAMES = 250  # libcamera's contrast scan takes about 110 on a flat scene
# Values of libcamera's AfMode, AfTrigger and AfState.
_MANUAL_FOCUS, _AUTO_FOCUS = 0, 1
_START_SCAN, _CANCEL_SCAN = 0, 1
_SCANNING, _FOCUSED = 1, 2
_METADATA = {
    "ExposureTime": "exposure_us",
    "AnalogueGain": "gain",
    "DigitalGain": "digital_gain",
    "Lux": "lux",
    "ColourTemperature": "colour_kelvin",
    "LensPosition": "lens_dioptres",
    "FocusFoM": "focus_merit",
}


class PiCamera(Camera):
    def __init__(self, settings: "CameraSettings", on_frame: Callable[[], None] = lambda: None) -> None:
        """`on_frame` is called for each frame that `adjust` waits for."""
        self._settings, self._on_frame = settings, on_frame
        self._last_adjustment = "none"
        self._wait = 0.6 * settings.timeout_seconds  # leaves time to tidy up before the child is killed
        self._camera: Any = None
        self._streams: dict[str, Any] = {}
        self._timestamps = False

    def open(self) -> None:
        try:
            from picamera2 import Picamera2
        except ImportError as error:
            raise CameraError(f"{error}; install it with: sudo apt install python3-picamera2") from error
        except ValueError as error:
            raise CameraError(f"picamera2 does not fit this numpy ({error}); run the installer again") from error
        try:
            self._camera = Picamera2(self._settings.device)
        except (RuntimeError, IndexError) as error:
            raise CameraError(f"no camera, or another program has it; check the ribbon cable ({error})") from error
        with self._using() as camera:
            camera.configure(self._configuration())
            self._streams = camera.camera_configuration()  # the formats may have been changed silently
            camera.start()
            self._timestamps = {"SensorTimestamp", "ExposureTime"} <= camera.capture_metadata(wait=self._wait).keys()

    def preview(self) -> Frame:
        return self._take("lores", fresh=False)

    def adjust(self) -> None:
        """Only each frame has a time-out. picamera2's `autofocus_cycle` cannot tell a slow scan from a dead cable."""
        light: list[tuple[float, ...]] = []
        with self._using() as camera:

            def next_frame() -> dict[str, Any]:
                metadata = camera.capture_metadata(wait=self._wait)
                exposure = math.prod(metadata.get(name, 1) for name in ("ExposureTime", "AnalogueGain", "DigitalGain"))
                light.append((exposure, *metadata.get("ColourGains", (1, 1))))
                self._on_frame()
                return metadata

            focus = "not automatic"
            if self._settings.focus_cm is None and "AfMode" in camera.camera_controls:
                # The scan needs the right exposure. White balance, which is slower, settles during it.
                while len(light) < MAX_SETTLING_FRAMES and not is_steady([one[:1] for one in light], _CONTROL_FRAMES):
                    next_frame()
                focus = self._focus(next_frame)
            while len(light) < MAX_SETTLING_FRAMES and not is_steady(light):
                next_frame()
        self._last_adjustment = (
            f"{len(light)} frames; light {'steady' if is_steady(light) else 'unsteady'}; focus {focus}"
        )

    def capture(self) -> Frame:
        return self._take("main", fresh=True)

    def describe(self) -> dict[str, str]:
        with self._using() as camera:
            facts = {
                "sensor": str(camera.camera_properties.get("Model")),
                "last adjustment": self._last_adjustment,
                "controls": ", ".join(sorted(camera.camera_controls)),
                **{f"{name} stream": str(self._streams.get(name)) for name in ("sensor", "main", "lores")},
            }
            try:
                camera.stop()  # picamera2 configures each mode in turn to list them
                facts |= {f"sensor mode {number}": str(mode) for number, mode in enumerate(camera.sensor_modes, 1)}
            except (RuntimeError, OSError, AttributeError) as error:  # the last, from a camera with no raw stream
                facts["sensor modes"] = f"cannot be listed: {error}"
        return facts

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            with suppress(Exception):
                camera.cancel_all_and_flush()  # or `close` waits for ever behind a job that timed out
                camera.close()

    def _configuration(self) -> dict[str, Any]:
        width, height = self._camera.sensor_resolution
        sensor = self._settings.sensor_size or ((width // 2, height // 2) if width > _LARGE_SENSOR else (width, height))
        size = self._settings.size or (sensor[0] // 2 * 2, sensor[1] // 2 * 2)
        preview_width = min(_PREVIEW_WIDTH, size[0])
        return self._camera.create_still_configuration(
            main={"size": size, "format": "RGB888"},  # B, G, R in memory
            lores={"size": (preview_width, preview_width * size[1] // size[0] // 4 * 4), "format": "YUV420"},
            sensor={"output_size": sensor},
            buffer_count=2,
            queue=False,
            controls=self._controls(),
        )

    def _controls(self) -> dict[str, Any]:
        settings, offered = self._settings, self._camera.camera_controls
        exposure = settings.exposure_ms and round(1000 * settings.exposure_ms)
        locks: dict[str, dict[str, Any]] = {
            "exposure_ms": {"ExposureTime": exposure},
            "gain": {"AnalogueGain": settings.gain},
            "colour_gains": {"ColourGains": settings.colour_gains},
            "focus_cm": {"AfMode": _MANUAL_FOCUS, "LensPosition": 100 / (settings.focus_cm or math.inf)},
        }
        controls: dict[str, Any] = {}
        if "FrameDurationLimits" in offered:
            controls["FrameDurationLimits"] = (_FRAME_MICROSECONDS, max(_FRAME_MICROSECONDS, exposure or 0))
        for key, lock in locks.items():
            if getattr(settings, key) is not None:
                if not lock.keys() <= offered.keys():
                    raise CameraError(f"this camera cannot set {key}; remove it from the settings")
                controls |= lock
        return controls

    def _focus(self, next_frame: Callable[[], dict[str, Any]]) -> str:
        """Returns how it went, in words. Whether the photo is sharp enough is for the quality gate to say."""
        self._camera.set_controls({"AfMode": _AUTO_FOCUS, "AfTrigger": _START_SCAN})
        for count in range(1, _MAX_FOCUS_FRAMES + 1):
            state = next_frame().get("AfState")
            if count > _CONTROL_FRAMES and state != _SCANNING:  # until then, the state may be that of the last scan
                return f"{'found' if state == _FOCUSED else 'not found'} in {count} frames"
        self._camera.set_controls({"AfTrigger": _CANCEL_SCAN})
        for _ in range(_CONTROL_FRAMES):
            next_frame()
        return f"given up after {_MAX_FOCUS_FRAMES} frames"

    def _take(self, stream: str, *, fresh: bool) -> Frame:
        flush = True if fresh and self._timestamps else None
        with self._using() as camera, camera.captured_request(wait=self._wait, flush=flush) as request:
            pixels, metadata = request.make_array(stream), request.get_metadata()
        known = {ours: metadata[theirs] for theirs, ours in _METADATA.items() if theirs in metadata}
        known |= zip(("red_gain", "blue_gain"), metadata.get("ColourGains", ()), strict=False)
        finite = {name: round(float(value), 3) for name, value in known.items() if math.isfinite(value)}
        return Frame(_to_bgr(pixels, self._streams[stream]), finite)

    @contextmanager
    def _using(self) -> Iterator[Any]:
        if not self._camera:
            raise CameraError("the camera is not open")
        try:
            yield self._camera
        except TimeoutError as error:
            self._camera.cancel_all_and_flush()
            raise CameraError("the camera sends no frames; check the ribbon cable") from error
        except (RuntimeError, OSError) as error:
            kind = CameraOutOfMemory if isinstance(error, OSError) and error.errno == errno.ENOMEM else CameraError
            raise kind(f"the camera failed: {error}") from error


def _to_bgr(pixels: Array, stream: dict[str, Any]) -> Image:
    match stream["format"]:
        case "RGB888" | "XRGB8888":
            return np.ascontiguousarray(pixels[..., :3])
        case "BGR888" | "XBGR8888":
            return np.ascontiguousarray(pixels[..., 2::-1])
        case "YUV420" | "NV12":
            return _from_yuv(pixels, stream["size"][0], interleaved=stream["format"] == "NV12")
    raise CameraError(f"the camera offers only the pixel format {stream['format']}")


def _from_yuv(pixels: Array, width: int, *, interleaved: bool) -> Image:
    """Rows keep their padding, and a still's values span the full range, unlike those of OpenCV's I420."""
    height, stride = 2 * len(pixels) // 3, pixels.shape[1]
    chroma = pixels[height:]
    planes = cv2.split(chroma.reshape(height // 2, -1, 2)) if interleaved else chroma.reshape(2, height // 2, -1)
    blue, red = (cv2.resize(plane, (stride, height)) for plane in planes)
    return np.ascontiguousarray(cv2.cvtColor(cv2.merge([pixels[:height], red, blue]), cv2.COLOR_YCrCb2BGR)[:, :width])
