"""The device's clock. After a boot with no time server it is plausible but stale, so it has to earn trust."""

import ctypes
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from leafwatch.core.clock import HostClock

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_SYNCED_THIS_BOOT = Path("/run/systemd/timesync/synchronized")
_EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
_JUMP_SECONDS = 30
_DOUBT_SECONDS = 3600  # a time server would have undone a wrong jump by then
_TIME_ERROR = 5
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def kernel_is_synchronised() -> bool:
    """Setting the clock by hand clears this, and so do some hours without a time server."""
    return sys.platform == "linux" and 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR


class SystemClock(HostClock):
    def __init__(self, vouched_for: bool = False, synchronised: Callable[[], bool] = kernel_is_synchronised) -> None:
        super().__init__()
        if _BOOT_ID.exists():
            self.boot = _BOOT_ID.read_text().strip()
        self._synchronised = synchronised
        self._trusted = vouched_for or _SYNCED_THIS_BOOT.exists()
        self._booted_at = time.time() - self.uptime()
        self._doubt_until = 0.0
        self._lock = Lock()

    def uptime(self) -> float:
        return time.clock_gettime(_UPTIME)

    def trusted(self) -> bool:
        with self._lock:
            now, uptime = time.time(), self.uptime()
            if self._trusted and abs(now - uptime - self._booted_at) > _JUMP_SECONDS:
                self._trusted, self._doubt_until = False, uptime + _DOUBT_SECONDS
            self._booted_at = now - uptime
            self._trusted = now > _EARLIEST and (
                self._trusted or (uptime >= self._doubt_until and self._synchronised())
            )
            return self._trusted
