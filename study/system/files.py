"""Files that are whole or absent, whenever the process or the machine dies."""

import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LEFTOVERS = ".*.amcstudy-tmp*"
"""Matches what a killed writer leaves behind."""
Version = tuple[int, int, int]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then takes the place of `path` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.amcstudy-tmp")
    try:
        yield draft
        _flush(draft)
        os.replace(draft, path)
        _flush(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def move(source: Path, path: Path) -> None:
    """Within one file system."""
    with replacing(path) as draft:
        os.replace(source, draft)


def read_if_intact(path: Path, crc32: int) -> bytes | None:
    with suppress(FileNotFoundError):
        if zlib.crc32(content := path.read_bytes()) == crc32:
            return content
    return None


def version_of(file: Path | os.DirEntry[str]) -> Version:
    """It changes whenever the file is replaced."""
    stat = file.stat()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
