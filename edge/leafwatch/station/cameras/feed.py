"""What the station's loop sees of cameras and triggers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Self

from leafwatch.core.arrays import Image
from leafwatch.core.clock import Clock

Trigger = Literal["file", "change", "interval", "button", "command"]


class CaptureTime(NamedTuple):
    """When a photo was taken, in an observation's keys."""

    time: datetime
    time_source: str
    clock_trusted: bool
    uptime: float

    @classmethod
    def now(cls, clock: Clock) -> Self:
        return cls(clock.now(), "clock", clock.trusted(), clock.uptime())


@dataclass(frozen=True)
class Capture:
    """One photo to judge and record."""

    bgr: Image | None  # None only with `error`
    source: str  # a file's name, or the kind of camera
    scene: str  # the same for as long as the same leaf is in view
    trigger: Trigger
    error: str | None = None  # why there are no pixels
    unusable: str | None = None  # why the pixels cannot be judged, even after retries
    metadata: dict[str, float] = field(default_factory=dict)
    size: tuple[int, int] | None = None  # the width and height that `bgr` was shrunk from
    jpeg: bytes | None = None  # what `bgr` was decoded from, if it should be kept as it is
    identity: str | None = None  # of a file; the journal keeps it, so that each is recorded once
    taken: CaptureTime | None = None  # None for a photo of this moment


@dataclass(frozen=True)
class CameraHealth:
    state: Literal["starting", "ok", "fault"]
    detail: str | None = None  # what the fault is
    restarts: int = 0
    unreadable: str | None = None  # the parts of a folder that cannot be read, while the rest can


class Feed(ABC):
    @property
    def idle_seconds(self) -> float:
        """How long to wait after a poll that gave nothing."""
        return 0.25

    @abstractmethod
    def poll(self) -> Capture | None:
        """The next photo, if one is due. Record it before polling again.

        A camera's failure is never raised: it shows in `health`. A hung camera holds the call up until its time-out.
        """

    def overview(self, refocus: bool) -> Image | None:
        """In place of `poll`, while somebody aims the camera. None if there is no picture; `health` may say why."""
        return None

    @property
    def is_busy(self) -> bool:
        """Whether a photo is still to come that a station should not sleep through."""
        return False

    @abstractmethod
    def request(self) -> None:
        """Ask for a photo now. Safe from any thread."""

    @abstractmethod
    def health(self) -> CameraHealth:
        """Safe from any thread."""

    @abstractmethod
    def close(self) -> None: ...
