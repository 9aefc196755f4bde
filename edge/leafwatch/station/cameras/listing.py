"""Listing a folder often enough to be prompt, and seldom enough to cost nothing.

It polls, because change notifications do not cross network shares.
"""

import hashlib
import heapq
import os
import time
from collections.abc import Callable
from pathlib import Path

from leafwatch.imaging.photos import is_clutter, is_photo_name

_IDLE_SHARE = 0.004  # of a core, for listings that only a file overwritten in place needs
_BUSY_SHARE = 0.2
_MIN_IDLE_SECONDS = 2.0
_WATCHED_FOLDERS = 16

Photos = dict[str, tuple[int, str]]  # by stamp: when it was written, and its path within the folder


def stamp_of(name: str, status: os.stat_result) -> str:
    """Changes whenever the file does, even if its size and date are kept."""
    facts = os.fsencode(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {name}")
    return hashlib.blake2b(facts, digest_size=10).hexdigest()


class Listing:
    def __init__(self, folder: Path, state_dir: Path, monotonic: Callable[[], float]) -> None:
        self._folder = folder
        # If the state is kept inside the folder, the station must not diagnose its own evidence photos.
        self._own = state_dir.resolve() / "evidence"
        self._monotonic = monotonic
        self._watched: dict[Path, int] = {}
        self._earliest = self._latest = float("-inf")

    def hurry(self) -> None:
        self._latest = float("-inf")

    def read_if_due(self) -> Photos | None:
        now = self._monotonic()
        if now < self._earliest or (now < self._latest and not self._has_news()):
            return None
        self._watched = {}
        self._latest = now + _MIN_IDLE_SECONDS
        began = time.thread_time()
        photos = self._read()
        cost = time.thread_time() - began
        self._earliest = now + cost / _BUSY_SHARE
        self._latest += cost / _IDLE_SHARE
        return photos

    def _has_news(self) -> bool:
        try:
            return any(folder.stat().st_mtime_ns != changed for folder, changed in self._watched.items())
        except OSError:
            return True

    def _read(self) -> Photos:
        root = self._folder.resolve()
        photos: Photos = {}
        changed: dict[Path, int] = {}
        pending = [(root, "")]
        while pending:
            folder, prefix = pending.pop()
            try:
                changed[folder] = folder.stat().st_mtime_ns
                below = _scan(folder, prefix, photos)
            except OSError:
                if folder == root:
                    raise
                continue  # such as lost+found
            pending += [(folder / name, f"{prefix}{name}/") for name in below if folder / name != self._own]
        newest = heapq.nlargest(_WATCHED_FOLDERS, changed, key=changed.__getitem__)
        self._watched = {folder: changed[folder] for folder in (root, *newest)}
        return photos


def _scan(folder: Path, prefix: str, photos: Photos) -> list[str]:
    """Add the folder's photos, and give the names of its sub-folders."""
    below = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if not is_clutter(entry.name):
                    below.append(entry.name)
            elif is_photo_name(entry.name):
                try:
                    if entry.is_file():
                        status = entry.stat()
                        photos[stamp_of(prefix + entry.name, status)] = (status.st_mtime_ns, prefix + entry.name)
                except OSError:
                    continue  # gone since it was listed
    return below
