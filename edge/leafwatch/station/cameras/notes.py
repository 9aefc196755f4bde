"""Small tables that help a feed across restarts, and that it can do without."""

import json
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from leafwatch.core.files import write_atomically

VERSION = 1

Value = TypeVar("Value")


class Notes(Generic[Value]):
    """A file that is missing, damaged or of another version reads as empty, and a full disk only loses the notes."""

    def __init__(self, path: Path, kind: type[Value]) -> None:
        self._path = path
        self._table: dict[str, Value] = {}
        self._changed = False
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            saved = json.loads(path.read_bytes())
            if saved["version"] == VERSION:
                self._table = {key: value for key, value in saved["notes"].items() if isinstance(value, kind)}

    def get(self, key: str) -> Value | None:
        return self._table.get(key)

    def put(self, key: str, value: Value) -> None:
        self._changed |= self._table.get(key) != value
        self._table[key] = value

    def drop(self, key: str) -> None:
        self._changed |= self._table.pop(key, None) is not None

    def keep_only(self, keys: Container[str]) -> None:
        for key in [key for key in self._table if key not in keys]:
            self.drop(key)

    def save(self) -> bool:
        """Whether there was anything to save."""
        changed, self._changed = self._changed, False
        if changed:
            with suppress(OSError):
                write_atomically(self._path, json.dumps({"version": VERSION, "notes": self._table}).encode())
        return changed
