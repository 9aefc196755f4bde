"""What every live camera offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from leafwatch.arrays import Image
from leafwatch.errors import LeafwatchError

PREVIEW_WIDTH = 256


class CameraError(LeafwatchError):
    """The camera gave no picture. The message gives the cause."""


@dataclass(frozen=True)
class Frame:
    bgr: Image
    metadata: dict[str, float] = field(default_factory=dict)  # exposure, focus and colour, as far as they are known


class Camera(ABC):
    """Every method but `close` may raise `CameraError`. After that, close the camera and open it again."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def preview(self) -> Image:
        """The whole view, about `PREVIEW_WIDTH` wide, and cheap enough to take several times a second."""

    @abstractmethod
    def capture(self) -> Frame:
        """The whole view at full size, exposed after this call began."""

    @abstractmethod
    def close(self) -> None:
        """Safe at any time, and more than once."""
