"""Listing a folder often enough to be prompt, and seldom enough to cost nothing.

It polls, because change notifications do not cross network shares.
"""

import hashlib
import heapq
import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from leafwatch.core.clock import Clock
from leafwatch.imaging.photos import OVERLAY_ENDING, is_clutter, is_photo_name, is_raw_name
from leafwatch.station.triggers.scenes import SCENE_PREFIX

_IDLE_SHARE = 0.004  # of a core, for listings that only a file overwritten in place needs
_BUSY_SHARE = 0.2
_MIN_IDLE_SECONDS = 2.0
_WATCHED_FOLDERS = 16  # the last to have changed, which are looked at every time
_OTHER_FOLDERS = 64  # of the rest, each time, in turn


class File(NamedTuple):
    written: float  # its modification time, which moving keeps
    name: str
    arrived: float  # its change time, which the computer that holds it sets
    device: int  # its file system


@dataclass
class Contents:
    """What is in a folder and below it, but for hidden files. Names are paths within the folder."""

    photos: dict[str, File] = field(default_factory=dict)  # by stamp
    unreadable: dict[str, str] = field(default_factory=dict)  # folders and links, each with the cause
    passed_over: dict[str, str] = field(default_factory=dict)  # each kind of other file, in words, with one's name
    folders: dict[Path, int] = field(default_factory=dict)  # each with when it was last changed

    def describe_unreadable(self) -> str | None:
        causes = [f"{name} ({cause})" for name, cause in sorted(self.unreadable.items())]
        return f"cannot read {', '.join(causes)} in the camera's folder" if causes else None


def stamp_of(name: str, status: os.stat_result) -> str:
    """Changes whenever the file does, even if its size and date are kept."""
    facts = os.fsencode(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {name}")
    return hashlib.blake2b(facts, digest_size=10).hexdigest()


def list_folder(folder: Path, state_dir: Path) -> Contents:
    """Links are followed, into each folder once. Raises `OSError` only if `folder` itself cannot be read."""
    root, state_dir, contents = folder.resolve(), state_dir.resolve(), Contents()
    # The station must not diagnose its own pictures, nor climb out of the folder by a link that loops.
    barred, evidence = {state_dir, *root.parents} - {root}, state_dir / "evidence"
    pending = deque([(root, "")])
    while pending:
        current, prefix = pending.pop()
        if current in barred or current in contents.folders or current.is_relative_to(evidence):
            continue
        try:
            contents.folders[current] = current.stat().st_mtime_ns
            below = _scan(current, prefix, contents, (SCENE_PREFIX,) if current == state_dir else ())
        except OSError as error:
            if current == root:
                raise
            if not isinstance(error, FileNotFoundError):  # gone since it was listed
                contents.unreadable[prefix] = str(error.strerror).lower()
            continue
        for entry in below:
            if entry.is_symlink():  # last, so that a photo goes by its own name where it has one
                pending.appendleft((Path(entry).resolve(), f"{prefix}{entry.name}/"))
            else:
                pending.append((Path(entry), f"{prefix}{entry.name}/"))
    return contents


class Listing:
    def __init__(self, folder: Path, state_dir: Path, clock: Clock) -> None:
        self._folder, self._state_dir, self._clock = folder, state_dir, clock
        self._watched: dict[Path, int] = {}
        self._others: Iterator[tuple[Path, int]] = iter(())
        self._turn = 0
        self._earliest = self._latest = float("-inf")

    def hurry(self) -> None:
        self._latest = float("-inf")

    def read_if_due(self) -> Contents | None:
        now = self._clock.uptime()
        if now < self._earliest or (now < self._latest and not self._has_news()):
            return None
        self._watched = {}
        self._latest = now + _MIN_IDLE_SECONDS
        began = time.thread_time()
        contents = list_folder(self._folder, self._state_dir)
        cost = time.thread_time() - began
        self._earliest = now + cost / _BUSY_SHARE
        self._latest += cost / _IDLE_SHARE
        changed = contents.folders
        newest = heapq.nlargest(_WATCHED_FOLDERS, changed, key=changed.__getitem__)
        self._watched = {folder: changed[folder] for folder in (next(iter(changed)), *newest)}
        others = [one for one in changed.items() if one[0] not in self._watched]
        self._others, self._turn = cycle(others), min(len(others), _OTHER_FOLDERS)
        return contents

    def _has_news(self) -> bool:
        looked_at = [*self._watched.items(), *islice(self._others, self._turn)]
        try:
            return any(folder.stat().st_mtime_ns != changed for folder, changed in looked_at)
        except OSError:
            return True


def _scan(folder: Path, prefix: str, contents: Contents, own: tuple[str, ...]) -> list[os.DirEntry[str]]:
    """Add the folder's files, but for those whose names begin with one of `own`, and give its sub-folders."""
    with os.scandir(folder) as listed:
        entries = [entry for entry in listed if not is_clutter(entry.name) and not entry.name.startswith(own)]
    entries.sort(key=lambda entry: entry.name)
    photos = {entry.name for entry in entries if is_photo_name(entry.name)}
    raw = set(filter(is_raw_name, photos))
    developed = {name.rpartition(".")[0] for name in photos - raw}
    below = []
    for entry in entries:
        name, (stem, dot, suffix) = prefix + entry.name, entry.name.rpartition(".")
        try:
            status = entry.stat()
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                contents.unreadable[name] = str(error.strerror).lower()
            elif entry.is_symlink():
                contents.unreadable[name] = "a link that leads nowhere"
            continue
        if entry.is_dir():
            below.append(entry)
        elif entry.name in raw and stem in developed:
            contents.passed_over.setdefault("raw files beside a photo of the same name", name)
        elif entry.name in photos and entry.is_file():
            contents.photos[stamp_of(name, status)] = File(status.st_mtime, name, status.st_ctime, status.st_dev)
        elif entry.name in photos:
            contents.unreadable[name] = "not an ordinary file"
        else:
            ending = OVERLAY_ENDING if name.endswith(OVERLAY_ENDING) else f".{suffix.lower()}"
            contents.passed_over.setdefault(f"files that end in {ending}" if dot else "files with no ending", name)
    return below
