"""What every live camera offers, and what all of them share: framing, and the test for a settled picture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from leafwatch.core.arrays import Image
from leafwatch.core.errors import LeafwatchError
from leafwatch.imaging.scaling import fit_side

if TYPE_CHECKING:
    from leafwatch.station.cameras.settings import CameraSettings

PREVIEW_SIDE, _OVERVIEW_SIDE = 256, 1024
MAX_SETTLING_FRAMES = 150  # a light that flickers never settles, and the photo is taken all the same

# libcamera renews its estimate of white balance in every tenth frame, and closes 5% of the gap to it in each. So a
# value that moved by under 2% in 16 frames is within 2% of its goal.
_STEADY_FRAMES, _STEADY_RATIO = 16, 1.02


class CameraError(LeafwatchError):
    """The camera gave no picture. The message gives the cause."""


class CameraOutOfMemory(CameraError):
    """The driver has no room for buffers of this size."""


@dataclass(frozen=True)
class Frame:
    """One picture from a live camera."""

    bgr: Image
    metadata: dict[str, float] = field(default_factory=dict)  # exposure, focus and colour, as far as they are known


class Camera(ABC):
    """Every method but `close` may raise `CameraError`. After that, close the camera and open it again."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def preview(self) -> Frame:
        """The same view as `capture`, smaller, and cheap enough to take twice a second."""

    @abstractmethod
    def adjust(self) -> None:
        """Before a burst: let whatever is automatic settle on the present light and distance.

        This can take hundreds of frames. While frames arrive, it does not fail.
        """

    @abstractmethod
    def capture(self) -> Frame:
        """The view at full size, exposed after this call began."""

    def overview(self) -> Frame:
        """All that the camera sees, whatever its `region`, for aiming."""
        return self.capture()

    def describe(self) -> dict[str, str]:
        """Facts for a bug report. Reading them may stop the camera, so close it afterwards."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """Safe at any time, and more than once."""


class FramedCamera(Camera):
    """Applies `rotation` and `region`. Its previews are `PREVIEW_SIDE` pixels on their longer side."""

    def __init__(self, camera: Camera, settings: "CameraSettings") -> None:
        self._camera = camera
        self._settings = settings

    def open(self) -> None:
        self._camera.open()

    def preview(self) -> Frame:
        frame = self._camera.preview()
        return Frame(fit_side(_reframe(frame.bgr, self._settings), PREVIEW_SIDE), frame.metadata)

    def adjust(self) -> None:
        self._camera.adjust()

    def capture(self) -> Frame:
        frame = self._camera.capture()
        return Frame(_reframe(frame.bgr, self._settings), frame.metadata)

    def overview(self) -> Frame:
        frame = self._camera.capture()
        return Frame(_turn(fit_side(frame.bgr, _OVERVIEW_SIDE), self._settings).copy(), frame.metadata)

    def describe(self) -> dict[str, str]:
        return self._camera.describe()

    def close(self) -> None:
        self._camera.close()


def is_steady(readings: Sequence[Sequence[float]], frames: int = _STEADY_FRAMES) -> bool:
    """Whether each of a frame's readings, such as its exposure, has held still over the last `frames` frames."""
    if len(readings) < frames:
        return False
    last = np.array(readings[-frames:])
    return bool((last.max(axis=0) <= _STEADY_RATIO * last.min(axis=0)).all())


def cut_region(bgr: Image, region: tuple[float, float, float, float]) -> Image:
    left, top, right, bottom = region
    return np.ascontiguousarray(bgr[_span(top, bottom, bgr.shape[0]), _span(left, right, bgr.shape[1])])


def _turn(bgr: Image, settings: "CameraSettings") -> Image:
    return np.rot90(bgr, -settings.rotation // 90)


def _reframe(bgr: Image, settings: "CameraSettings") -> Image:
    return cut_region(_turn(bgr, settings), settings.region)


def _span(start: float, end: float, pixels: int) -> slice:
    first = int(start * pixels / 100)
    return slice(first, max(first + 1, round(end * pixels / 100)))
