"""The `folder` camera: each photo in a folder, once. It only ever reads the folder."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from leafwatch.core.errors import PhotoError
from leafwatch.station.cameras.feed import CameraHealth, Capture, Feed
from leafwatch.station.cameras.listing import Listing, stamp_of
from leafwatch.station.cameras.memory import read_within_memory
from leafwatch.station.cameras.notes import Notes

QUIET_SECONDS = 1.0  # a file is read once it has not changed for this long
PATIENCE_SECONDS = 20.0  # an unreadable one may be a stalled upload, and gets this long
MAX_DEATHS = 5

_POLL_SECONDS = 1.0  # passing over recorded photos must not hold the loop up for longer
_SAVE_SECONDS = 600.0


@dataclass
class _Arrival:
    name: str
    stamp: str
    due: float
    failed: bool = False


class FolderFeed(Feed):
    def __init__(
        self,
        folder: Path,
        state_dir: Path,
        is_recorded: Callable[[str], bool],
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._folder = folder
        self._is_recorded = is_recorded
        self._monotonic = monotonic
        self._listing = Listing(folder, state_dir, monotonic)
        # Identities by stamp, so that a restart need not read every photo again. The journal has the last word.
        self._identities = Notes(state_dir / "folder-identities.json", str)
        self._deaths = Notes(state_dir / "folder-attempts.json", int)
        self._in_hand: str | None = None
        self._seen: set[str] = set()
        self._arrivals: deque[_Arrival] = deque()
        self._stalled: deque[_Arrival] = deque()
        self._next_save = 0.0
        self._health = CameraHealth("starting")

    def poll(self) -> Capture | None:
        self._note_survival()
        self._look()
        deadline = self._monotonic() + _POLL_SECONDS
        for queue in (self._stalled, self._arrivals):
            while queue and queue[0].due <= self._monotonic() <= deadline:
                if capture := self._take(queue.popleft()):
                    return capture
        if not self._arrivals and self._monotonic() >= self._next_save and self._identities.save():
            self._next_save = self._monotonic() + _SAVE_SECONDS
        return None

    def request(self) -> None:
        self._listing.hurry()

    def health(self) -> CameraHealth:
        return self._health

    def close(self) -> None:
        self._identities.save()

    def _look(self) -> None:
        try:
            photos = self._listing.read_if_due()
        except OSError as error:
            self._health = CameraHealth("fault", f"cannot read the folder {self._folder}: {error.strerror}")
            return
        if photos is None:
            return
        self._health = CameraHealth("ok")
        due = self._monotonic() + QUIET_SECONDS
        new = sorted((written, name, stamp) for stamp, (written, name) in photos.items() if stamp not in self._seen)
        self._arrivals.extend(_Arrival(name, stamp, due) for _, name, stamp in new)
        self._seen = set(photos)
        self._identities.keep_only(self._seen)

    def _take(self, arrival: _Arrival) -> Capture | None:
        known = self._identities.get(arrival.stamp)
        if (known and self._is_recorded(known)) or self._has_changed(arrival):
            return None
        path = self._folder / arrival.name
        try:
            with path.open("rb") as file:
                scene = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except OSError as error:
            return self._refuse(arrival, _digest(arrival.stamp), f"cannot be read: {error.strerror}")
        if self._has_changed(arrival):
            return None
        identity = _identity(arrival, scene)
        self._identities.put(arrival.stamp, identity)
        return None if self._is_recorded(identity) else self._read(arrival, scene)

    def _read(self, arrival: _Arrival, scene: str) -> Capture | None:
        identity = _identity(arrival, scene)
        deaths = self._deaths.get(identity) or 0
        self._in_hand = identity
        if deaths >= MAX_DEATHS:
            return _error(arrival, scene, f"passed over: the station stopped {deaths} times while working on it")
        # Counted beforehand and struck off at the next poll, since a process that is killed writes nothing.
        self._deaths.put(identity, deaths + 1)
        self._deaths.save()
        try:
            bgr = read_within_memory(self._folder / arrival.name)
        except PhotoError as error:
            self._note_survival()
            return self._refuse(arrival, scene, str(error))
        if self._has_changed(arrival):
            self._note_survival()
            return None
        return Capture(bgr, _printable(arrival.name), scene, "file", identity=identity)

    def _refuse(self, arrival: _Arrival, scene: str, cause: str) -> Capture | None:
        if self._has_changed(arrival) or self._is_recorded(_identity(arrival, scene)):
            return None
        if arrival.failed:
            return _error(arrival, scene, cause)
        self._stalled.append(_Arrival(arrival.name, arrival.stamp, self._monotonic() + PATIENCE_SECONDS, failed=True))
        return None

    def _has_changed(self, arrival: _Arrival) -> bool:
        """If so, the next listing brings the file back as a new arrival."""
        try:
            if stamp_of(arrival.name, (self._folder / arrival.name).stat()) == arrival.stamp:
                return False
        except OSError:
            pass
        self._seen.discard(arrival.stamp)
        self._listing.hurry()
        return True

    def _note_survival(self) -> None:
        if self._in_hand:
            self._deaths.drop(self._in_hand)
            self._deaths.save()
            self._in_hand = None


def _error(arrival: _Arrival, scene: str, cause: str) -> Capture:
    return Capture(None, _printable(arrival.name), scene, "file", error=cause, identity=_identity(arrival, scene))


def _identity(arrival: _Arrival, scene: str) -> str:
    return _digest(arrival.name) + scene


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _printable(name: str) -> str:
    """A name that is not UTF-8 could be neither stored nor published."""
    return os.fsencode(name).decode(errors="replace")
