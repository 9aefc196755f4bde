"""From what a sheet calls a photo to its file."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from leafwatch.core.errors import DataError
from leafwatch.imaging.photos import is_clutter, is_photo_name

PATH_HEADINGS = (
    *("path", "file path", "image path", "file name", "file"),
    *("image", "image name", "image id", "img", "photo", "picture", "name", "id"),
)

_MOST_SEARCHED = 300_000  # files, since a sheet may lie at the top of a home folder
_UPLOAD_PREFIX = re.compile(r"\A/data/upload/\d+/[0-9a-f]{8}-")  # Label Studio's


def locate(sheet: Path, names: Sequence[str]) -> list[Path] | None:
    """Each name's file, or where it would be. None if no name is a file's.

    Paths are absolute or relative to the sheet. Where none is, the files are looked for below the sheet's folder: a
    name may lack its ending or its first folders, or have those of another computer before it.
    """
    names = [name.replace("\\", "/") for name in names]
    paths = [sheet.parent / name for name in names]
    there = [os.path.isfile(path) for path in paths]  # noqa: PTH113, which would raise for too long a name
    if all(there):
        return paths
    files = _index(sheet.parent)
    matches = [{} if found else _matches(name, files) for name, found in zip(names, there, strict=True)]
    if any(there):  # then the others differ at most in their case or their ending
        matches = [{anchor: files for anchor, files in one.items() if anchor == ((), ())} for one in matches]
    elif not any(matches):
        return None
    anchors = Counter(anchor for one in matches for anchor in one)
    matched = sum(map(bool, matches))
    for number, one in enumerate(matches):  # a name that fits several files takes the folder that fits every name
        best = max((anchors[anchor] for anchor in one), default=0)
        found = [file for anchor in one if anchors[anchor] == best for file in one[anchor]]
        if len(found) > 1 or (len(one) > 1 and best < matched):
            first, second, *_ = sorted(found if len(found) > 1 else (file for some in one.values() for file in some))
            raise DataError(f"{sheet}: {names[number]} could be {first} or {second}; give its path from this folder")
        if found:
            paths[number] = sheet.parent / found[0]
    return paths


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _index(folder: Path) -> dict[str, list[Path]]:
    """The pictures below a folder, by name with and without the ending."""
    files, count = defaultdict(list), 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        for name in names:
            if is_photo_name(name) or name.endswith(".png"):
                file = Path(parent, name).relative_to(folder)
                files[_folded(name)].append(file)
                files[_folded(file.stem)].append(file)
        if (count := count + len(names) + 1) > _MOST_SEARCHED:
            break
    return files


def _matches(name: str, files: dict[str, list[Path]]) -> dict[tuple[tuple[str, ...], ...], list[Path]]:
    """The files that end as the name does, by their anchor: the folders that only the name has, and only the file."""
    given = PurePosixPath(_folded(_UPLOAD_PREFIX.sub("", name)))
    found: dict[tuple[tuple[str, ...], ...], list[Path]] = defaultdict(list)
    for file in files.get(given.name) or files.get(given.name.removesuffix(".0")) or []:  # an id saved as a float
        named, real = given.parent.parts, tuple(map(_folded, file.parent.parts))
        shared = min(len(named), len(real))
        if named[len(named) - shared :] == real[len(real) - shared :]:
            found[named[: len(named) - shared], real[: len(real) - shared]].append(file)
    return found
