"""What all figures share. A figure is a Vega-Lite specification.

Users' text goes only into data, never into a field name, title or expression.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

Spec = dict[str, Any]

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
"""These are from Okabe and Ito's palette, which colour-blind readers tell apart."""
REFERENCE = "#000000"
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
MOST_PANELS = 30
MOST_ROWS = 60
MOST_POINTS = 4000
WHOLE_NUMBERS = {"tickCount": 5, "labelExpr": "datum.value % 1 ? '' : format(datum.value, 'd')"}
SNR_TITLES = {"snr_db": "SNR (dB)", "ebn0_db": "Eb/N0 (dB)"}

_CONFIG = {
    "font": "Liberation Sans, Arial, sans-serif",
    "view": {"stroke": "#d0d0d0"},
    "axis": {
        "gridColor": "#eeeeee",
        "labelFontSize": 11,
        "titleFontSize": 12,
        "labelLimit": 420,
        "labelSeparation": 6,
    },
    "legend": {"orient": "top", "labelFontSize": 12, "labelLimit": 420, "columns": 3},
    "header": {"labelFontSize": 12, "labelLimit": 260, "labelFontWeight": "bold"},
}


@dataclass(frozen=True)
class Figure:
    caption: str
    spec: Spec


def figure(caption: str, data: pd.DataFrame, spec: Spec) -> Figure:
    """Return a figure of `spec`, with the rows of `data` embedded in it."""
    values = json.loads(data.to_json(orient="records", double_precision=10))
    return Figure(caption, {"data": {"values": values}, "config": _CONFIG, **spec})


def number(field: str, title: str | None, **more: Any) -> Spec:
    """Return the encoding of a quantitative field."""
    return {"field": field, "type": "quantitative", "title": title, **more}


def fraction(
    field: str, title: str | None = "Accuracy", *, zero: bool = False, **more: Any
) -> Spec:
    """Return the encoding of a field from 0 to 1, whose axis is in percent."""
    return number(field, title, **{"axis": {"format": ".2~%"}, "scale": {"zero": zero}, **more})


def label(field: str, title: str | None = None, **more: Any) -> Spec:
    """Return the encoding of a nominal field, whose values keep the order of the data."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **more}


def tips(*texts: str, **fractions: str) -> list[Spec]:
    """Return a tooltip of the fields `texts`, and of `fractions` (field=title) in percent."""
    return [
        *({"field": field, "type": "nominal"} for field in texts),
        *(number(field, title, format=".1%") for field, title in fractions.items()),
    ]


def panels(data: pd.DataFrame, inner: Spec, columns: int = 3, **more: Any) -> Spec:
    """One panel for each value of the data's `panel`; a line break in it breaks the heading."""
    data["panel_number"] = pd.factorize(data["panel"])[0]
    facet = {
        **label("panel"),
        "sort": {"field": "panel_number", "op": "min"},
        "header": {"labelExpr": "split(datum.value, '\\n')"},
    }
    return {"facet": facet, "columns": columns, "spec": inner, **more}


def first(data: pd.DataFrame, column: str, most: int, what: str) -> tuple[pd.DataFrame, str]:
    """The rows of the first `most` values of a column, and a sentence if any are left out."""
    values = data[column].unique()
    note = ""
    if len(values) > most:
        note = f" Only the first {most} of {len(values):,} {what} are drawn."
    return data[data[column].isin(values[:most])].copy(), note


def thinned(data: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return at most `MOST_POINTS` random rows, and a sentence if any are left out."""
    if len(data) <= MOST_POINTS:
        return data, ""
    note = f" A random {MOST_POINTS:,} of {len(data):,} points are drawn."
    return data.sample(MOST_POINTS, random_state=0).sort_index(), note


def in_groups(values: Sequence[str], size: int) -> Iterator[list[str]]:
    """Split `values`, in order and as evenly as possible, into groups of at most `size`."""
    groups = -(-len(values) // size)
    for n in range(groups):
        yield list(values[n * len(values) // groups : (n + 1) * len(values) // groups])
