"""Gathering a model's chunks, in any order and across restarts."""

import shutil
from pathlib import Path

from leafwatch.core.files import write_atomically
from leafwatch.protocol.release import ModelFile
from leafwatch.protocol.topics import chunk_topic

_WINDOW = 4  # chunks asked for at a time, so that a slow link still carries observations


class Download:
    def __init__(self, folder: Path, file: ModelFile) -> None:
        self._folder = folder / "download"
        self._file = file
        for path in self._folder.glob("*"):
            if path.name not in file.chunks:
                path.unlink()
        self._missing = {chunk_topic(file.sha256, n): n for n in range(len(file.chunks)) if not self._holds(n)}

    @property
    def missing(self) -> list[int]:
        return list(self._missing.values())

    @property
    def percent(self) -> int:
        return 100 - -(-100 * len(self._missing) // len(self._file.chunks))

    @property
    def wanted_topics(self) -> frozenset[str]:
        return frozenset(list(self._missing)[:_WINDOW])

    def take(self, topic: str, content: bytes) -> bool:
        """False for a chunk that is not the signed one. Raises `OSError`."""
        if (number := self._missing.get(topic)) is not None:
            if not self._file.has_chunk(number, content):
                return False
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path(number), content)
            del self._missing[topic]
        return True

    def assemble(self) -> bytes:
        """The model's bytes, checked against the signed hash."""
        packed = b"".join(self._path(number).read_bytes() for number in range(len(self._file.chunks)))
        self._file.verify(packed)
        return packed

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, number: int) -> Path:
        return self._folder / self._file.chunks[number]

    def _holds(self, number: int) -> bool:
        return self._path(number).exists() and self._file.has_chunk(number, self._path(number).read_bytes())
