"""Accuracy against each impairment, or argument of a user's function, that the cells sweep."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from amccore.signals.keys import NUMBERS
from dashboards.figures import spec as s
from dashboards.sources import Study
from study.storage.plan import digest

_MOST_PANELS = 12


def sweeps(study: Study) -> Iterator[s.Figure]:
    """Yield a figure of accuracy for each impairment or user's argument that the cells sweep."""
    signals = {cell.id: cell.signal for cells in study.plan.cells.values() for cell in cells}
    keys_by_cell = {c: each.study_keys | each.in_effect().study_keys for c, each in signals.items()}
    steps = (step for signal in signals.values() for step in signal.user_steps)
    own = sorted({name for step in steps for name, _ in step.arguments})
    for key in (*NUMBERS, "added_snr_db", *own):
        data = study.summary.merge(_swept_cells(study, keys_by_cell, key), on=["arm", "cell"])
        data = data.drop_duplicates(["arm", "cell"])
        if not data.empty:
            yield _figure(data, key)


def _swept_cells(study: Study, keys_by_cell: dict[str, dict[str, Any]], key: str) -> pd.DataFrame:
    """Those of an arm's cells that differ from another in `key` alone; each such group is a line."""
    rows = []
    for arm in study.plan.scored:
        cells = study.plan.cells_of(arm)
        keys = [keys_by_cell[cell.id] for cell in cells]
        for cell, values in (
            zip(cells, keys, strict=True) if len({x.get(key) for x in keys}) > 1 else ()
        ):
            if type(size := values.get(key, "")) in (int, float) and math.isfinite(size):
                rest = {k: str(v) for k, v in values.items() if k != key}
                parts = [part for part in cell.text.split(", ") if not part.startswith(f"{key}=")]
                own = f"{key}=" in cell.text
                rows.append([arm.id, cell.id, size, digest(rest), ", ".join(parts), own])
    found = pd.DataFrame(rows, columns=["arm", "cell", "size", "rest", "panel", "own"])
    found = found[found.groupby(["arm", "rest"])["size"].transform("nunique") > 1]
    # A cell of another entry may lie on the line too; the sweep's own cells give its name.
    by_name = found.sort_values("own", ascending=False, kind="stable")
    return found.assign(panel=by_name.groupby("rest")["panel"].transform("first"))


def _figure(data: pd.DataFrame, key: str) -> s.Figure:
    data = data.assign(panel="test: " + data["panel"].replace("", "as trained"))
    data, lines = s.first(data, "series", len(s.COLOURS), "series")
    data, note = s.first(data, "panel", _MOST_PANELS, "panels")
    data["line"] = data["arm"] + data["rest"]
    data = data[["panel", "series", "line", "size", "accuracy", "ci_low", "ci_high"]]
    tips = s.tips("series", "size", accuracy="mean", ci_low="from", ci_high="to")
    inner = {
        "width": 270,
        "height": 200,
        "encoding": {
            "x": s.number("size", key, scale={"zero": False, "nice": False, "padding": 8}),
            "color": s.label(
                "series", scale={"range": list(s.COLOURS)}, legend={"symbolOpacity": 1}
            ),
            "detail": {"field": "line"},
        },
        "layer": [
            {
                "transform": [{"filter": "isValid(datum.ci_low)"}],
                "mark": {"type": "area", "opacity": 0.13},
                "encoding": {"y": s.fraction("ci_low"), "y2": {"field": "ci_high"}},
            },
            {
                "mark": {"type": "line", "point": True},
                "encoding": {"y": s.fraction("accuracy"), "tooltip": tips},
            },
        ],
    }
    caption = f"Against {key}. Lines are means, and bands 95 % intervals over seeds."
    return s.figure(caption + lines + note, data, s.panels(data, inner))
