"""Labelled sets: a folder with one sub-folder a class, a CSV file, or either in a zip file."""

import atexit
import logging
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

from leafwatch.core.errors import DataError
from leafwatch.imaging.photos import find_photos, is_clutter, is_photo_name
from leafwatch.training.examples import Example, MaskedPhoto, class_key
from leafwatch.training.labels import Entry, interpret
from leafwatch.training.sheets import Row, read_sheet, tidy

_SPLIT_NAMES = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})
_OWN_TABLE = "labels.csv"  # as the hub exports it, beside the photos
_MAX_ZIP_BYTES = 20 * 2**30
_log = logging.getLogger(__name__)


def read_labelled(
    data: Path, label_column: str = "label", healthy: Sequence[str] = (), known: Collection[str] = ()
) -> list[Example]:
    """Each photo once, its label read by `interpret`. The photos are not opened. Raises `DataError`."""
    data = Path(data)
    if data.suffix.lower() == ".zip" and data.is_file():
        data = _unpacked(data)
    if (data / _OWN_TABLE).is_file() and not any(
        entry.is_dir() and not is_clutter(entry.name) for entry in data.iterdir()
    ):
        data /= _OWN_TABLE
    if not data.is_dir():
        return interpret(_read_table(data, label_column), healthy, known)
    if label_column != "label":
        raise DataError(f"{data} is a folder, so it has no column {label_column}; give a CSV file")
    return interpret(_read_folder(data), healthy, known)


def read_masks(table: Path) -> list[MaskedPhoto]:
    table = Path(table)
    rows = read_sheet(table, ("path", "mask"))
    return list(map(MaskedPhoto, _locate(table, rows, "path"), _locate(table, rows, "mask")))


def _unpacked(archive_path: Path) -> Path:
    """A folder that lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(prefix="leafwatch-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        with zipfile.ZipFile(archive_path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_ZIP_BYTES:
                raise DataError(f"{archive_path}: unpacks to over {_MAX_ZIP_BYTES // 2**30} GB; unpack it yourself")
            if any(not (member.filename.isascii() or member.flag_bits & 0x800) for member in archive.infolist()):
                raise DataError(f"{archive_path}: it does not say how its names are encoded; unpack it yourself")
            archive.extractall(folder)
    except (zipfile.BadZipFile, RuntimeError, zlib.error, EOFError) as error:
        raise DataError(f"{archive_path}: cannot be unpacked ({error})") from error
    entries = [entry for entry in folder.iterdir() if not is_clutter(entry.name)]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _read_folder(folder: Path) -> list[Entry]:
    entries = sorted(entry for entry in folder.iterdir() if not is_clutter(entry.name))
    classes = {entry: find_photos(entry) for entry in entries if entry.is_dir()}
    filled = [entry for entry, photos in classes.items() if photos]
    if not filled:
        raise DataError(f"{folder}: no sub-folder has photos. Put each class's photos in a sub-folder named after it")
    if all(entry.name.lower() in _SPLIT_NAMES for entry in filled):
        choices = " or ".join(map(str, filled))
        raise DataError(f"{folder}: its sub-folders are parts of a data set, not classes. Give {choices}")
    for entry in classes:
        if entry not in filled:
            _log.warning("Left out %r: it has no JPEG, PNG, WebP, TIFF, HEIC or BMP photos.", str(entry))
    if loose := sum(is_photo_name(entry) for entry in entries if entry not in classes):
        _log.warning("Left out %d photo(s) that lie in %r and not in a class's sub-folder.", loose, str(folder))
    return [Entry(photo, _folder_label(entry), None) for entry in filled for photo in classes[entry]]


def _folder_label(folder: Path) -> str:
    try:
        folder.name.encode()
    except UnicodeEncodeError as error:
        raise DataError(f"{str(folder)!r}: the folder's name is not UTF-8 text; rename it") from error
    return tidy(folder.name)


def _read_table(table: Path, label_column: str) -> list[Entry]:
    if is_photo_name(table):
        raise DataError(f"{table} is one photo; give a folder with one sub-folder a class, or a CSV file")
    rows = read_sheet(table, ("path", label_column), ("group", "present"))
    examples: dict[str, Entry] = {}
    for row, path in zip(rows, _locate(table, rows, "path"), strict=True):
        group = class_key(row.cells.get("group", "")) or None
        example = Entry(path, tidy(row.cells[label_column]), group, row.cells.get("present", ""))
        first = examples.setdefault(os.path.normpath(path), example)
        if class_key(first.label) != class_key(example.label):
            raise DataError(f"{row.place}: {path.name} is {example.label} here and {first.label} above; keep one")
    return list(examples.values())


def _locate(table: Path, rows: list[Row], column: str) -> list[Path]:
    paths = [table.parent / row.cells[column].replace("\\", "/") for row in rows]
    if not any(map(os.path.isfile, paths)):
        raise DataError(
            f"{table}: none of the files under {column} exists; the first would be {paths[0]}. "
            "Paths are absolute, or relative to the CSV file"
        )
    return paths
