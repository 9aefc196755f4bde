"""CSV files as spreadsheets save them."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from leafwatch.core.errors import DataError

MAX_SHEET_BYTES = 64 * 2**20

_DELIMITERS = ",;\t|"
_HEADER_LINES = 30  # a title or notes may stand above the header


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]


def tidy(text: str) -> str:
    """Text without the differences that nobody sees: spacing, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The named columns, whose headings match in any case. Each row has a value in every required one."""
    text = _read_text(path)
    delimiter, header_line, headings = _find_header(path, text, required)
    columns = {name: headings.index(_key(name)) for name in (*required, *optional) if _key(name) in headings}
    for name in columns:
        if headings.count(_key(name)) > 1:
            raise DataError(f"{path}: two columns are headed {name}; rename one")
    rows = []
    try:
        for line, cells in _records(text, delimiter):
            if line <= header_line or not any(cells) or [_key(cell) for cell in cells] == headings:
                continue
            place = f"{path}, line {line}"
            if any(cells[len(headings) :]):
                raise DataError(f"{place}: more cells than headings; put quotes around text that has a {delimiter!r}")
            cells += [""] * len(headings)
            rows.append(_checked(Row(place, {name: cells[column] for name, column in columns.items()}), required))
    except csv.Error as error:
        raise DataError(f"{path}: cannot be read as CSV ({error}); look for a quote that is never closed") from error
    if not rows:
        raise DataError(f"{path}: there are no rows under the headings")
    return rows


def _checked(row: Row, required: Sequence[str]) -> Row:
    for name, value in row.cells.items():
        if "\n" in value:
            raise DataError(f"{row.place}: the {name} runs over several lines; look for a quote that is never closed")
        if not value and name in required:
            found = next((f" for {value:.100}" for value in row.cells.values() if value), "")
            raise DataError(f"{row.place}: no {name}{found}; fill it in or delete the row")
    return row


def _read_text(path: Path) -> str:
    advice = 'In your spreadsheet, save it as "CSV UTF-8"'
    try:
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise DataError(f"{path}: over the limit of {MAX_SHEET_BYTES // 2**20} MB for a CSV file")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text. {advice}") from error
    if "\0" in text:
        raise DataError(f"{path}: not UTF-8 text. {advice}")
    return text


def _key(heading: str) -> str:
    return tidy(heading).casefold()


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of its first line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and headings of the first row that has the required ones."""
    top = "\n".join(text[:100_000].split("\n")[:_HEADER_LINES])
    candidates = [
        (delimiter, line, [_key(cell) for cell in cells])
        for delimiter in _DELIMITERS
        for line, cells in _records(top, delimiter)
        if any(cells)
    ]
    if not candidates:
        raise DataError(f"{path}: the file is empty")

    def absent(headings: list[str]) -> list[str]:
        return [name for name in required if _key(name) not in headings]

    best = min(candidates, key=lambda candidate: (len(absent(candidate[2])), candidate[1], -len(candidate[2])))
    if missing := absent(best[2]):
        raise DataError(f"{path}: no column is headed {' or '.join(missing)}; found {', '.join(best[2])!r:.200}")
    return best
