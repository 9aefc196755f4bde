"""A folder of photos: a sub-folder for each class, perhaps within the parts of a split, or photos beside a sheet."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from leafwatch.core.errors import DataError
from leafwatch.core.names import class_key
from leafwatch.imaging.photos import find_photos, is_clutter, is_photo_name
from leafwatch.training.examples import LeftOut
from leafwatch.training.formats import ANNOTATION_SUFFIXES, refuse_other_formats
from leafwatch.training.label_sheets import list_sheet
from leafwatch.training.labels import Entry, Listing, says_healthy
from leafwatch.training.sheets import SHEET_SUFFIXES, tidy

# Such as train, Train_Set, 2-validation and testImages.
_PART = re.compile(
    r"[\W\d_]*(train|test|val|dev|eval|holdout)(ing|id|idation|uation)?"
    r"[\W_]*(sets?|data(set)?|images?|imgs?|photos|split)?[\W\d_]*"
)
_HELD_OUT_FIRST = ("test", "holdout", "eval", "val", "dev")


def list_folder(folder: Path, label_column: str, healthy: Sequence[str], known: Collection[str]) -> Listing:
    """`known` has classes that are expected, so that a lone sub-folder with such a name is taken for one."""
    entries = _entries(folder)
    filled = {entry: photos for entry in entries if entry.is_dir() and (photos := find_photos(entry))}
    loose = [entry for entry in entries if is_photo_name(entry) and not entry.is_dir()]
    sheets = [entry for entry in entries if entry.suffix.lower() in SHEET_SUFFIXES and not entry.name.startswith("~$")]
    parts = {entry: match[1] for entry in filled if (match := _PART.fullmatch(entry.name.lower()))}
    if len(parts) > 1 or (parts and len(filled) == 1):
        if any(_is_labelled(part) for part in parts):
            return _list_parts(parts, list(filled), label_column, healthy, known)
        filled = {}
    expected = any(class_key(entry.name) in map(class_key, known) for entry in filled)
    if len(filled) < 2 and not expected:
        if len(sheets := [sheet for sheet in sheets if sheet.stem.lower() == "labels"] or sheets) > 1:
            raise DataError(f"{folder} has several sheets; give the one to read, such as {sheets[0]}")
        if sheets:
            return list_sheet(sheets[0], label_column, healthy)
        if filled and not loose and _is_labelled(inner := next(iter(filled))):
            return list_folder(inner, label_column, healthy, known)
        _refuse_annotations(folder)
    if not filled:
        raise DataError(f"{folder}: no sub-folder has a class's photos. Put them in a sub-folder named after it")
    if label_column != "label":
        remedy = f"give the sheet, such as {sheets[0]}" if sheets else "give a CSV file or a workbook"
        raise DataError(f"{folder} is a folder, so it has no column {label_column}; {remedy}")
    listing = Listing([entry for one, photos in filled.items() for entry in _class_entries(one, photos)])
    empty = [entry for entry in entries if entry.is_dir() and entry not in filled]
    listing.left_out += [LeftOut(str(entry), "it has no photos") for entry in empty]
    if loose:
        listing.left_out.append(LeftOut(f"{len(loose)} photo(s) in {folder}", "they are in no class's sub-folder"))
    return listing


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not is_clutter(entry.name))


def _is_labelled(folder: Path) -> bool:
    """Whether the folder says more than that its photos belong together."""
    entries = _entries(folder)
    if any(entry.suffix.lower() in SHEET_SUFFIXES for entry in entries):
        return True
    below = sum(entry.is_dir() and bool(find_photos(entry)) for entry in entries)
    return below > 1 or (below == 1 and not any(map(is_photo_name, entries)))


def _refuse_annotations(folder: Path) -> None:
    """A set for object detection keeps its labels in files of its own, beside the photos or a folder away."""
    nearby = [path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern)) if not is_clutter(path.name)]
    if (folder / "images").is_dir() and any(path.match("labels/*.txt") for path in nearby):
        raise DataError(f"{folder}: a YOLO set, whose boxes are not read. Sort the photos into a folder for each class")
    if found := next((path for path in nearby if path.suffix.lower() in ANNOTATION_SUFFIXES), None):
        refuse_other_formats(found)


def _list_parts(
    parts: dict[Path, str],
    filled: list[Path],
    label_column: str,
    healthy: Sequence[str],
    known: Collection[str],
) -> Listing:
    """The test part is held out or, where there is none, the validation part."""
    listing, kinds = Listing(), {part: kind for part, kind in parts.items() if _is_labelled(part)}
    held_out = next((kind for kind in _HELD_OUT_FIRST if kind in kinds.values()), None)
    for entry in filled:
        if entry in kinds:
            part = list_folder(entry, label_column, healthy, known)
            if len(set(kinds.values())) > 1 and kinds[entry] == held_out:
                part.entries = [one._replace(held_out=True) for one in part.entries]
            listing.extend(part)
        else:
            cause = "its photos have no classes" if entry in parts else "it is no part of the split"
            listing.left_out.append(LeftOut(str(entry), cause))
    listing.notes.insert(0, f"{', '.join(part.name for part in kinds)}: parts of one set, not classes.")
    return listing


def _class_entries(folder: Path, photos: list[Path]) -> list[Entry]:
    """A folder that holds one named healthy among others is a crop, and those are its classes."""
    inner = [photo.relative_to(folder).parts for photo in photos]
    names = {parts[0] for parts in inner if len(parts) > 1}
    is_crop = len(names) > 1 and any(map(says_healthy, names)) and not says_healthy(folder.name)
    return [
        Entry(photo, _label(f"{folder.name}_{parts[0]}" if is_crop and len(parts) > 1 else folder.name))
        for photo, parts in zip(photos, inner, strict=True)
    ]


def _label(name: str) -> str:
    try:
        name.encode()
    except UnicodeEncodeError as error:
        raise DataError(f"{name!r}: the folder's name is not UTF-8 text; rename it") from error
    return tidy(name)
