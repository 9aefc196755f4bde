"""Writing CSV that a spreadsheet opens as it was meant."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_PLAIN = {int, float, type(None)}
_ROWS_AT_ONCE = 1000


def csv_chunks(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """UTF-8. Text that would run as a formula gets a leading apostrophe."""
    remaining, lines = iter(rows), [list(columns)]
    while lines:
        text = io.StringIO()
        csv.writer(text).writerows(lines)
        yield text.getvalue().encode()
        lines = [_cells(map(row.__getitem__, columns)) for row in islice(remaining, _ROWS_AT_ONCE)]


def _cells(values: Iterable[Any]) -> list[Any]:
    """Most need no closer look, and a call for each would take most of an export's time."""
    return [
        value if (kind := type(value)) in _PLAIN or (kind is str and value[:1].isalnum()) else _cell(value)
        for value in values
    ]


def _cell(value: object) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and (value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{value}"
    return value
