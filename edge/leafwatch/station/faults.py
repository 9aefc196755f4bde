"""A short history of faults. Raspberry Pi OS keeps its own log in memory, where a reboot loses it."""

import logging
from contextlib import suppress
from pathlib import Path
from threading import Lock

from leafwatch.core.clock import Clock
from leafwatch.core.files import write_atomically
from leafwatch.protocol.message import Message, MessageError
from leafwatch.protocol.status import Fault

_KEPT = 10
_DETAIL_LENGTH = 300
_REPEAT_SECONDS = 600  # a fault that goes on is logged and saved this seldom
_log = logging.getLogger(__name__)


class _History(Message):
    faults: tuple[Fault, ...] = ()


def shorten(text: object, length: int = _DETAIL_LENGTH) -> str:
    """Fit for a message, also where it quotes a file name that is not UTF-8."""
    return str(text).encode(errors="replace").decode()[:length]


class Faults:
    """Safe from any thread."""

    def __init__(self, state_dir: Path, clock: Clock) -> None:
        self._path = state_dir / "faults.json"
        self._clock = clock
        self._lock = Lock()
        self._saved = float("-inf")
        self.recent: tuple[Fault, ...] = ()
        with suppress(OSError, MessageError):
            self.recent = _History.decode(self._path.read_bytes()).faults

    def note(self, kind: str, cause: object) -> None:
        detail = shorten(cause)
        with self._lock:
            others = [fault for fault in self.recent if (fault.kind, fault.detail) != (kind, detail)]
            count = 1 + sum(fault.count for fault in self.recent if fault not in others)
            # Stray messages must not push the faults that matter out of the history.
            if kind == "message":
                others = [fault for fault in others if fault.kind != kind]
            self.recent = (Fault(kind=kind, detail=detail, time=self._clock.now(), count=count), *others)[:_KEPT]
            if (count == 1 and kind != "message") or self._clock.uptime() > self._saved + _REPEAT_SECONDS:
                self._saved = self._clock.uptime()
                _log.warning("%s: %s", kind.capitalize(), detail)
                with suppress(OSError):
                    write_atomically(self._path, _History(faults=self.recent).encode())
