"""Reading a photo only if the device has the memory for it."""

import re
from contextlib import suppress
from pathlib import Path

from leafwatch.core.arrays import Image
from leafwatch.imaging.photos import MAX_PIXELS, WORKING_SIDE, read_photo

_BYTES_PER_PIXEL = 12  # the decoder's own copy, Pillow's, and one without transparency


def memory_figure(name: str, table: Path = Path("/proc/meminfo")) -> int | None:
    """In bytes; None where the system has no such figure."""
    with suppress(OSError):
        if match := re.search(rf"^{name}:\s+(\d+) kB", table.read_text(), re.MULTILINE):
            return 1024 * int(match[1])
    return None


def read_within_memory(path: Path) -> Image:
    available = memory_figure("MemAvailable")
    return read_photo(path, WORKING_SIDE, min(MAX_PIXELS, available // _BYTES_PER_PIXEL) if available else MAX_PIXELS)
