"""`amcstudy query`."""

import csv
import json
import math
import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from study.cli.spreadsheets import spreadsheet_text
from study.cli.terminal import say, show_table
from study.errors import BadInput
from study.storage.folder import Folder
from study.tables.freshness import TABLES
from study.tables.refreshing import ensure_tables
from study.tables.sql import connect

_MOST_TABLE_ROWS = 500


def show_query(paths: Sequence[Path], sql: str, output: str) -> None:
    """Run `sql` on the tables of the studies at `paths`; print it as `output`: table, csv or json."""
    folders = list({path.resolve(): Folder.existing(path) for path in paths}.values())
    for folder in folders:
        ensure_tables(folder)
    try:
        with connect(folders) as database:
            result = database.execute(sql)
            if result is None or result.description is None:
                raise BadInput("--sql: there is no query in it; try: FROM summary")
            names = _distinct([column[0] for column in result.description])
            {"table": _as_table, "csv": _as_csv, "json": _as_json}[output](names, _rows(result))
    except duckdb.Error as error:
        raise BadInput(f"--sql: {error}\nThe tables are {', '.join(TABLES)}.") from None


def _rows(result: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(_MOST_TABLE_ROWS + 1):
        yield from rows


def _distinct(names: list[str]) -> list[str]:
    """A join may give two columns one name, and a JSON object would lose one of them."""
    return [f"{n}_{names[:i].count(n)}" if n in names[:i] else n for i, n in enumerate(names)]


def _as_table(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    shown = [row for _, row in zip(range(_MOST_TABLE_ROWS), rows, strict=False)]
    show_table(names, ([f"{v:.6g}" if isinstance(v, float) else v for v in row] for row in shown))
    if next(rows, None) is not None:
        say(f"Only the first {_MOST_TABLE_ROWS} rows are shown; --format csv gives all.")


def _as_csv(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(map(spreadsheet_text, names))
    writer.writerows(map(spreadsheet_text, row) for row in rows)


def _json_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _json_value(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return float(value) if isinstance(value, Decimal) else value


def _as_json(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    print("[", end="")
    for number, row in enumerate(rows):
        record = _json_value(dict(zip(names, row, strict=True)))
        print("," if number else "", json.dumps(record, default=str), sep="\n", end="")
    print("\n]")
