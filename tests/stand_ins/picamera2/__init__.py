"""A strict stand-in for picamera2 0.3.38 with a Camera Module 3: it refuses, hangs and dawdles where the real one does.

The file named by CAMERA_FAULT_FILE may hold `absent`, `unplugged` (no frames, and no error), `frozen` (no call
returns), `crash`, `no-memory` or `fixed-focus`; or a state of the scene: `dark`, `flickering`, `flat` (nothing to focus
on) or `hunting` (the focus never ends). It sees a drawn leaf with rust. Frames take no real time, unless
CAMERA_FRAME_SECONDS gives them some, but each counts against `wait` for as long as it would last.
"""

import errno
import os
import time
from collections import deque
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from leafwatch.simulation.leaves import draw_leaf

_MODES = {(1536, 864): 2 / 3, (2304, 1296): 1, (4608, 2592): 1}  # and the share of the view that each sees
_CONTROL_DELAY = 3  # frames
_AF_IDLE, _AF_SCANNING, _AF_FOCUSED, _AF_FAILED = range(4)
# libcamera's figures. With no phase signal, its contrast scan takes up to 84 frames at 15 to 30 cm, and 109 on a flat
# scene. After the first frames, exposure closes 15% of its gap in each, and white balance 5% of the gap to an estimate
# that is renewed in every tenth.
_SCAN_FRAMES = {"": 84, "flat": 109, "hunting": float("inf")}
_STARTUP_FRAMES, _EXPOSURE_SPEED, _COLOUR_SPEED, _COLOUR_PERIOD = 10, 0.15, 0.05, 10
_LEAF_DIOPTRES = 4.0
_LIT, _DARK = (12_000, np.array([2.1, 1.7])), (500_000, np.array([1.4, 2.6]))  # the right exposure and colour gains
_ORDERS = {"RGB888": [0, 1, 2], "BGR888": [2, 1, 0], "XRGB8888": [0, 1, 2, 0], "XBGR8888": [2, 1, 0, 0]}


def _fault():
    path = Path(os.environ.get("CAMERA_FAULT_FILE", ""))
    return path.read_text() if path.is_file() else ""


@cache
def _view(size, share):
    whole = draw_leaf(77, "rust", 14, (960, 540)).bgr
    top, left = (round(side * (1 - share) / 2) for side in whole.shape[:2])
    return cv2.resize(whole[top : 540 - top, left : 960 - left], size, interpolation=cv2.INTER_CUBIC)


class _Request:
    def __init__(self, camera, metadata):
        self._camera, self._metadata = camera, metadata

    def get_metadata(self):
        return self._metadata

    def make_array(self, name):
        config = self._camera.camera_configuration()
        if not config.get(name):
            raise RuntimeError(f"Stream {name!r} is not defined")
        bgr = _view(config[name]["size"], _MODES[config["sensor"]["output_size"]])
        bgr = self._camera.develop(bgr, self._metadata)
        if config[name]["format"] in _ORDERS:
            return np.ascontiguousarray(bgr[..., _ORDERS[config[name]["format"]]])
        stride = -(-bgr.shape[1] // 128) * 128 + 128  # YUV rows keep their padding
        luma, red, blue = cv2.split(
            cv2.cvtColor(np.pad(bgr, ((0, 0), (0, stride - bgr.shape[1]), (0, 0))), cv2.COLOR_BGR2YCrCb)
        )
        return np.concatenate([luma.ravel(), blue[::2, ::2].ravel(), red[::2, ::2].ravel()]).reshape(-1, stride)


class Picamera2:
    sensor_resolution = (4608, 2592)

    def __init__(self, camera_num=0):
        if _fault() == "absent" or camera_num != 0:
            raise RuntimeError(f"No camera number {camera_num} found")
        names = ["ExposureTime", "AnalogueGain", "ColourGains", "FrameDurationLimits"]
        self.camera_controls = dict.fromkeys(
            names + ["AfMode", "AfTrigger", "LensPosition"] * (_fault() != "fixed-focus"), (0, 1, 0)
        )
        self.camera_properties = {"Model": "imx708", "PixelArraySize": self.sensor_resolution}
        self._config, self._controls, self._frames = None, {}, 0
        self._pending = deque()  # controls, and the frame in which they take effect
        self._exposure, self._gains = self._light()
        self._estimate, self._lens, self._af_state, self._scan_left = self._gains, 1.0, _AF_IDLE, 0
        self._started = self._job_is_stuck = self._holding = False

    def create_still_configuration(self, main, lores=None, buffer_count=1, controls=None, queue=True, sensor=None):
        streams = {"main": {"format": "BGR888"} | main, "lores": lores and {"format": "YUV420"} | lores}
        return streams | {"buffer_count": buffer_count, "controls": controls or {}, "queue": queue, "sensor": sensor}

    def configure(self, config):
        if self._config or _fault() == "no-memory":
            raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))
        main, lores = config["main"], config["lores"]
        for stream in filter(None, (main, lores)):
            if type(stream["size"]) is not tuple or any(side % 2 for side in stream["size"]):
                raise RuntimeError("width and height should be even")
        if lores and (lores["format"] != "YUV420" or any(np.greater(lores["size"], main["size"]))):
            raise RuntimeError("lores stream must be YUV, and no larger than main")
        self.set_controls(config["controls"])
        wanted = (config["sensor"] or {}).get("output_size") or main["size"]  # a small photo picks a cropped mode
        mode = next((mode for mode in _MODES if mode[0] >= wanted[0]), self.sensor_resolution)
        self._config = config | {"sensor": {"output_size": mode}}

    def set_controls(self, controls):
        if unknown := controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {unknown} is not advertised by libcamera")
        self._pending.append((self._frames + _CONTROL_DELAY, controls))

    @property
    def sensor_modes(self):
        if self._started:
            raise RuntimeError("Camera must be stopped before configuring")
        return [{"size": size, "bit_depth": 10} for size in _MODES]

    def camera_configuration(self):
        return self._config

    def start(self):
        if not self._config:
            raise RuntimeError("Camera has not been configured")
        self._started = True

    def stop(self):
        self._started = False

    def capture_metadata(self, wait=None):
        while (fault := _fault()) in ("unplugged", "frozen", "crash") or not self._started or self._holding:
            if fault == "crash":
                os.abort()
            if wait and fault != "frozen":
                time.sleep(wait)
                self._job_is_stuck = True
                raise TimeoutError
            time.sleep(3600)
        time.sleep(float(os.environ.get("CAMERA_FRAME_SECONDS", 0)))
        self._frames += 1
        while self._pending and self._pending[0][0] < self._frames:
            self._obey(self._pending.popleft()[1])
        self._follow_the_light()
        self._scan()
        gain = self._controls.get("AnalogueGain", 1.5)
        metadata = {
            "ExposureTime": self._controls.get("ExposureTime", round(self._exposure / gain)),
            "AnalogueGain": gain,
            "ColourGains": self._controls.get("ColourGains", tuple(self._gains)),
            "AeState": 2 if abs(self._exposure / self._light()[0] - 1) < 0.1 else 1,
            "Lux": 9000.0,
            "SensorTimestamp": time.monotonic_ns(),
        }
        focus = {"AfState": self._af_state, "LensPosition": self._lens}
        return metadata | (focus if "AfMode" in self.camera_controls else {})

    def develop(self, bgr, metadata):
        """Not in picamera2: the scene as a frame with this metadata shows it."""
        exposure, (red, blue) = self._light()
        brightness = metadata["ExposureTime"] * metadata["AnalogueGain"] / exposure
        gains = brightness * np.array([metadata["ColourGains"][1] / blue, 1, metadata["ColourGains"][0] / red])
        blur = 1 + 2 * round(abs(metadata.get("LensPosition", _LEAF_DIOPTRES) - _LEAF_DIOPTRES) * len(bgr) / 300)
        return cv2.transform(cv2.blur(bgr, (blur, blur)), np.diag(gains ** (1 / 2.2)))

    def _light(self):
        if _fault() == "flickering":
            return _LIT[0] * (1 + self._frames // 4 % 2 / 2), _LIT[1]
        return _DARK if _fault() == "dark" else _LIT

    def _follow_the_light(self):
        (exposure, gains), starting = self._light(), self._frames <= _STARTUP_FRAMES
        if starting or self._frames % _COLOUR_PERIOD == 0:
            self._estimate = gains
        self._exposure += (exposure - self._exposure) * (1 if starting else _EXPOSURE_SPEED)
        self._gains = self._gains + (self._estimate - self._gains) * (1 if starting else _COLOUR_SPEED)

    def _obey(self, controls):
        self._controls |= controls
        if self._controls.get("AfMode", 0) == 0:
            self._lens = controls.get("LensPosition", self._lens)
        elif controls.get("AfTrigger") == 0:
            self._af_state, self._scan_left = _AF_SCANNING, _SCAN_FRAMES.get(_fault(), _SCAN_FRAMES[""])
        elif controls.get("AfTrigger") == 1:
            self._af_state = _AF_IDLE

    def _scan(self):
        if self._af_state == _AF_SCANNING:
            self._scan_left -= 1
            self._lens = 12.0 - self._frames % 7 if self._scan_left else _LEAF_DIOPTRES
            if not self._scan_left:
                self._af_state = _AF_FAILED if _fault() == "flat" else _AF_FOCUSED

    @contextmanager
    def captured_request(self, wait=None, flush=None):
        request = _Request(self, self.capture_metadata(wait))
        self._holding = self._config["buffer_count"] < 2
        yield request
        self._holding = False

    def autofocus_cycle(self, wait=None):
        self.set_controls({"AfMode": 1, "AfTrigger": 0})
        last = self._frames + (wait or float("inf")) * 1e6 / self._config["controls"]["FrameDurationLimits"][0]
        for scanning in (True, False):
            while (self.capture_metadata(wait)["AfState"] == _AF_SCANNING) != scanning:
                if self._frames > last:
                    self._job_is_stuck = True
                    raise TimeoutError
        return self._af_state == _AF_FOCUSED

    def cancel_all_and_flush(self):
        self._job_is_stuck = False

    def close(self):
        if self._job_is_stuck or _fault() == "frozen":
            time.sleep(3600)
        self._started = False
