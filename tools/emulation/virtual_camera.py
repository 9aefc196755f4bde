"""Run by tools/check-picamera2: the back end's life cycle against the real picamera2."""

import mmap
import os
import sys
import time
from contextlib import nullcontext
from importlib.metadata import version
from unittest.mock import MagicMock

# What a Pi has and this machine lacks: a display, DNG files, a DMA heap and a raw sensor.
sys.modules |= {name: MagicMock() for name in ("pykms", "kms", "pidng", "pidng.camdefs", "pidng.core", "OpenEXR")}

import libcamera  # noqa: E402
import picamera2.picamera2 as real  # noqa: E402
from picamera2.allocators import Allocator  # noqa: E402

from leafwatch.station.cameras.base import CameraError  # noqa: E402
from leafwatch.station.cameras.picamera import PiCamera  # noqa: E402
from leafwatch.station.cameras.settings import CameraSettings  # noqa: E402

SIZE = (1280, 720)
PLANE_SHARES = {"NV12": (1, 0.5), "YUV420": (1, 0.25, 0.25)}


class MemoryAllocator(Allocator):
    def __init__(self):
        self.sync = lambda _, buffer, _write: nullcontext(mmap.mmap(buffer.planes[0].fd, 0))

    def allocate(self, config, _use_case):
        self._buffers = {one.stream: [self._buffer(one) for _ in range(one.buffer_count)] for one in config}

    def buffers(self, stream):
        return self._buffers[stream]

    @staticmethod
    def _buffer(config):
        pixels, shares = config.size.width * config.size.height, PLANE_SHARES.get(str(config.pixel_format), (4,))
        descriptor, planes, offset = os.memfd_create("frame"), [], 0
        os.ftruncate(descriptor, int(pixels * sum(shares)))
        for share in shares:
            plane = libcamera.FrameBuffer.Plane()
            plane.fd, plane.offset, plane.length = descriptor, offset, int(pixels * share)
            planes.append(plane)
            offset += plane.length
        return libcamera.FrameBuffer(planes)


real.DmaAllocator = MemoryAllocator
real.Picamera2._get_raw_modes = lambda _: [{"format": "SRGGB10", "size": SIZE}]


def expect_failure(words, step):
    began = time.monotonic()
    try:
        step()
    except CameraError as error:
        if words not in str(error):
            raise
        print(f"refused after {time.monotonic() - began:.1f} s: {error}")
    else:
        sys.exit(f"expected a failure with {words!r}")


print(f"picamera2 {version('picamera2')}, libcamera {libcamera.CameraManager.singleton().version}")
camera = PiCamera(CameraSettings(source="picamera2", timeout_seconds=5))
for _ in range(2):
    camera.open()
    camera.adjust()
    preview, photo = camera.preview().bgr, camera.capture().bgr
    assert (preview.shape, photo.shape) == ((288, 512, 3), (720, 1280, 3))
    assert photo.std() > 20
    print(f"took a preview and a photo, in {[camera._streams[name]['format'] for name in ('lores', 'main')]}")

    # With every buffer held, frames stop and nothing says so, as when the cable is pulled.
    held = [camera._camera.capture_request(wait=5) for _ in range(camera._camera.libcamera_config.at(0).buffer_count)]
    expect_failure("sends no frames", camera.capture)
    for request in held:
        request.release()
    camera.close()

camera.open()
facts = camera.describe()
camera.close()
assert facts["sensor"] == "Virtual"
print("described it for a report:", {name: value for name, value in facts.items() if name.startswith("sensor mode")})

for options, words in (({"device": 3}, "no camera"), ({"focus_cm": 20}, "cannot set focus_cm")):
    camera = PiCamera(CameraSettings(source="picamera2", **options))
    expect_failure(words, camera.open)
    camera.close()
print("The back end works with the real picamera2.")
