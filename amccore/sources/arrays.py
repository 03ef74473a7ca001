"""What the readers of data set formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from amccore.sources import SourceError

Loaders = dict[str, Callable[[], Any]]
"""By name, with a slash between a struct or group and its member. Nothing is read until it is called.

Each gives a numpy array, an HDF5 data set that is still on disk, or `Rows`.
"""
Remember = Callable[[Path, str, Callable[[], np.ndarray]], np.ndarray]
"""Gives the array that the function reads from a file, or the one that it gave under that name before."""
UNNAMED = ""
"""The name of the array in a file that holds just one."""
MAX_NESTING = 3


def read_anew(path: Path, name: str, read: Callable[[], np.ndarray]) -> np.ndarray:
    """The `Remember` that keeps nothing."""
    return read()


class FileError(SourceError):
    """A fault of one of a data set's files."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path


@contextmanager
def concerning(path: Path) -> Iterator[None]:
    """Ascribe a SourceError to this file, unless it is already ascribed to one."""
    try:
        yield
    except FileError:
        raise
    except SourceError as error:
        raise FileError(path, str(error)) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """As `concerning`, also for what a library raises on a file that it cannot parse."""
    with concerning(path):
        try:
            yield
        except (SourceError, ImportError):
            raise
        # Each library has errors of its own for a file that ends early or holds something else.
        except Exception as error:
            raise SourceError(
                f"is truncated, damaged or not a {path.suffix} file ({type(error).__name__}: {error})"
            ) from None


class Rows(ABC):
    """An array whose rows are stored one by one, so that each is slow to read."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @abstractmethod
    def take(self, rows: Sequence[int]) -> np.ndarray:
        """These rows, as an array of shape (len(rows), *shape[1:])."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.take(range(self.shape[0]))


def check_fits(size: int) -> None:
    """Refuse to read `size` bytes into memory if they would take more than half of it."""
    if size > (memory := psutil.virtual_memory().total) / 2:
        raise SourceError(
            f"holds {size / 1e9:.0f} GB, and this format is read whole, into half of the "
            f"{memory / 1e9:.0f} GB of memory at most; save it as .npy or HDF5, which are read as "
            "needed"
        )


def stacked(entries: Sequence[Any], name: str) -> np.ndarray:
    """One array from an entry for each frame. All must be text, or numbers of one shape."""
    if all(isinstance(each, str | bytes) for each in entries):
        return np.array([x.decode() if isinstance(x, bytes) else x for x in entries], str)
    what = f"in {name} " if name else ""
    for number, each in enumerate(entries):
        if each is None or (isinstance(each, float) and np.isnan(each)):
            raise SourceError(f"has {what}no value at entry {number} (from 0); fill it in")
    if not all(
        isinstance(each, int | float | complex | np.number | np.ndarray) for each in entries
    ):
        kinds = " and ".join(sorted({type(each).__name__ for each in entries}))
        raise SourceError(
            f"has {what}entries of type {kinds}; they must be all text or all numbers"
        )
    if len(shapes := {getattr(each, "shape", ()) for each in entries}) > 1:
        raise SourceError(
            f"has {what}entries of several shapes, such as {min(shapes)} and {max(shapes)}"
        )
    check_fits(len(entries) * np.asarray(entries[0]).nbytes)
    return np.array(entries)
