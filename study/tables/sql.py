"""SQL over the tables of one or more studies."""

import re
from collections.abc import Sequence

import duckdb

from study.storage.folder import Folder, distinct_names
from study.tables.freshness import TABLES, table_path


def connect(folders: Sequence[Folder]) -> duckdb.DuckDBPyConnection:
    """Each table is a view over all the studies; a column that a study lacks is null there."""
    # Left to itself, DuckDB downloads an extension when a query mentions one.
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    studies = distinct_names(folders) if len(folders) > 1 else [None]
    for name in TABLES:
        parts = (
            _select(folder, name, study) for folder, study in zip(folders, studies, strict=True)
        )
        database.execute(f"CREATE VIEW {name} AS {' UNION ALL BY NAME '.join(parts)}")
    return database


def _select(folder: Folder, table: str, study: str | None) -> str:
    # DuckDB reads a path as a pattern, and a folder called beta=1 as a partition.
    pattern = re.sub(r"[\[*?]", r"[\g<0>]", str(table_path(folder, table).resolve()))
    renamed = "" if study is None else f"REPLACE ({_literal(study)} AS study)"
    return f"SELECT * {renamed} FROM read_parquet({_literal(pattern)}, hive_partitioning = false)"


def _literal(text: str) -> str:
    """Views take no bound parameters."""
    return "'" + text.replace("'", "''") + "'"
