"""A sheet of photos and their labels: in one column, or in a column for each class (one-hot)."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from leafwatch.core.errors import DataError
from leafwatch.core.limits import MAX_PHOTOS
from leafwatch.core.names import class_key
from leafwatch.training.examples import LeftOut
from leafwatch.training.labels import Entry, Listing, is_missing, says_healthy
from leafwatch.training.locating import PATH_HEADINGS, locate
from leafwatch.training.sheets import Row, Sheet, read_sheet, tidy

_LABEL_HEADINGS = ("label", "labels", "class", "class name", "category", "disease", "diagnosis", "choice")
_MOST_STRAY = 0.2  # of a column of marks
_YES, _NO = frozenset({"1", "true", "yes", "y", "x"}), frozenset({"0", "false", "no", "n", ""})


def list_sheet(path: Path, label_column: str, healthy: Sequence[str]) -> Listing:
    headings = _LABEL_HEADINGS if label_column == "label" else (label_column,)
    sheet, listing = read_sheet(path, PATH_HEADINGS, headings), Listing()
    if len(sheet.rows) > MAX_PHOTOS:
        raise DataError(f"{path}: there are {len(sheet.rows)} rows, and the limit is {MAX_PHOTOS} photos")
    path_column, paths = locate_column(sheet, PATH_HEADINGS)
    # A row of totals or of units says nothing of what a column holds.
    photo_rows = [row for row, file in zip(sheet.rows, paths, strict=True) if os.path.isfile(file)]  # noqa: PTH113
    labels = _read_labels(sheet, _mark_columns(sheet, photo_rows, path_column), headings, healthy, listing)
    groups, present = (
        sheet.values(found[0]) if (found := sheet.columns(name)) else [""] * len(paths) for name in ("group", "present")
    )
    entries: dict[str, Entry] = {}
    for row, file, label, group, diseases in zip(sheet.rows, paths, labels, groups, present, strict=True):
        if is_missing(name := row.cells[path_column]):
            listing.left_out.append(LeftOut(row.place, "it names no photo"))
        elif is_missing(label):
            listing.left_out.append(LeftOut(row.place, f"{name:.100} has no label" + f" ({label})" * bool(label)))
        else:
            entry = Entry(file, label, None if is_missing(group) else class_key(group), diseases)
            first = entries.setdefault(os.path.normpath(file), entry)
            if class_key(first.label) != class_key(label):
                raise DataError(
                    f"{row.place}: {file.name} is {label} here and {first.label} above; "
                    f"keep one, or write {first.label}+{label} if it has both"
                )
    if not entries:
        raise DataError(f"{path}: no row has both a photo and a label")
    listing.entries += entries.values()
    return listing


def locate_column(sheet: Sheet, headings: Sequence[str]) -> tuple[int, list[Path]]:
    """The first column with one of these headings that names files, and those files."""
    if not (columns := sheet.columns(headings[0]) or sheet.columns(*headings)):
        raise sheet.lacks(headings[0], "Give that heading to the column of file names")
    for column in columns:
        if paths := locate(sheet.path, sheet.values(column)):
            return column, paths
    first = sheet.path.parent / sheet.rows[0].cells[columns[0]]
    raise DataError(
        f"{sheet.path}: none of the files under {sheet.headings[columns[0]]} exists; the first would be {first}. "
        "Put the sheet in the folder that holds them, or above it"
    )


def _read_labels(
    sheet: Sheet, marks: dict[int, Row | None], headings: Sequence[str], healthy: Sequence[str], listing: Listing
) -> list[str]:
    columns = sheet.columns(headings[0]) or sheet.columns(*headings)
    sound = [column for column in marks if says_healthy(sheet.headings[column])]
    # One of a set of one-hot columns, taken alone, would put the other diseases with the healthy leaves.
    among_marks = bool(sound) and set(columns) <= set(marks) and _exclusive(sheet, sound[0], marks)
    if len(marks) > 1 and (among_marks if columns else len(headings) > 1):
        for column, stray in marks.items():
            if stray:
                raise DataError(
                    f"{stray.place}: {stray.cells[column]:.40} under {sheet.headings[column]}; write 1 or 0"
                )
        names = [sheet.headings[column] for column in marks]
        listing.notes.append(f"Each of the columns {', '.join(names)} is a class, and marks its photos.")
        if not sound:
            listing.notes.append("If a row with no mark is a healthy leaf, mark it in a column headed healthy.")
        return ["+".join(sheet.headings[one] for one in marks if _is_yes(row.cells[one])) for row in sheet.rows]
    if not columns:
        raise sheet.lacks(headings[0], "Name the column of classes with --label-column")
    if len(columns) > 1:
        names = [sheet.headings[column] for column in columns]
        raise DataError(f"{sheet.path}: the classes could be under {' or '.join(names)}; say which with --label-column")
    heading, labels = sheet.headings[columns[0]], [tidy(value) for value in sheet.values(columns[0])]
    if columns[0] in sound and not marks[columns[0]]:
        if wrong := [name for name in healthy if not _is_yes(name)]:
            raise DataError(f"{sheet.path}: under {heading}, {wrong[0]} means that a leaf is not; leave out --healthy")
        listing.healthy += filter(_is_yes, set(labels))
    if class_key(heading) != class_key(headings[0]):
        listing.notes.append(f"The classes are those under {heading}.")
    return labels


def _is_yes(value: str) -> bool:
    return _mark(value) in _YES


def _mark(value: str) -> str:
    try:
        return f"{float(value.replace(',', '.')):g}"
    except ValueError:
        return class_key(value)


def _mark_columns(sheet: Sheet, rows: Sequence[Row], path_column: int) -> dict[int, Row | None]:
    """The columns that hold yes or no, each with the first of the few rows that have something else."""
    marks, others = {}, {path_column, *sheet.columns("group", "present", *PATH_HEADINGS)}
    for column, heading in enumerate(sheet.headings):
        values = {value: _mark(value) for value in {row.cells[column] for row in rows} if not is_missing(value)}
        if heading and column not in others and not _YES.isdisjoint(values.values()):
            strays = [row for row in rows if values.get(row.cells[column], "") not in _YES | _NO]
            if len(strays) <= _MOST_STRAY * len(rows):
                marks[column] = strays[0] if strays else None
    return marks


def _exclusive(sheet: Sheet, healthy: int, marks: Iterable[int]) -> bool:
    """Whether another column marks only leaves that are not healthy, as a disease's does."""
    sound = [row for row in sheet.rows if _is_yes(row.cells[healthy])]
    return any(not any(_is_yes(row.cells[column]) for row in sound) for column in marks)
