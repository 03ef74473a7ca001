"""Showing progress: a bar on a terminal, and now and then a line in a file."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as Bars

from study.cli.terminal import console, printable

_SECONDS_BETWEEN_LINES = 30.0


@dataclass(frozen=True)
class Progress:
    text: str
    done: float = 0
    total: float | None = None
    notices: dict[str, str] = field(default_factory=dict)
    """By run. Each is printed when it first appears."""


class Display:
    def __init__(self, bars: Bars, copy: Path | None) -> None:
        self._bars, self._copy = bars, copy
        self._tasks: dict[str, TaskID] = {}
        self._printed: dict[str, float] = {}
        self._noticed: dict[str, set[str]] = {}

    def show(self, progress: Progress, study: str = "") -> None:
        """`study` names the bar, where there are several."""
        bars, now = self._bars, time.monotonic()
        for run in sorted(progress.notices.keys() - self._noticed.get(study, set())):
            bars.console.print(printable(progress.notices[run]))
        self._noticed[study] = set(progress.notices)
        text = printable(f"{study}: {progress.text}" if study else progress.text)
        if study not in self._tasks:
            self._tasks[study] = bars.add_task(text)
        task, done, total = self._tasks[study], progress.done, progress.total
        bars.update(task, total=total, completed=done, description=text, refresh=True)
        is_due = study not in self._printed or now - self._printed[study] >= _SECONDS_BETWEEN_LINES
        if is_due and not bars.console.is_terminal:
            self._printed[study] = now
            bars.console.print(text)
        if self._copy is not None:
            # It is worth neither a wait for the disk nor an error.
            with suppress(OSError):
                (draft := self._copy.with_suffix(".new")).write_text(json.dumps(asdict(progress)))
                draft.replace(self._copy)


@contextmanager
def displaying(copy: Path | None = None) -> Iterator[Display]:
    """`copy` is a file in which another process finds the latest progress, as JSON."""
    output = console()
    with Bars(
        BarColumn(24),
        TextColumn("{task.description}", markup=False),
        console=output,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not output.is_terminal,
    ) as bars:
        yield Display(bars, copy)
