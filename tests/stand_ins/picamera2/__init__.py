"""A strict stand-in for picamera2 0.3.38 with a Camera Module 3: it refuses, and hangs, where the real one does.

The file named by CAMERA_FAULT_FILE may hold `absent`, `unplugged` (no frames, and no error), `frozen` (no call
returns), `crash`, or `fixed-focus`. It sees a drawn leaf with rust.
"""

import os
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from leafwatch.simulation.leaves import draw_leaf

_MODES = {(1536, 864): 2 / 3, (2304, 1296): 1, (4608, 2592): 1}  # and the share of the view that each sees
_CONTROL_DELAY = 3  # frames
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
            names + ["AfMode", "LensPosition"] * (_fault() != "fixed-focus"), (0, 1, 0)
        )
        self._config, self._controls, self._frames = None, {}, 0
        self._started = self._job_is_stuck = self._holding = False

    def create_still_configuration(self, main, lores=None, buffer_count=1, controls=None, queue=True, sensor=None):
        streams = {"main": {"format": "BGR888"} | main, "lores": lores and {"format": "YUV420"} | lores}
        return streams | {"buffer_count": buffer_count, "controls": controls or {}, "queue": queue, "sensor": sensor}

    def configure(self, config):
        if self._config:
            raise OSError(12, "Cannot allocate memory")
        main, lores = config["main"], config["lores"]
        for stream in filter(None, (main, lores)):
            if type(stream["size"]) is not tuple or any(side % 2 for side in stream["size"]):
                raise RuntimeError("width and height should be even")
        if lores and (lores["format"] != "YUV420" or any(np.greater(lores["size"], main["size"]))):
            raise RuntimeError("lores stream must be YUV, and no larger than main")
        if unknown := config["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {unknown} is not advertised by libcamera")
        wanted = (config["sensor"] or {}).get("output_size") or main["size"]  # a small photo picks a cropped mode
        mode = next((mode for mode in _MODES if mode[0] >= wanted[0]), self.sensor_resolution)
        self._config, self._controls = config | {"sensor": {"output_size": mode}}, config["controls"]

    def camera_configuration(self):
        return self._config

    def start(self):
        if not self._config:
            raise RuntimeError("Camera has not been configured")
        self._started = True

    def capture_metadata(self, wait=None):
        while (fault := _fault()) in ("unplugged", "frozen", "crash") or not self._started or self._holding:
            if fault == "crash":
                os.abort()
            if wait and fault != "frozen":
                time.sleep(wait)
                self._job_is_stuck = True
                raise TimeoutError
            time.sleep(3600)
        self._frames += 1
        applied = self._controls if self._frames > _CONTROL_DELAY else {}
        metadata = {"ExposureTime": 8000, "AnalogueGain": 1.5, "ColourGains": (2.1, 1.7), "Lux": 9000.0, "AeState": 2}
        return metadata | applied | {"SensorTimestamp": time.monotonic_ns()}

    @contextmanager
    def captured_request(self, wait=None, flush=None):
        request = _Request(self, self.capture_metadata(wait))
        self._holding = self._config["buffer_count"] < 2
        yield request
        self._holding = False

    def autofocus_cycle(self, wait=None):
        if "AfMode" not in self.camera_controls:
            raise RuntimeError("Control AfMode is not advertised by libcamera")
        self.capture_metadata(wait)
        self._controls = self._controls | {"LensPosition": 4.0}
        return True

    def cancel_all_and_flush(self):
        self._job_is_stuck = False

    def close(self):
        if self._job_is_stuck or _fault() == "frozen":
            time.sleep(3600)
        self._started = False
