"""Writes that survive a power cut."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from leafwatch.core.errors import LeafwatchError


@contextmanager
def replacing(path: Path, mode: int = 0o644) -> Iterator[IO[bytes]]:
    """Leave `path` with either its old content or all of the new, whenever the power fails."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with _creating(draft, mode) as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    with replacing(path, mode) as file:
        file.write(content)


def write_new(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Raises `FileExistsError` rather than overwrite."""
    with _creating(path, mode) as file:
        file.write(content)
    sync_folder(path.parent)


def remove_drafts(folder: Path) -> None:
    """Delete what `write_atomically` left behind when its process was killed."""
    for draft in folder.glob(".*.part"):
        draft.unlink(missing_ok=True)


def lock_folder(folder: Path, holder: str) -> IO[bytes]:
    """Keep other processes out of a state folder until the returned file is closed."""
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / f"{holder}.lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise LeafwatchError(f"a {holder} is already running in {folder}; stop it first") from None
    return file


def sync_folder(folder: Path) -> None:
    """Make the folder's renames and deletions durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _creating(path: Path, mode: int) -> Iterator[IO[bytes]]:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
