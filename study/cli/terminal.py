"""Printing. Users' text is never read as markup or as control codes."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_WIDTH_IN_A_FILE = 10_000


def console() -> Console:
    """Return a console bound to the current stdout, so that redirecting Ray's output leaves it alone."""
    width = None if sys.stdout.isatty() else _WIDTH_IN_A_FILE
    return Console(file=sys.stdout, width=width, markup=False, highlight=False, emoji=False)


def printable(value: object) -> str:
    """Return `value` as text, with spaces for control characters; None gives an empty text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", "" if value is None else str(value))


def say(text: str = "", style: str | None = None) -> None:
    """Print one line, optionally in a Rich `style` such as bold."""
    console().print(printable(text), style=style, soft_wrap=True)


def show_table(head: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print `rows` under the column names `head`, after the title if there is one."""
    if title:
        say()
        say(title, "bold")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in head:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(value)) for value in row))
    console().print(table)


def quoted(path: Path) -> str:
    """Quote `path` for a shell command that the user may paste."""
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours, whichever suits its length.

    >>> duration(42), duration(400), duration(9000)
    ('42 s', '7 min', '2.5 h')
    """
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def short(value: object) -> str:
    """Format a float to three significant digits, and anything else as it is."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)
