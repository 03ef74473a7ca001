"""Whether the tables show the records as they are. Quick to import."""

import zlib
from pathlib import Path

import pyarrow.parquet as pq

from study.storage.folder import Folder

TABLES = (
    "runs",
    "summary",
    "robustness",
    "comparisons",
    "effects",
    "importance",
    "findings",
    "stress",
    "epochs",
    "scores",
    "confusion",
    "predictions",
)
STAMP, CHECKSUM = b"amcstudy.records", b"amcstudy.crc32"
_LAYOUT = 9
"""Rises whenever the same records would give other tables, which has old ones written anew."""


def table_path(folder: Folder, name: str) -> Path:
    return folder.tables / f"{name}.parquet"


def mark(stamp: str) -> bytes:
    return f"{_LAYOUT}:{stamp}".encode()


def checksum(path: Path, length: int) -> bytes:
    """Of a table's pages, which are all of the file before its footer. The footer keeps this."""
    with path.open("rb") as file:
        return b"%d:%d" % (length, zlib.crc32(file.read(length)))


def is_current(folder: Folder, name: str, stamp: str) -> bool:
    """Whether the table is of these records, and undamaged."""
    path = table_path(folder, name)
    try:
        metadata = pq.read_metadata(path).metadata or {}
        if metadata.get(STAMP) != mark(stamp):
            return False
        stated: bytes = metadata.get(CHECKSUM, b"")
        return stated == checksum(path, int(stated.partition(b":")[0]))
    except (OSError, ValueError):
        return False


def read_findings(folder: Folder) -> list[str]:
    """The sentences, as the tables now stand."""
    with pq.ParquetFile(table_path(folder, "findings")) as file:
        found: list[str] = file.read(["finding"])["finding"].to_pylist()
    return found
