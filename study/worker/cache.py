"""A node's cache of inputs: each array is made once and mapped by every run that needs it."""

import mmap
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import ByteSize, TypeAdapter

from study.errors import BadInput
from study.system import files
from study.system.caching import cache_folder

DEFAULT_GB = 4.0
_LOCKS = 256
_CHECKSUM_BYTES = 4

Pieces = Callable[[], Iterator[np.ndarray]]


class Cache:
    """Least recently used arrays go first. A run keeps the mapping of one that is deleted.

    Each file is in the .npy format, followed by its CRC-32. One that does not match is made again.
    """

    def __init__(self) -> None:
        self.path = cache_folder("inputs")
        self.limit = _limit(os.environ.get("AMCSTUDY_CACHE_GB", "").strip() or str(DEFAULT_GB))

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
            if not _is_intact(path):
                path.unlink(missing_ok=True)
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


def _limit(written: str) -> float:
    """In bytes, from a number of GB or a size with its unit.

    >>> _limit("0.5"), _limit("10GB"), _limit("1 GiB")
    (500000000.0, 10000000000.0, 1073741824.0)
    """
    with suppress(ValueError):
        if (gigabytes := float(written)) >= 0:
            return gigabytes * 1e9
    with suppress(ValueError):
        # pydantic reads as far as it can, and would take "1,5" for one byte.
        if re.fullmatch(r"[\d.]+ ?[a-zA-Z]+", written):
            return float(TypeAdapter(ByteSize).validate_python(written))
    raise BadInput(f"AMCSTUDY_CACHE_GB must be a number of GB, such as 10 or 0.5, not {written!r}")


def _checksum(path: Path, length: int) -> bytes:
    with path.open("rb") as file, mmap.mmap(file.fileno(), length, prot=mmap.PROT_READ) as content:
        return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _is_intact(path: Path) -> bool:
    if not path.exists() or (length := path.stat().st_size - _CHECKSUM_BYTES) <= 0:
        return False
    return np.fromfile(path, np.uint8, offset=length).tobytes() == _checksum(path, length)


def _write(path: Path, rows: int, pieces: Pieces) -> None:
    with files.replacing(path) as draft, draft.open("wb") as file:
        for piece in pieces():
            if not file.tell():
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(piece))
                np.lib.format.write_array_header_1_0(
                    file, {**header, "shape": (rows, *piece.shape[1:])}
                )
            file.write(np.ascontiguousarray(piece).data)
        file.flush()
        file.write(_checksum(draft, file.tell()))
