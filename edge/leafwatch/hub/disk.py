"""The hub's own disk. It holds some room back, so that it can still write and warn when the rest is full."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

RESERVE_FILE = "reserve"
RESERVE_BYTES = 32 * 2**20
LOW_BYTES = 200 * 2**20

_RECOVERED_BYTES = 250 * 2**20  # above the limit, so that a disk that hovers there raises one alert


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


class Disk:
    def __init__(self, folder: Path, measure: Callable[[Path], int] = free_bytes) -> None:
        self._folder, self._measure = folder, measure
        self.trouble: str | None = None

    def check(self) -> None:
        """Set `trouble`, and give up or renew the reserve."""
        reserve = self._folder / RESERVE_FILE
        with suppress(OSError):
            free = self._measure(self._folder)
            is_low = free < (_RECOVERED_BYTES if self.trouble else LOW_BYTES)
            words = f"{free / 2**20:.0f} MB are left. New thumbnails are not kept until there is room."
            self.trouble = words if is_low else None
            if free < RESERVE_BYTES // 4:
                reserve.unlink(missing_ok=True)
            elif free > 3 * RESERVE_BYTES and not reserve.exists():
                with reserve.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
