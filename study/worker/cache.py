"""A node's cache of inputs: each array is made once and mapped by every run that needs it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from study import files

DEFAULT_GB = 4.0
_LOCKS = 256

Pieces = Callable[[], Iterator[np.ndarray]]


class Cache:
    """Least recently used arrays go first. A run keeps the mapping of one that is deleted."""

    def __init__(self) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.path = Path(os.environ.get("AMCSTUDY_CACHE") or home) / "amcstudy-inputs"
        self.limit = float(os.environ.get("AMCSTUDY_CACHE_GB") or DEFAULT_GB) * 1e9

    def array(self, key: str, rows: int, row_bytes: int, pieces: Pieces) -> np.ndarray:
        """The `rows` rows that `pieces` yields, known by the hexadecimal `key`."""
        if rows * row_bytes <= self.limit:
            # A full or read-only disk must cost only the sharing, never the run.
            with suppress(OSError):
                return self._shared(key, rows, row_bytes, pieces)
        return joined(rows, pieces)

    def _shared(self, key: str, rows: int, row_bytes: int, pieces: Pieces) -> np.ndarray:
        self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        path = self.path / f"{key}.npy"
        with FileLock(self.path / f"{int(key, 16) % _LOCKS}.lock"):
            if not path.exists():
                self._make_room(rows * row_bytes)
                _write(path, rows, pieces)
            os.utime(path, ns=(time.time_ns(),) * 2)
            array: np.ndarray = np.load(path, mmap_mode="r")
        return array.view(np.ndarray)

    def _make_room(self, needed: int) -> None:
        entries = []
        for path in (*self.path.glob("*.npy"), *self.path.glob(files.LEFTOVERS)):
            with suppress(FileNotFoundError):
                stat = path.stat()
                entries.append((stat.st_mtime_ns, stat.st_size, path))
        excess = needed + sum(size for _, size, _ in entries) - self.limit
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= size


def joined(rows: int, pieces: Pieces) -> np.ndarray:
    """As `np.concatenate`, without holding everything twice."""
    array, filled = np.empty(0), 0
    for piece in pieces():
        if not filled:
            array = np.empty((rows, *piece.shape[1:]), piece.dtype)
        array[filled : filled + len(piece)] = piece
        filled += len(piece)
    return array


def _write(path: Path, rows: int, pieces: Pieces) -> None:
    with files.replacing(path) as draft, draft.open("wb") as file:
        for piece in pieces():
            if not file.tell():
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(piece))
                np.lib.format.write_array_header_1_0(
                    file, {**header, "shape": (rows, *piece.shape[1:])}
                )
            file.write(np.ascontiguousarray(piece).data)
