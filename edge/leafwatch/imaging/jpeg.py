"""Damage to a JPEG file that the decoder would take minutes to notice, or would not notice at all."""

import os
import re
from typing import IO

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that have a length
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_MOST_SEGMENTS, _MOST_PADDING = 2000, 2**16
_BLANK_TAIL, _CHUNK = 1024, 2**20


def is_whole(file: IO[bytes]) -> bool:
    """False if the header leads to no pixels, or if they end in the zeros that an interrupted copy leaves."""
    if (scan := _find_scan(file)) is None:
        return False
    file.seek(max(scan, file.seek(0, os.SEEK_END) - _BLANK_TAIL))
    if any(file.read()):
        return True
    file.seek(scan)
    chunk = b""
    while more := file.read(_CHUNK):
        if _END_OF_IMAGE in (chunk := chunk[-1:] + more):
            return True
    return False


def _find_scan(file: IO[bytes]) -> int | None:
    place, padding = 2, _MOST_PADDING
    for _ in range(_MOST_SEGMENTS):
        file.seek(place)
        window = file.read(padding + 4)
        if not (marker := _MARKER.search(window)) or (padding := padding - marker.start()) < 0:
            return None
        if marker[0] == _START_OF_SCAN:
            return place + marker.start()
        place += marker.end() + int.from_bytes(window[marker.end() : marker.end() + 2])
    return None
