"""Rotation and region of interest, alike for every camera."""

import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.imaging.scaling import fit_side
from leafwatch.station.cameras.base import PREVIEW_SIDE, Camera, Frame
from leafwatch.station.cameras.settings import CameraSettings


def reframe(bgr: Image, settings: CameraSettings) -> Image:
    turned = np.rot90(bgr, -settings.rotation // 90)
    left, top, right, bottom = settings.region
    return np.ascontiguousarray(turned[_span(top, bottom, turned.shape[0]), _span(left, right, turned.shape[1])])


def _span(start: float, end: float, pixels: int) -> slice:
    first = int(start * pixels / 100)
    return slice(first, max(first + 1, round(end * pixels / 100)))


class FramedCamera(Camera):
    """Its previews are `PREVIEW_SIDE` pixels on their longer side."""

    def __init__(self, camera: Camera, settings: CameraSettings) -> None:
        self._camera = camera
        self._settings = settings

    def open(self) -> None:
        self._camera.open()

    def preview(self) -> Frame:
        frame = self._camera.preview()
        return Frame(fit_side(reframe(frame.bgr, self._settings), PREVIEW_SIDE), frame.metadata)

    def adjust(self) -> None:
        self._camera.adjust()

    def capture(self) -> Frame:
        frame = self._camera.capture()
        return Frame(reframe(frame.bgr, self._settings), frame.metadata)

    def close(self) -> None:
        self._camera.close()
