"""What the operating system says about the device."""

import platform
import re
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numba
import numpy as np

from leafwatch import __version__

_TEMPERATURE = "sys/class/thermal/thermal_zone0/temp"
_THROTTLED = "sys/devices/platform/soc/soc:firmware/get_throttled"
_UNDER_VOLTAGE_BITS, _THROTTLED_BITS = 0x10001, 0xE000E  # each for now, and for any time since boot


def cpu_celsius(root: Path = Path("/")) -> float | None:
    try:
        return round(int((root / _TEMPERATURE).read_text()) / 1000, 1)
    except (OSError, ValueError):
        return None


def memory_figure(name: str, root: Path = Path("/")) -> int | None:
    """In bytes; None where the system has no such figure."""
    with suppress(OSError):
        if match := re.search(rf"^{name}:\s+(\d+) kB", (root / "proc/meminfo").read_text(), re.MULTILINE):
            return 1024 * int(match[1])
    return None


def power_trouble(root: Path = Path("/")) -> tuple[bool | None, bool | None]:
    """Under-voltage and throttling, as a Raspberry Pi's firmware reports them."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if (root / _THROTTLED).exists():
            text = (root / _THROTTLED).read_text()
        elif program := shutil.which("vcgencmd"):
            text = subprocess.run([program, "get_throttled"], capture_output=True, text=True, timeout=2).stdout
        else:
            return None, None
        flags = int(text.rpartition("=")[2], 16)
        return bool(flags & _UNDER_VOLTAGE_BITS), bool(flags & _THROTTLED_BITS)
    return None, None


@cache
def versions() -> dict[str, str]:
    libraries = {"numpy": np.__version__, "numba": numba.__version__, "opencv": cv2.__version__}
    return {"leafwatch": __version__, "python": platform.python_version(), **libraries}
