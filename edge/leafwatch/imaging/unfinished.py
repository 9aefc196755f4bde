"""Some tools give a file its whole length first. Until the copy is done, or if it stops, the rest is zeros."""

import os
from pathlib import Path
from typing import IO

_LEAST_ZEROS = 1024
_MISSING_SHARE = 0.05  # of a file; the padding of its metadata is less
_MOST_BOXES = 100


def stops_short(file: IO[bytes]) -> bool:
    """Whether a WebP's or a HEIC's compressed picture ends in zeros. Their decoders would make up the rest."""
    file.seek(0)
    start = file.read(12)
    if start[8:] == b"WEBP":
        end = 8 + int.from_bytes(start[4:8], "little")
    elif start[4:8] == b"ftyp":
        end = _end_of_media(file)
    else:
        return False
    return _has_zeros_before(file, end, max(_LEAST_ZEROS, int(_MISSING_SHARE * end)))


def may_be_unfinished(path: Path) -> bool:
    """In a BMP or a TIFF zeros are also black, so only waiting can tell. A JPEG's own end marker tells at once."""
    try:
        with path.open("rb") as file:
            return file.read(2) != b"\xff\xd8" and _has_zeros_before(file, file.seek(0, os.SEEK_END), _LEAST_ZEROS)
    except OSError:
        return False  # reading the photo will name the cause


def _end_of_media(file: IO[bytes]) -> int:
    """Where the last `mdat` box ends, or 0."""
    length, place, end = file.seek(0, os.SEEK_END), 0, 0
    for _ in range(_MOST_BOXES):
        if place >= length:
            break
        file.seek(place)
        header = file.read(16)
        size = int.from_bytes(header[:4])
        place += int.from_bytes(header[8:]) if size == 1 else size or length - place
        if header[4:8] == b"mdat":
            end = min(place, length)
    return end


def _has_zeros_before(file: IO[bytes], end: int, count: int) -> bool:
    if not count <= end <= file.seek(0, os.SEEK_END):
        return False
    file.seek(end - count)
    return file.read(count).count(0) == count
