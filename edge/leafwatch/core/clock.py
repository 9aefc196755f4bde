"""Time as a station needs it: a calendar that may be wrong, and an uptime that never jumps."""

import secrets
import time
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from threading import Event


class Clock(ABC):
    """Safe from any thread. Schedule by `uptime`; use `now` for the time of day only while `trusted`."""

    boot: str  # names the run of the device that `uptime` counts from

    @abstractmethod
    def now(self) -> datetime:
        """In UTC."""

    @abstractmethod
    def uptime(self) -> float:
        """Seconds since boot."""

    @abstractmethod
    def trusted(self) -> bool:
        """Whether `now` is known to be right."""

    @abstractmethod
    def sleep(self, seconds: float, wake: Event | None = None) -> None:
        """Let time pass, but no longer than until `wake` is set."""

    def timestamp(self) -> float:
        """`now`, in seconds since 1970."""
        return self.now().timestamp()


class HostClock(Clock):
    """The computer's clock, taken at its word, as on a hub or a laptop."""

    def __init__(self) -> None:
        self.boot = secrets.token_hex(8)

    def now(self) -> datetime:
        return datetime.fromtimestamp(time.time(), UTC)

    def uptime(self) -> float:
        return time.monotonic()

    def trusted(self) -> bool:
        return True

    def sleep(self, seconds: float, wake: Event | None = None) -> None:
        (wake or Event()).wait(seconds)
