"""Time as a station needs it: a calendar that may be wrong, and an uptime that never jumps."""

from abc import ABC, abstractmethod
from datetime import datetime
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
