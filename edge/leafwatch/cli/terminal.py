"""What commands print. Text from users and stations stays text: neither markup nor control codes."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from leafwatch.core.workers import Progress

console = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)

_UNBOUNDED = 10_000
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def plain(value: object, style: str = "") -> Text:
    """The value as one line of text, with control characters and undecodable bytes written as escapes."""
    return Text("".join(ascii(char)[1:-1] if _acts(char) else char for char in str(value)), style)


def say(message: object = "", style: str = "") -> None:
    console.print(plain(message, style), soft_wrap=True)


def warn(message: object) -> None:
    errors.print(plain(message, "yellow"), soft_wrap=True)


def make_table(
    headings: Sequence[object], rows: Iterable[Sequence[object]], title: str = "", right: Collection[int] = ()
) -> Table:
    """`right` has the numbers of the columns to align right. A cell is any value, or `plain(value, style)`."""
    columns = (
        Column(plain(heading), justify="right" if number in right else "left", overflow="fold")
        for number, heading in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    if title:
        table.title, table.title_justify, table.min_width = plain(title, "bold"), "left", len(title)
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def print_table(
    headings: Sequence[object], rows: Iterable[Sequence[object]], title: str = "", right: Collection[int] = ()
) -> None:
    """Print `make_table`'s table. In a file or a pipe, each row stays on one line."""
    wide, rows = Console(width=_UNBOUNDED), list(rows)
    screen = console if console.is_terminal else wide
    # Rich takes long over each cell. Where none must wrap, a whole column can be one, and it looks the same.
    columns = [Text("\n").join(map(_cell, column)) for column in zip_longest(*rows)]
    stacked = make_table(headings, [columns] * bool(rows), title, right)
    fits = wide.measure(stacked).maximum < screen.width
    screen.print(stacked if fits else make_table(headings, rows, title, right))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A `Progress` drawn on standard error, where that is a terminal. It goes away at the end."""
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=errors,
        transient=True,
        redirect_stdout=console.is_terminal,
        disable=not errors.is_terminal,
    )
    tasks: dict[str, bars.TaskID] = {}

    def advance(title: str, done: int, total: int) -> None:
        if title not in tasks:
            tasks[title] = display.add_task(plain(title).plain, total=total)
        display.update(tasks[title], completed=done, total=total)

    with display:
        yield advance


def _cell(value: object) -> Text:
    return value if isinstance(value, Text) else plain("" if value is None else value)


def _acts(char: str) -> bool:
    return char in _REORDERING or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
