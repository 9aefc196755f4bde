"""The photos behind the observations, under a quota."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock

from leafwatch.core.files import remove_drafts, write_atomically

StreamPosition = tuple[str, int]  # stream and seq

_NAME = re.compile(r"(\w+)-(\d+)\.jpg")
_SHELVES = ("unusable", "healthy", "unsure-or-diseased")  # emptied in this order
_RESERVE_BYTES, _RESERVE_SHARE = 200 * 2**20, 0.1  # the smaller is left free for the journal


class Evidence:
    """One thread adds and removes; any may read."""

    def __init__(self, state_dir: Path, quota_bytes: int) -> None:
        self._folder = state_dir / "evidence"
        self._quota = quota_bytes
        self._lock = Lock()
        self._sizes: dict[str, dict[StreamPosition, int]] = {
            shelf: self._scan(shelf) for shelf in _SHELVES
        }  # oldest first
        self._total = sum(sum(sizes.values()) for sizes in self._sizes.values())

    def keep(self, key: StreamPosition, photo: bytes, overlay: bytes | None, *, usable: bool, healthy: bool) -> bool:
        """Whether there was room. Raises `OSError`."""
        rank = 2 if usable and not healthy else int(usable)
        size = len(photo) + len(overlay or b"")
        disk = shutil.disk_usage(self._folder.parent)
        room = min(self._quota - self._total, disk.free - int(min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total)))
        if size > self._quota or self.free(size - room) < size - room:
            return False
        photo_path, overlay_path = self._paths(_SHELVES[rank], key)
        photo_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(photo_path, photo)
        with self._lock:
            self._sizes[_SHELVES[rank]][key] = size
            self._total += size
        if overlay:
            write_atomically(overlay_path, overlay)
        return True

    def discard(self, key: StreamPosition) -> None:
        """For a photo whose observation was never committed, so that its number goes to another."""
        for shelf, sizes in self._sizes.items():
            if key in sizes:
                self._remove(shelf, key)

    def move(self, stream: str, first: int, last: int, to: str) -> None:
        """Give these photos of a stream to another. Raises `OSError`."""
        for shelf, sizes in self._sizes.items():
            for key in [key for key in sizes if key[0] == stream and first <= key[1] <= last]:
                for old, new in zip(self._paths(shelf, key), self._paths(shelf, (to, key[1])), strict=True):
                    with suppress(FileNotFoundError):
                        old.replace(new)
                with self._lock:
                    sizes[to, key[1]] = sizes.pop(key)

    def free(self, wanted: int) -> int:
        """Delete at least this many bytes, if there are so many. Returns how many went."""
        freed = 0
        for shelf, sizes in self._sizes.items():
            while sizes and freed < wanted:
                freed += self._remove(shelf, next(iter(sizes)))
        return freed

    def read(self, key: StreamPosition) -> tuple[bytes | None, bytes | None]:
        """The photo and its overlay."""
        shelf = next((shelf for shelf, sizes in self._sizes.items() if key in sizes), None)
        photo, overlay = (_read(path) for path in self._paths(shelf, key)) if shelf else (None, None)
        return photo, overlay

    def recent_photos(self, stream: str | None, count: int) -> Iterator[bytes]:
        with self._lock:
            keys = [key for shelf in _SHELVES[1:] for key in self._sizes[shelf] if key[0] == stream]
        return filter(None, (self.read(key)[0] for key in sorted(keys)[-count:]))

    def _paths(self, shelf: str, key: StreamPosition) -> tuple[Path, Path]:
        stem = f"{key[0]}-{key[1]:08}"
        return self._folder / shelf / f"{stem}.jpg", self._folder / shelf / f"{stem}.overlay.jpg"

    def _remove(self, shelf: str, key: StreamPosition) -> int:
        with self._lock:
            size = self._sizes[shelf].pop(key)
            self._total -= size
        for path in reversed(self._paths(shelf, key)):
            with suppress(OSError):
                path.unlink()
        return size

    def _scan(self, shelf: str) -> dict[StreamPosition, int]:
        remove_drafts(self._folder / shelf)
        sizes: dict[StreamPosition, int] = {}
        newest: dict[str, float] = {}
        for path in (self._folder / shelf).glob("*.jpg"):
            if match := _NAME.fullmatch(path.name):
                key = match[1], int(match[2])
                sizes[key] = sum(file.stat().st_size for file in self._paths(shelf, key) if file.exists())
                newest[key[0]] = max(newest.get(key[0], 0.0), path.stat().st_mtime)
        # Within a stream the numbers give the order, whatever the clock did.
        return dict(sorted(sizes.items(), key=lambda item: (newest[item[0][0]], item[0])))


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
