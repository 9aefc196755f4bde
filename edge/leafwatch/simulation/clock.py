"""A clock that gets through a season in seconds."""

import math
import secrets
from datetime import UTC, datetime, timedelta
from threading import Event

from leafwatch.clock import Clock


class SimulatedClock(Clock):
    """Time passes only in `sleep` and `advance`, so each station needs a clock of its own.

    `speed` is simulated seconds a real second. With `catch_up`, it slows to real time on reaching the present.
    """

    def __init__(
        self, start: datetime, *, speed: float = math.inf, catch_up: bool = False, trusted: bool = True
    ) -> None:
        self.boot = secrets.token_hex(8)
        self._start = start.astimezone(UTC)
        self._speed = speed
        self._catch_up = catch_up
        self._trusted = trusted
        self._uptime = 0.0

    def now(self) -> datetime:
        return self._start + timedelta(seconds=self._uptime)

    def uptime(self) -> float:
        return self._uptime

    def trusted(self) -> bool:
        return self._trusted

    def sleep(self, seconds: float, wake: Event | None = None) -> None:
        fast = min(seconds, max(0.0, self._behind())) if self._catch_up else seconds
        woken = (wake or Event()).wait(fast / self._speed + seconds - fast)
        if not woken:
            self.advance(seconds)
        elif fast < seconds:
            self.advance(max(0.0, self._behind()))

    def advance(self, seconds: float) -> None:
        self._uptime += seconds

    def jump(self, seconds: float, *, trusted: bool = False) -> None:
        """Set the calendar, as a person or a time server would. Uptime stays."""
        self._start += timedelta(seconds=seconds)
        self._trusted = trusted

    def _behind(self) -> float:
        return (datetime.now(UTC) - self.now()).total_seconds()
