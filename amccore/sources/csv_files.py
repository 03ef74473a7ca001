"""CSV files: frames as lines of complex samples, and tables with a line for each frame."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from amccore.sources import SourceError
from amccore.sources.arrays import UNNAMED, Loaders, Rows

if TYPE_CHECKING:
    import pandas as pd

_IMAGINARY = re.compile(r"[\d.][ij]\b", re.I)
_CONTENT = re.compile(r'[^\s,"\xef\xbb\xbf]')
"""Anything but what an empty line of a spreadsheet has, and the bytes of a byte-order mark."""
_MISSING = r"(?:na|#?n/a|nan|null|#\S+[!?])?"
"""Also a spreadsheet's errors, such as #DIV/0!, which must not become a class."""
_LINES_TRIED = 64


def _check_is_plain(line: str) -> None:
    """`line` is the first one, in Latin-1."""
    if "\0" in line or line.startswith(("\xff\xfe", "\xfe\xff")):
        raise SourceError("is not text in UTF-8; save it as CSV UTF-8")
    for mark, word in ((";", "semicolons"), ("\t", "tabs"), ("|", "bars")):
        if mark in line.strip():
            raise SourceError(
                f"separates its cells with {word}; save it with commas, and with decimal points"
            )


def table_columns(path: Path, headings: Collection[str]) -> Loaders:
    """The columns by their headings, and by their positions as #1, #2 and so on.

    The first line is a header if it has one of `headings`, which are in lower case, or starts with
    the empty cell that pandas puts above its index. One column or line without a header is one array.
    """
    # Imported here, since every worker imports this module and few read a table.
    import pandas as pd

    with path.open(encoding="latin1") as file:
        _check_is_plain(next(filter(_CONTENT.search, file), ""))
    try:
        table = pd.read_csv(path, header=None, dtype=str, na_filter=False, skipinitialspace=True)
    except UnicodeDecodeError:
        raise SourceError("is not text in UTF-8; save it as CSV UTF-8") from None
    except pd.errors.EmptyDataError:
        raise SourceError("is empty") from None
    except pd.errors.ParserError as error:
        raise SourceError(
            f"is not one table ({str(error).rpartition('error: ')[2].strip()}); give every line the "
            "same number of cells, with no title above them"
        ) from None
    table = table.apply(lambda column: column.str.strip())
    filled = table != ""
    table = table.loc[filled.any(axis=1), filled.any(axis=0)]
    if table.empty:
        raise SourceError("is empty")
    # np.savetxt writes a header as a comment.
    first = [cell.removeprefix("# ") for cell in table.iloc[0]]
    has_header = not first[0] or any(cell.lower() in headings for cell in first)
    if not has_header and 1 in table.shape:
        only = partial(_column, pd.Series(table.to_numpy().ravel()), "#1")
        return {UNNAMED: only, "#1": only}
    body = table.iloc[1:] if has_header else table
    found: Loaders = {}
    for position, heading in zip(table.columns, first, strict=True):
        number = f"#{int(position) + 1}"
        name = heading if has_header and heading else number
        if name in found:
            raise SourceError(f"has two columns called {name}; rename one")
        found[name] = found[number] = partial(_column, body[position], name)
    return found


def _column(cells: "pd.Series[str]", name: str) -> np.ndarray:
    """Numbers if all its cells are, and otherwise text."""
    import pandas as pd

    if (missing := cells.str.fullmatch(_MISSING, case=False).to_numpy()).any():
        raise SourceError(
            f"has no value in column {name} for frame {missing.argmax()} (from 0); fill it in"
        )
    try:
        return np.asarray(pd.to_numeric(cells))
    except ValueError:
        return np.asarray(cells, str)


class CsvFrames(Rows):
    """A line for each frame, with samples such as 0.5-1.2i or (0.5-1.2j), under a header or none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: list[tuple[int, int, int]] = []
        """The number, offset and length of each line that has a frame."""
        # In Latin-1 a character is a byte, so that lengths add up to offsets.
        with path.open(encoding="latin1", newline="") as file:
            offset = 0
            for number, line in enumerate(file, 1):
                if _CONTENT.search(line):
                    self._lines.append((number, offset, len(line)))
                offset += len(line)
        if not self._lines:
            raise SourceError("is empty")
        texts = self._texts(range(min(len(self._lines), _LINES_TRIED)))
        _check_is_plain(texts[0])
        if len(texts) > 1 and not _IMAGINARY.search(texts[0]):
            del self._lines[0], texts[0]
        self.shape, self.dtype = (len(self._lines), texts[0].count(",") + 1), np.dtype(np.complex64)
        self._check_is_complex(texts)

    def _check_is_complex(self, texts: list[str]) -> None:
        """A column of indices or labels would otherwise pass for a sample."""
        if not _IMAGINARY.search(texts[0]):
            raise SourceError(
                f"has no complex numbers in line {self._lines[0][0]}; a frame is a line of samples "
                "such as 0.5-1.2i. Save real I and Q as .npy, with an axis of 2 for them"
            )
        for number, cells in enumerate(zip(*(text.split(",") for text in texts), strict=False), 1):
            if not any(map(_IMAGINARY.search, cells)):
                raise SourceError(
                    f"has no complex numbers in column {number}, which may be an index or a label; "
                    "keep only the samples in this file"
                )

    def _texts(self, rows: Sequence[int]) -> list[str]:
        texts = []
        with self._path.open("rb") as file:
            for _, offset, length in (self._lines[row] for row in rows):
                file.seek(offset)
                line = file.read(length).removeprefix(b"\xef\xbb\xbf")
                texts.append(line.decode("latin1").rstrip(", \r\n"))
        return texts

    def take(self, rows: Sequence[int]) -> np.ndarray:
        frames = np.empty((len(rows), self.shape[1]), self.dtype)
        for frame, row, text in zip(frames, rows, self._texts(rows), strict=True):
            number = self._lines[row][0]
            plain = (
                text.lower()
                .replace("i", "j")
                .replace(" + ", "+")
                .replace(" - ", "-")
                .replace('"', "")
            )
            try:
                samples = np.loadtxt([plain], self.dtype, delimiter=",", comments=None, ndmin=1)
            except ValueError as error:
                cause = str(error).replace("row 0, ", "").rstrip(".")
                raise SourceError(
                    f"has a cell in line {number} that is no sample ({cause}); write samples as "
                    "0.5-1.2i, with commas between them"
                ) from None
            if len(samples) != len(frame):
                raise SourceError(
                    f"has {len(samples)} samples in line {number}, and {len(frame)} in line "
                    f"{self._lines[0][0]}; all frames must have the same length"
                )
            frame[:] = samples
        return frames
