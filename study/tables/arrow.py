"""Putting Arrow tables together."""

from collections.abc import Sequence

import pyarrow as pa

from study.tables import columns as c
from study.tables.columns import Row, Types

_ARROW = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def typed(rows: Sequence[Row], types: Types) -> pa.Table:
    return pa.table(
        {n: pa.array(c.column(rows, n, kind), _ARROW[kind]) for n, kind in types.items()}
    )


def beside(*parts: pa.Table) -> pa.Table:
    return pa.table({name: part[name] for part in parts for name in part.column_names})


def coded(table: pa.Table) -> pa.Table:
    """Repeating an index in place of a text is several times quicker, and is stored the same."""
    whole = table.combine_chunks()
    columns = (x.dictionary_encode() if x.type == pa.string() else x for x in whole.columns)
    return pa.table(dict(zip(whole.column_names, columns, strict=True)))
