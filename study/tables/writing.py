"""Writing the tables, each whole or not at all."""

from collections.abc import Callable, Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from study.storage.folder import Folder
from study.storage.records import Snapshot
from study.storage.store import Store
from study.system import files
from study.tables.building import Builder
from study.tables.freshness import CHECKSUM, STAMP, TABLES, checksum, is_current, mark, table_path

_ARMS_PER_PART = 16
_ROWS_PER_BATCH = 2**16


def write_tables(folder: Folder, snapshot: Snapshot) -> None:
    """Those that are missing or stale; the large ones last, and in parts to bound the memory."""
    stale = [name for name in TABLES if not is_current(folder, name, snapshot.stamp)]
    if not stale:
        return
    arms = (builder := Builder(snapshot)).scored
    groups = [arms[n : n + _ARMS_PER_PART] for n in range(0, len(arms), _ARMS_PER_PART)]
    parts: dict[str, Callable[[], Iterable[pa.Table]]] = {
        "runs": lambda: [builder.runs()],
        "summary": lambda: [builder.summary()],
        "robustness": lambda: [builder.robustness()],
        "comparisons": lambda: [builder.comparisons()],
        "effects": lambda: [builder.effects()],
        "importance": lambda: [builder.importance()],
        "findings": lambda: [builder.findings()],
        "stress": lambda: [builder.stress()],
        "epochs": lambda: [builder.epochs()],
        "scores": lambda: map(builder.scores, groups),
        "confusion": lambda: map(builder.confusion, arms),
        "predictions": lambda: builder.predictions(Store(folder).read_predictions),
    }
    for name in stale:
        rest = iter(parts[name]())
        first = next(rest)
        # Without Arrow's own schema in the file, coded texts are read back as plain texts.
        with (
            files.replacing(table_path(folder, name)) as draft,
            pq.ParquetWriter(
                draft,
                first.schema,
                compression="zstd",
                store_schema=False,
                write_batch_size=_ROWS_PER_BATCH,
            ) as writer,
        ):
            for part in chain([first], rest):
                writer.write_table(part)
            pages = checksum(draft, draft.stat().st_size)
            writer.add_key_value_metadata({STAMP: mark(snapshot.stamp), CHECKSUM: pages})
