"""SQL over the tables of one or more studies."""

import re
from collections.abc import Sequence

import duckdb

from study.folder import Folder
from study.tables.freshness import TABLES, table_path


def connect(folders: Sequence[Folder]) -> duckdb.DuckDBPyConnection:
    """Each table is a view over all the studies; a column that a study lacks is null there."""
    # Left to itself, DuckDB downloads an extension when a query mentions one.
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    for name in TABLES:
        paths = [_literal(str(table_path(folder, name).resolve())) for folder in folders]
        # A folder called beta=1 is no partition.
        options = "union_by_name = true, hive_partitioning = false"
        database.execute(
            f"CREATE VIEW {name} AS FROM read_parquet([{', '.join(paths)}], {options})"
        )
    return database


def _literal(path: str) -> str:
    """Views take no bound parameters, and DuckDB reads a path as a pattern."""
    return "'" + re.sub(r"[\[*?]", r"[\g<0>]", path).replace("'", "''") + "'"
