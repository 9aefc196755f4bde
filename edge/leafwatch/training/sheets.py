"""Tables as spreadsheets save them: CSV files and Excel workbooks."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from leafwatch.core.errors import DataError
from leafwatch.training.formats import refuse_other_formats

MAX_SHEET_BYTES = 64 * 2**20
WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm"})
SHEET_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv"}

_DELIMITERS = ",;\t|"
_HEADER_LINES = 30  # a title or notes may stand above the header
_MOST_COLUMNS = 200  # of a workbook, where formatting alone can reach to the last one

Record = tuple[int, list[str]]  # the number of its first line, and its cells


class Row(NamedTuple):
    place: str  # the file and line, for messages
    cells: list[str]  # one for each heading


@dataclass(frozen=True)
class Sheet:
    path: Path
    headings: list[str]
    rows: list[Row]

    def columns(self, *names: str) -> list[int]:
        """Those with any of these headings, in the order of the names. Case, spaces and underscores do not count."""
        keys = [_key(heading) for heading in self.headings]
        for name in names:
            if keys.count(_key(name)) > 1:
                raise DataError(f"{self.path}: two columns are headed {name}; rename one")
        return [keys.index(key) for key in dict.fromkeys(map(_key, names)) if key in keys]

    def values(self, column: int) -> list[str]:
        for row in self.rows:
            if "\n" in row.cells[column]:
                raise DataError(
                    f"{row.place}: the {self.headings[column]} runs over several lines; "
                    "look for a line break in the cell, or a quote that is never closed"
                )
        return [row.cells[column] for row in self.rows]

    def lacks(self, name: str, remedy: str) -> DataError:
        found = ", ".join(filter(None, self.headings))
        return DataError(f"{self.path}: no column is headed {name}; found {found!r:.200}. {remedy}")


def tidy(text: str) -> str:
    """Text without the differences that nobody sees: spacing, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def read_sheet(path: Path, *wanted: Sequence[str]) -> Sheet:
    """The header is the first row with most of the wanted columns, each given by the headings that it may have."""
    try:
        refuse_other_formats(path)
        is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        return (_read_workbook if is_workbook else _read_csv)(path, wanted)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def _key(heading: str) -> str:
    return re.sub(r"[ _.-]", "", tidy(heading).casefold())


def _find_header(records: Iterable[Record], wanted: Sequence[Sequence[str]]) -> tuple[int, bool, int, int] | None:
    """The best row's rank, lower being better: the columns that it lacks, whether it is a title, its line, its size."""

    def rank(line: int, cells: list[str]) -> tuple[int, bool, int, int]:
        keys = set(map(_key, cells)) - {""}
        return sum(keys.isdisjoint(map(_key, names)) for names in wanted), len(keys) < 2, line, -len(cells)

    return min((rank(*record) for record in islice(records, _HEADER_LINES) if any(record[1])), default=None)


def _tabulate(path: Path, place: str, records: Iterable[Record], header_line: int) -> Sheet:
    filled = ((line, cells) for line, cells in records if line >= header_line and any(cells))
    headings, rows = [tidy(cell) for cell in next(filled)[1]], []
    for line, cells in filled:
        if any(cells[len(headings) :]):
            raise DataError(f"{place} {line}: more cells than headings; put quotes around text that has the separator")
        if not all(_key(cell) == _key(heading) for cell, heading in zip(cells, headings, strict=False)):
            rows.append(Row(f"{place} {line}", cells + [""] * (len(headings) - len(cells))))
    if not rows:
        raise DataError(f"{path}: there are no rows under the headings")
    return Sheet(path, headings, rows)


def _read_csv(path: Path, wanted: Sequence[Sequence[str]]) -> Sheet:
    text = _read_text(path)
    headers = [(rank, one) for one in _DELIMITERS if (rank := _find_header(_records(text[:100_000], one), wanted))]
    if not headers:
        raise DataError(f"{path}: the file is empty")
    (_, _, line, _), delimiter = min(headers, key=lambda header: header[0])
    try:
        return _tabulate(path, f"{path}, line", _records(text, delimiter), line)
    except csv.Error as error:
        raise DataError(f"{path}: cannot be read as CSV ({error}); look for a quote that is never closed") from error


def _read_text(path: Path) -> str:
    advice = 'In your spreadsheet, save it as "CSV UTF-8" or as .xlsx'
    if path.stat().st_size > MAX_SHEET_BYTES:
        raise DataError(f"{path}: over the limit of {MAX_SHEET_BYTES // 2**20} MB for a CSV file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text. {advice}") from error
    if "\0" in text:
        raise DataError(f"{path}: not UTF-8 text. {advice}")
    return text


def _records(text: str, delimiter: str) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _read_workbook(path: Path, wanted: Sequence[Sequence[str]]) -> Sheet:
    tabs = _workbook_records(path)
    headers = {title: rank for title, records in tabs.items() if (rank := _find_header(records, wanted))}
    if not headers:
        raise DataError(f"{path}: the workbook is empty")
    least = min(rank[0] for rank in headers.values())
    title, *rivals = (title for title, rank in headers.items() if rank[0] == least)
    if rivals and least < len(wanted):
        raise DataError(f"{path}: both {title} and {rivals[0]} list photos; put all the rows on one sheet")
    return _tabulate(path, f"{path}, {title}, row", tabs[title], headers[title][2])


def _workbook_records(path: Path) -> dict[str, list[Record]]:
    """The filled rows of each visible sheet."""
    from openpyxl import load_workbook  # only where a workbook is given: `evaluate` also runs on a station

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and extensions
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_SHEET_BYTES:
                raise DataError(f"{path}: over the limit of {MAX_SHEET_BYTES // 2**20} MB for an unpacked workbook")
            tabs = {}
            for tab in load_workbook(file, read_only=True, data_only=True).worksheets:
                tab.reset_dimensions()  # some programs state them wrongly
                rows = enumerate(tab.iter_rows(max_col=_MOST_COLUMNS, values_only=True), 1)
                if tab.sheet_state == "visible":
                    tabs[tab.title] = [(line, _texts(row)) for line, row in rows if row.count(None) < len(row)]
            return tabs
        except DataError:
            raise
        except Exception as error:  # the library meets damage with errors of every kind
            raise DataError(f"{path}: not an Excel workbook, or a damaged one; save it again") from error


def _texts(values: Iterable[object]) -> list[str]:
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    return ["" if value is None else str(value).strip() for value in whole]
