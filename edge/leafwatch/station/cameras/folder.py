"""The `folder` camera: each photo in a folder, once. It only ever reads the folder."""

import hashlib
import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from leafwatch.core.arrays import Image
from leafwatch.core.clock import Clock
from leafwatch.core.errors import PhotoError
from leafwatch.imaging.exif import EARLIEST, time_taken
from leafwatch.imaging.photos import MAX_PIXELS, WORKING_SIDE, name_order, photo_size, read_photo
from leafwatch.imaging.unfinished import may_be_unfinished
from leafwatch.protocol.observation import Observation
from leafwatch.station.cameras.feed import CameraHealth, Capture, CaptureTime, Feed
from leafwatch.station.cameras.listing import Contents, File, Listing, stamp_of
from leafwatch.station.cameras.notes import Notes
from leafwatch.station.device import memory_figure

QUIET_SECONDS = 1.0  # a file is read once it has not changed for this long
PATIENCE_SECONDS = 20.0  # one that is unreadable or ends in zeros may be a stalled upload, and gets this long
MAX_DEATHS = 5

_POLL_SECONDS = 1.0  # passing over recorded photos must not hold the loop up for longer
_LEAST_IDLE_SECONDS = 0.001
_SAVE_SECONDS = 600.0
_BYTES_PER_PIXEL = 12  # the decoder's own copy, Pillow's, and one without transparency
_SKEW_SECONDS = 300  # a camera's clock may be this far ahead of the station's
_MAX_KINDS_NOTED = 5  # each takes a place in the short history of faults


class RecordedFiles(NamedTuple):
    """What the journal holds. An identity is three digests of 16 digits: of a file's name, content and time."""

    has: Callable[[str], bool]  # given an identity
    with_content: Callable[[str], dict[str, Observation]]  # given that digest; by identity, oldest first


@dataclass(frozen=True)
class _Arrival:
    file: File
    stamp: str
    due: float
    failed: bool = False

    def identity(self, content: str) -> str:
        return _digest(self.file.name) + content + _digest(f"{self.file.written // 1}")


def read_within_memory(path: Path) -> Image:
    available = memory_figure("MemAvailable")
    return read_photo(path, WORKING_SIDE, min(MAX_PIXELS, available // _BYTES_PER_PIXEL) if available else MAX_PIXELS)


def date_file(exif: datetime | None, file: File, now: CaptureTime) -> CaptureTime:
    """By the first of its EXIF time, the time that it was written, and the present, that can be right."""
    written = datetime.fromtimestamp(file.written, UTC) if EARLIEST.timestamp() <= file.written < 1e10 else None
    for time, source in ((exif, "exif"), (written, "file")):
        if time is None or (now.clock_trusted and time > now.time + timedelta(seconds=_SKEW_SECONDS)):
            continue
        age = (now.time - time).total_seconds()
        if not now.clock_trusted and 0 <= age <= now.uptime and abs(file.arrived - time.timestamp()) < _SKEW_SECONDS:
            # Stamped by the station's own doubtful clock, so a hub can repair it from the uptime.
            return now._replace(time=time, uptime=now.uptime - age)
        return now._replace(time=time, time_source=source, clock_trusted=now.clock_trusted or source == "exif")
    return now


def _present(folder: Path) -> os.stat_result | None:
    """With the present as its change time, by the clock of the folder's own file system."""
    try:
        os.utime(folder)
        return folder.stat()
    except OSError:
        return None


def _rested(file: File, present: os.stat_result | None) -> float:
    """The seconds for which a file is known not to have changed. No copying tool can set its change time back.

    Another file system's clock may be behind, and one that keeps whole seconds cannot tell.
    """
    if present and present.st_dev == file.device and file.arrived % 1:
        return max(0.0, present.st_ctime - file.arrived)
    return 0.0


class FolderFeed(Feed):
    def __init__(
        self, folder: Path, state_dir: Path, clock: Clock, recorded: RecordedFiles, note: Callable[[str], None]
    ) -> None:
        """`note` is told of each kind of file that is passed over."""
        self._folder, self._clock, self._recorded, self._note = folder, clock, recorded, note
        self._state_dir, self._listing = state_dir, Listing(folder, state_dir, clock)
        # Identities by stamp, so that a restart need not read every photo again. The journal has the last word.
        self._identities = Notes(state_dir / "folder-identities.json", str)
        self._deaths = Notes(state_dir / "folder-attempts.json", int)
        self._in_hand: str | None = None
        self._seen: set[str] = set()
        self._arrivals: deque[_Arrival] = deque()
        self._stalled: deque[_Arrival] = deque()
        self._others_since: dict[tuple[str, str], float] = {}  # by kind and name
        self._kinds_noted: set[str] = set()
        self._next_save = 0.0
        self._health = CameraHealth("starting")

    def poll(self) -> Capture | None:
        self._note_survival()
        self._look()
        uptime = self._clock.uptime
        deadline = uptime() + _POLL_SECONDS
        for queue in (self._stalled, self._arrivals):
            while queue and queue[0].due <= uptime() <= deadline:
                if capture := self._take(queue.popleft()):
                    return capture
        if not self._arrivals and uptime() >= self._next_save and self._identities.save():
            self._next_save = uptime() + _SAVE_SECONDS
        return None

    @property
    def idle_seconds(self) -> float:
        if not self._arrivals:
            return super().idle_seconds
        return min(super().idle_seconds, max(_LEAST_IDLE_SECONDS, self._arrivals[0].due - self._clock.uptime()))

    @property
    def is_busy(self) -> bool:
        return bool(self._arrivals)

    def request(self) -> None:
        self._listing.hurry()

    def health(self) -> CameraHealth:
        return self._health

    def close(self) -> None:
        self._identities.save()

    def _look(self) -> None:
        # Only at the start, since it is a write. Later files are seen as they come.
        present = _present(self._state_dir) if self._health.state == "starting" else None
        try:
            contents = self._listing.read_if_due()
        except OSError as error:
            self._health = CameraHealth("fault", f"cannot read the folder {self._folder}: {error.strerror}")
            return
        if contents is None:
            return
        self._health = CameraHealth("ok", unreadable=contents.describe_unreadable())
        self._note_others(contents)
        due, photos = self._clock.uptime() + QUIET_SECONDS, contents.photos
        new = [(file, stamp) for stamp, file in photos.items() if stamp not in self._seen]
        new.sort(key=lambda one: (one[0].written, name_order(one[0].name)))  # an archive's files may share one time
        self._arrivals.extend(_Arrival(file, stamp, due - _rested(file, present)) for file, stamp in new)
        self._seen = set(photos)
        self._identities.keep_only(self._seen)

    def _note_others(self, contents: Contents) -> None:
        """Only files that stay: an upload often has another name until it is whole."""
        now = self._clock.uptime()
        self._others_since = {other: self._others_since.get(other, now) for other in contents.passed_over.items()}
        for (kind, name), since in self._others_since.items():
            is_news = kind not in self._kinds_noted and len(self._kinds_noted) < _MAX_KINDS_NOTED
            if is_news and now >= since + PATIENCE_SECONDS:
                self._kinds_noted.add(kind)
                self._note(f"{kind} are passed over, such as {name}")

    def _take(self, arrival: _Arrival) -> Capture | None:
        known = self._identities.get(arrival.stamp)
        if (known and self._recorded.has(known)) or self._has_changed(arrival):
            return None
        path, patience = self._folder / arrival.file.name, arrival.due + PATIENCE_SECONDS
        if not arrival.failed and self._clock.uptime() < patience and may_be_unfinished(path):
            self._stalled.append(replace(arrival, due=patience, failed=True))
            return None
        try:
            with path.open("rb") as file:
                content, cause = hashlib.file_digest(file, "sha256").hexdigest()[:16], None
        except OSError as error:
            content, cause = _digest(arrival.stamp), f"cannot be read: {error.strerror}"
        if self._has_changed(arrival):
            return None
        identity = arrival.identity(content)
        self._identities.put(arrival.stamp, identity)
        if self._recorded.has(identity):
            return None
        earlier = self._recorded.with_content(content)
        same = next((one for one, row in earlier.items() if self._is_same_file(arrival, identity, one, row)), None)
        if same:
            self._identities.put(arrival.stamp, same)
            return None
        capture = self._refuse(arrival, content, cause) if cause else self._read(arrival, content)
        if capture and capture.taken and (first := next(iter(earlier.values()), None)):
            capture = replace(capture, taken=self._date_copy(capture.taken, first))
        return capture

    def _is_same_file(self, arrival: _Arrival, identity: str, recorded: str, row: Observation) -> bool:
        """Whether a recorded file with this content is this one: under the same name, or moved."""
        if recorded[:16] == identity[:16]:
            return True
        if not identity[16:].startswith(recorded[16:]):  # moving keeps a file's time, which 0.1.0 did not record
            return False
        try:
            return (self._folder / row.source).stat().st_size != (self._folder / arrival.file.name).stat().st_size
        except OSError:
            return True

    def _date_copy(self, own: CaptureTime, first: Observation) -> CaptureTime:
        """Copying gives a file a new time, but the photo is no newer for it."""
        if own.time <= first.time or own.time_source == "exif":
            return own
        if first.time_source == "clock" and first.boot == self._clock.boot:
            return CaptureTime(first.time, "clock", first.clock_trusted, first.uptime)
        return own._replace(time=first.time, time_source="file", clock_trusted=first.clock_trusted)

    def _read(self, arrival: _Arrival, content: str) -> Capture | None:
        identity, path = arrival.identity(content), self._folder / arrival.file.name
        deaths = self._deaths.get(identity) or 0
        self._in_hand = identity
        if deaths >= MAX_DEATHS:
            cause = f"passed over: the station stopped {deaths} times while working on it"
            return self._capture(arrival, content, error=cause)
        # Counted beforehand and struck off at the next poll, since a process that is killed writes nothing.
        self._deaths.put(identity, deaths + 1)
        self._deaths.save()
        try:
            bgr = read_within_memory(path)
            size = photo_size(path, bgr)
        except PhotoError as error:
            self._note_survival()
            return self._refuse(arrival, content, str(error))
        exif = time_taken(path)
        if self._has_changed(arrival):
            self._note_survival()
            return None
        return replace(self._capture(arrival, content, bgr, exif), size=size)

    def _refuse(self, arrival: _Arrival, content: str, cause: str) -> Capture | None:
        if self._has_changed(arrival):
            return None
        if arrival.failed:
            return self._capture(arrival, content, error=cause)
        self._stalled.append(replace(arrival, due=self._clock.uptime() + PATIENCE_SECONDS, failed=True))
        return None

    def _capture(
        self,
        arrival: _Arrival,
        content: str,
        bgr: Image | None = None,
        exif: datetime | None = None,
        error: str | None = None,
    ) -> Capture:
        taken = date_file(exif, arrival.file, CaptureTime.now(self._clock))
        name = os.fsencode(arrival.file.name).decode(errors="replace")  # only UTF-8 can be stored and published
        return Capture(bgr, name, content, "file", error=error, identity=arrival.identity(content), taken=taken)

    def _has_changed(self, arrival: _Arrival) -> bool:
        """If so, and it is still a photo to take, the next listing brings the file back as a new arrival."""
        try:
            stamp = stamp_of(arrival.file.name, (self._folder / arrival.file.name).stat())
            if stamp == arrival.stamp and stamp in self._seen:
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


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
