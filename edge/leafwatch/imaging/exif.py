"""When a photo was taken, as its EXIF tags say."""

from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import IO

from PIL import ExifTags

from leafwatch.imaging.photos import open_picture

# A camera that has lost its clock starts again in 1970, 1980 or 2000.
EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)

_TIMES_AND_OFFSETS = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
    (ExifTags.Base.DateTime, ExifTags.Base.OffsetTime),
)


def time_taken(photo: Path | IO[bytes], zone: tzinfo | None = None) -> datetime | None:
    """In UTC; None if the photo has no time after `EARLIEST`, or cannot be read.

    A time with no offset is taken to be in `zone`, or else in this computer's. A PNG may be decoded whole to reach its
    tags, so let `read_photo` check its size first.
    """
    try:
        with open_picture(photo) as picture:
            exif = picture.getexif()
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    except Exception:  # decoders meet damage with errors of every kind
        return None
    times = (_parse(tags.get(time), tags.get(offset), zone) for time, offset in _TIMES_AND_OFFSETS)
    return next((time for time in times if time and time >= EARLIEST), None)


def _parse(time: object, offset: object, zone: tzinfo | None) -> datetime | None:
    """EXIF has `2026:06:01 09:30:04` and `-03:00`, with blanks or zeros for what the camera does not know."""
    with suppress(ValueError):
        zone = datetime.strptime(str(offset).strip("\0 "), "%z").tzinfo
    with suppress(ValueError, OverflowError):
        return datetime.strptime(str(time).strip("\0 "), "%Y:%m:%d %H:%M:%S").replace(tzinfo=zone).astimezone(UTC)
    return None
