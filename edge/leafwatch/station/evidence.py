"""The photos behind the observations, under a quota.

The newest photos, up to half of the quota, are kept whatever they show, so that there is time to review them. The
older ones share the other half by max-min fairness: the category that has the most gives up its oldest.
"""

import re
import shutil
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple
from urllib.parse import quote

from leafwatch.core.files import remove_drafts, write_atomically

StreamPosition = tuple[str, int]  # stream and seq

_NAME = re.compile(r"(\w+)-(\d+)\.jpg")
_NO_LEAF, _UNSURE = "unusable", "unsure"
_NO_LEAF_WEIGHT = 10  # these get a tenth of what a class does
_RECENT_SHARE = 0.5
_RESERVE_BYTES, _RESERVE_SHARE = 200 * 2**20, 0.1  # the smaller is left free for the journal


class _Photo(NamedTuple):
    category: str  # the folder that it is in
    size: int  # with its overlay


class Evidence:
    """One thread adds and removes; any may read."""

    def __init__(self, state_dir: Path, quota_bytes: int) -> None:
        self._folder = state_dir / "evidence"
        self._quota = quota_bytes
        self._lock = Lock()
        self._photos = self._scan()  # oldest first
        self._total = sum(photo.size for photo in self._photos.values())

    def keep(self, key: StreamPosition, photo: bytes, overlay: bytes | None, label: str | None) -> bool:
        """Whether there was room. A photo with no leaf has no overlay. Raises `OSError`."""
        category = f"class-{quote(label, safe='')[:200]}" if label else _UNSURE if overlay else _NO_LEAF
        size = len(photo) + len(overlay or b"")
        disk = shutil.disk_usage(self._folder.parent)
        room = min(self._quota - self._total, disk.free - int(min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total)))
        if size > self._quota or self.free(size - room, category) < size - room:
            return False
        photo_path, overlay_path = self._paths(category, key)
        photo_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(photo_path, photo)
        with self._lock:
            self._photos[key] = _Photo(category, size)
            self._total += size
        if overlay:
            write_atomically(overlay_path, overlay)
        return True

    def discard(self, key: StreamPosition) -> None:
        """For a photo whose observation was never committed, so that its number goes to another."""
        if key in self._photos:
            self._remove(key)

    def move(self, stream: str, first: int, last: int, to: str) -> None:
        """Give these photos of a stream to another. Raises `OSError`."""
        for key in [key for key in self._photos if key[0] == stream and first <= key[1] <= last]:
            category = self._photos[key].category
            for old, new in zip(self._paths(category, key), self._paths(category, (to, key[1])), strict=True):
                with suppress(FileNotFoundError):
                    old.replace(new)
            with self._lock:
                self._photos[to, key[1]] = self._photos.pop(key)

    def free(self, wanted: int, incoming: str | None = None) -> int:
        """Delete at least this many bytes, if there are so many, for a photo of the `incoming` category, if any.

        Returns how many went.
        """
        freed, order = 0, _eviction_order(self._photos, _RECENT_SHARE * min(self._quota, self._total), incoming)
        while freed < wanted and (key := next(order, None)):
            freed += self._remove(key)
        return freed

    def read(self, key: StreamPosition) -> tuple[bytes | None, bytes | None]:
        """The photo and its overlay."""
        kept = self._photos.get(key)
        photo, overlay = (_read(path) for path in self._paths(kept.category, key)) if kept else (None, None)
        return photo, overlay

    def recent_photos(self, count: int) -> Iterator[bytes]:
        """Of leaves, from any stream."""
        with self._lock:
            keys = [key for key, photo in self._photos.items() if photo.category != _NO_LEAF]
        return filter(None, (self.read(key)[0] for key in keys[-count:]))

    def _paths(self, category: str, key: StreamPosition) -> tuple[Path, Path]:
        stem = f"{key[0]}-{key[1]:08}"
        return self._folder / category / f"{stem}.jpg", self._folder / category / f"{stem}.overlay.jpg"

    def _remove(self, key: StreamPosition) -> int:
        with self._lock:
            category, size = self._photos.pop(key)
            self._total -= size
        for path in reversed(self._paths(category, key)):
            with suppress(OSError):
                path.unlink()
        return size

    def _scan(self) -> dict[StreamPosition, _Photo]:
        photos: dict[StreamPosition, _Photo] = {}
        newest: dict[str, float] = {}
        for folder in self._folder.glob("*/"):
            remove_drafts(folder)
            for path in folder.glob("*.jpg"):
                if match := _NAME.fullmatch(path.name):
                    key = match[1], int(match[2])
                    size = sum(file.stat().st_size for file in self._paths(folder.name, key) if file.exists())
                    photos[key] = _Photo(folder.name, size)
                    newest[key[0]] = max(newest.get(key[0], 0.0), path.stat().st_mtime)
        # Within a stream the numbers give the order, whatever the clock did.
        return dict(sorted(photos.items(), key=lambda item: (newest[item[0][0]], item[0])))


def _eviction_order(
    kept: dict[StreamPosition, _Photo], recent_bytes: float, incoming: str | None
) -> Iterator[StreamPosition]:
    """The older photos, then the recent ones, and at the very end the last photo of each class."""
    photos = dict(kept)
    older: dict[str, deque[StreamPosition]] = defaultdict(deque)
    recent: deque[StreamPosition] = deque()
    last_of: dict[str, StreamPosition] = {}
    load = Counter[str]()

    def weight(key: StreamPosition) -> int:
        return photos[key].size * (_NO_LEAF_WEIGHT if photos[key].category == _NO_LEAF else 1)

    for key, (category, size) in reversed(photos.items()):
        if category != _NO_LEAF:
            recent_bytes -= size
            if category != incoming and last_of.setdefault(category, key) == key:
                continue
            if recent_bytes >= 0:
                recent.appendleft(key)
                continue
        older[category].appendleft(key)
        load[category] += weight(key)
    while categories := [category for category, keys in older.items() if keys]:
        key = older[largest := max(categories, key=load.__getitem__)].popleft()
        load[largest] -= weight(key)
        yield key
    yield from recent
    yield from reversed(last_of.values())


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
