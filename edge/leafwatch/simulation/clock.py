"""A clock that gets through a season in seconds."""

import secrets
from datetime import UTC, datetime, timedelta
from threading import Event

from leafwatch.core.clock import Clock


class SimulatedClock(Clock):
    """Time passes only in `sleep` and `advance`, so each station needs a clock of its own."""

    def __init__(self, start: datetime, *, trusted: bool = True) -> None:
        self.boot = secrets.token_hex(8)
        self._start = start.astimezone(UTC)
        self._trusted = trusted
        self._uptime = 0.0

    def now(self) -> datetime:
        return self._start + timedelta(seconds=self._uptime)

    def uptime(self) -> float:
        return self._uptime

    def trusted(self) -> bool:
        return self._trusted

    def sleep(self, seconds: float, wake: Event | None = None) -> None:
        if not (wake and wake.is_set()):
            self.advance(seconds)

    def advance(self, seconds: float) -> None:
        self._uptime += seconds

    def jump(self, seconds: float, *, trusted: bool = False) -> None:
        """Set the calendar, as a person or a time server would. Uptime stays."""
        self._start += timedelta(seconds=seconds)
        self._trusted = trusted
