"""What every live camera offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from leafwatch.core.arrays import Image
from leafwatch.core.errors import LeafwatchError

PREVIEW_SIDE = 256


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
    def preview(self) -> Frame:
        """The same view as `capture`, smaller, and cheap enough to take twice a second."""

    @abstractmethod
    def adjust(self) -> None:
        """Before a burst: let whatever is automatic settle on the present light and distance."""

    @abstractmethod
    def capture(self) -> Frame:
        """The view at full size, exposed after this call began."""

    @abstractmethod
    def close(self) -> None:
        """Safe at any time, and more than once."""
