"""Photo files as people have them, read into upright sRGB pixels."""

import io
import os
import re
import warnings
from collections.abc import Mapping
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from PIL import ExifTags, ImageCms, ImageFile, ImageSequence, TiffImagePlugin, UnidentifiedImageError
from PIL import Image as Pillow

from leafwatch.core.arrays import Image
from leafwatch.core.errors import PhotoError
from leafwatch.imaging.jpeg import is_whole
from leafwatch.imaging.unfinished import stops_short

MAX_PIXELS = 250_000_000
# The `max_side` for training and diagnosis. A phone's 12 and 48 megapixel JPEGs decode to just over it.
WORKING_SIDE = 1920
OVERLAY_ENDING, MASK_ENDING = ".overlay.jpg", ".mask.png"  # of what `diagnose` saves, perhaps among the photos

_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp"}
_SUFFIXES |= {".heic", ".heif", ".hif"}
# Not read, but photos too, so they get an error rather than silence.
_RAW_SUFFIXES = {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".gpr", ".iiq", ".mrw", ".nef", ".nrw", ".orf"}
_RAW_SUFFIXES |= {".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
_SUFFIXES |= _RAW_SUFFIXES | {".avif", ".gif", ".jxl", ".jp2", ".pgm", ".ppm", ".psd"}
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")
_SIGNATURES = (b"\xff\xd8", b"\x89PNG", b"WEBP", b"II*\0", b"MM\0*", b"ftyphei", b"ftypmif1")
_RAW_SIGNATURES = (b"CR\2\0", b"ftypcrx", b"FUJIFILM", b"IIRO", b"IIU\0")
_RAW = "a camera's raw file, which is not read; save it as a JPEG"
_DAMAGED = "truncated or damaged; copy it again"
_PREVIEW_OR_MASK = 0b101  # in a TIFF page's NewSubfileType
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})
_UPRIGHT = {
    2: Pillow.Transpose.FLIP_LEFT_RIGHT,
    3: Pillow.Transpose.ROTATE_180,
    4: Pillow.Transpose.FLIP_TOP_BOTTOM,
    5: Pillow.Transpose.TRANSPOSE,
    6: Pillow.Transpose.ROTATE_270,
    7: Pillow.Transpose.TRANSVERSE,
    8: Pillow.Transpose.ROTATE_90,
}

Pillow.MAX_IMAGE_PIXELS = None  # the limits are checked here, with a clearer message
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # about odd metadata, naming no file


def read_photo(
    path: str | Path, max_side: int | None = None, max_pixels: int = MAX_PIXELS, paper: str = "white"
) -> Image:
    """The photo, shrunk if a side is over `max_side`. Transparent parts show `paper`. Raises `PhotoError`.

    `max_pixels` limits the pixels held in memory, and is checked from the header. An ordinary JPEG is shrunk while it
    is decoded, so a far larger one fits.
    """
    try:
        with Path(path).open("rb") as file:
            if is_raw_name(path):
                raise PhotoError(_RAW)
            return _read(file, max_side, max_pixels, paper)
    except OSError as error:
        raise PhotoError((error.strerror or str(error)).lower()) from error


def decode_photo(content: bytes, max_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Image:
    """As `read_photo`, from a file's bytes."""
    return _read(io.BytesIO(content), max_side, max_pixels)


def photo_size(photo: str | Path, bgr: Image) -> tuple[int, int]:
    """The upright width and height of the file that `bgr` was read from, at `WORKING_SIDE`. Raises `PhotoError`."""
    height, width = bgr.shape[:2]
    if max(height, width) < WORKING_SIDE:
        return width, height
    try:
        with open_picture(Path(photo)) as picture:
            shorter, longer = sorted(picture.size)
    except OSError as error:
        raise PhotoError("the file changed while it was read") from error
    return (longer, shorter) if width >= height else (shorter, longer)


def open_picture(photo: Path | IO[bytes]) -> ImageFile.ImageFile:
    """Only with the decoders of the formats that are read: some of Pillow's others run programs."""
    try:
        return Pillow.open(photo, formats=_FORMATS)
    except UnidentifiedImageError:
        import pillow_heif  # not at the top, since a station with a camera never needs its codecs in memory

        pillow_heif.register_heif_opener()
        return Pillow.open(photo, formats=["HEIF"])


def encode_jpeg(bgr: Image, quality: int = 95) -> bytes:
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_for_training(bgr: Image) -> bytes:
    """With colour at full resolution. Halving it a second time would teach a model that lesions have blurred edges."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(".jpg", bgr, options)[1].tobytes()


def is_clutter(name: str) -> bool:
    """Whether a file or folder is hidden, or left there by an operating system."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def is_photo_name(name: str | Path) -> bool:
    path = Path(name)
    return (
        path.suffix.lower() in _SUFFIXES
        and not is_clutter(path.name)
        and not path.name.endswith((OVERLAY_ENDING, MASK_ENDING))
    )


def is_raw_name(name: str | Path) -> bool:
    return Path(name).suffix.lower() in _RAW_SUFFIXES


def name_order(path: str | Path) -> list[str]:
    """A key that sorts as people count.

    >>> sorted(["day10/1.jpg", "day2/10.jpg", "day2/9.jpg"], key=name_order)
    ['day2/9.jpg', 'day2/10.jpg', 'day10/1.jpg']
    """
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in Path(path).parts]


def find_photos(folder: Path) -> list[Path]:
    """The photos in a folder and below it, sorted. Links are followed, into each folder once."""
    photos: list[Path] = []
    pending, visited = [Path(folder)], set()
    while pending:
        current = pending.pop()
        if (real := current.resolve()) in visited:
            continue
        visited.add(real)
        with os.scandir(current) as entries:
            for entry in entries:
                if is_clutter(entry.name):
                    continue
                if entry.is_dir():
                    pending.append(current / entry.name)
                elif is_photo_name(entry.name) and (entry.is_file() or entry.is_symlink()):
                    photos.append(current / entry.name)
    return sorted(photos)


def _read(file: IO[bytes], max_side: int | None, max_pixels: int, paper: str = "white") -> Image:
    start = file.read(16)
    if not start:
        raise PhotoError("the file is empty")
    try:
        if any(signature in start for signature in _RAW_SIGNATURES):
            raise PhotoError(_RAW)
        if start.startswith((b"II*\0", b"MM\0*")):
            _check_tiff(file)
        if (start.startswith(b"\xff\xd8") and not is_whole(file)) or stops_short(file):
            raise PhotoError(_DAMAGED)
        with open_picture(file) as picture:
            return _decode(picture, max_side, max_pixels, paper)
    except PhotoError:
        raise
    except MemoryError as error:
        raise PhotoError("too large for this device's memory") from error
    except Exception as error:  # decoders meet damage with errors of every kind
        if isinstance(error, UnidentifiedImageError) and not any(signature in start for signature in _SIGNATURES):
            raise PhotoError("not a JPEG, PNG, WebP, TIFF, HEIC or BMP image") from error
        raise PhotoError(_DAMAGED) from error


def _check_tiff(file: IO[bytes]) -> None:
    """Pillow would give a raw file's preview, or the first of several pages, as if it were the photo."""
    file.seek(0)
    tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(8))
    file.seek(tags.next)
    tags.load(file)
    if ExifTags.Base.DNGVersion in tags or (_is_preview(tags) and ExifTags.Base.SubIFDs in tags):
        raise PhotoError(_RAW)
    if len(bits := tags.get(ExifTags.Base.BitsPerSample, ())) > 1 and bits[0] > 16:
        raise PhotoError(f"a colour TIFF with {bits[0]} bits a channel, which is not read; save it with 8 or 16")
    with open_picture(file) as picture:
        pages = sum(not _is_preview(page.getexif()) for page in ImageSequence.Iterator(picture))
    if pages > 1:
        raise PhotoError(f"a TIFF of {pages} pages; save each page as a file of its own")


def _is_preview(tags: Mapping[int, Any]) -> bool:
    return bool(tags.get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_OR_MASK)


def _decode(picture: Pillow.Image, max_side: int | None, max_pixels: int, paper: str) -> Image:
    _prepare_within_limits(picture, max_side, max_pixels)
    picture.load()
    turn = _UPRIGHT.get(_orientation(picture))  # after loading, since some decoders turn the pixels themselves
    profile = picture.info.get("icc_profile")
    picture = _opaque_bytes(picture, paper)
    if max_side and max(picture.size) > max_side:
        picture = _shrunk(picture, max_side)
    if turn is not None:
        picture = picture.transpose(turn)
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, picture.mode)):
        picture = transform.apply(picture)
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB")), cv2.COLOR_RGB2BGR)


def _prepare_within_limits(picture: Pillow.Image, max_side: int | None, max_pixels: int) -> None:
    width, height = picture.size
    size = f"{width}×{height} is {width * height / 1e6:.3g} megapixels"
    if width * height > MAX_PIXELS:
        raise PhotoError(f"too large: {size}, and the limit is {MAX_PIXELS // 10**6}")
    if max_side and max(width, height) > max_side:
        picture.draft(None, _fitted(picture.size, max_side))
    # A progressive JPEG is held whole, at whatever size it comes out.
    held = width * height if picture.info.get("progressive") else picture.width * picture.height
    if held > max_pixels:
        raise PhotoError(f"too large: {size}, and this device's memory allows {max_pixels / 1e6:.3g}")


def _orientation(picture: Pillow.Image) -> int:
    try:
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata does not spoil the pixels
        return 1


def _opaque_bytes(picture: Pillow.Image, paper: str) -> Pillow.Image:
    """The picture as 8-bit grey, RGB or CMYK."""
    if picture.mode.startswith(("I", "F")):
        levels = np.asarray(picture)
        white = next((white for white in (1, 255) if picture.mode in ("I", "F") and levels.max() <= white), 65535)
        return Pillow.fromarray(cv2.convertScaleAbs(levels.astype(np.float32), alpha=255 / white))
    if picture.has_transparency_data:
        layer = picture if picture.mode == "RGBA" else picture.convert("RGBA")
        sheet = Pillow.new("RGB", picture.size, paper)
        sheet.paste(layer, mask=layer)
        return sheet
    return picture if picture.mode in ("L", "RGB", "CMYK") else picture.convert("RGB")


def _fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _shrunk(picture: Pillow.Image, side: int) -> Pillow.Image:
    """`resize` with a `reducing_gap` of 1, pass by pass. Each closes its input, so only two copies are held."""
    width, height = _fitted(picture.size, side)
    factors = picture.width // width, picture.height // height
    right, bottom = picture.width / factors[0], picture.height / factors[1]
    if max(factors) > 1:
        with closing(picture):
            picture = picture.reduce(factors)
    with closing(picture):
        picture = picture.resize((width, picture.height), Pillow.Resampling.HAMMING, (0, 0, right, picture.height))
    with closing(picture):
        return picture.resize((width, height), Pillow.Resampling.HAMMING, (0, 0, width, bottom))


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """An iPhone's Display P3 numbers, taken for sRGB, would make every leaf paler than a station sees it."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "L" or "srgb" in ImageCms.getProfileDescription(source).lower():
            return None
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):  # viewers, too, ignore a profile that they cannot use
        return None
