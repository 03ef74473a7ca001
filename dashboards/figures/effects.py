"""Accuracy against the values of each gridded or ablated parameter."""

from collections.abc import Iterator

import pandas as pd

from dashboards.figures import spec as s
from dashboards.figures.comparisons import verdict_marks
from dashboards.sources import Study
from study.findings.verdicts import title

_MOST_PARAMETERS = 8
_MOST_PANELS = 9
_OWN_AXES = {"scale": {"x": "independent", "y": "independent"}}
_LETTERS_ALONG_AN_AXIS = 30


def against_values(study: Study) -> Iterator[s.Figure]:
    """Yield two figures for each parameter: the accuracies, and their paired differences."""
    effects = study.ask("FROM effects WHERE difference IS NOT NULL AND NOT is_reference")
    for parameter in effects["parameter"].unique()[:_MOST_PARAMETERS]:
        rows = effects[effects["parameter"] == parameter].copy()
        rows["panel"] = rows["baseline"] + "\ntest: " + rows["test"]
        rows = rows.sort_values("matched", ascending=False, kind="stable")
        rows, note = s.first(rows, "panel", _MOST_PANELS, "panels")
        if (rows["metric"] == "accuracy").any():
            yield _accuracies(study, rows[rows["metric"] == "accuracy"], title(parameter), note)
        yield _differences(study, rows, title(parameter), note)


def _in_order(rows: pd.DataFrame, name: str) -> s.Spec:
    values = pd.Series(rows["value"].unique())
    order = pd.to_numeric(values, errors="coerce").sort_values(kind="stable").index
    fits = values.str.len().max() * len(values) <= _LETTERS_ALONG_AN_AXIS
    return s.label("value", name, sort=list(values[order]), axis={"labelAngle": 0 if fits else -35})


def _accuracies(study: Study, rows: pd.DataFrame, name: str, note: str) -> s.Figure:
    moved = rows[["panel", "series", "test", "value"]].assign(kind="other values")
    references = rows[["panel", "baseline", "test", "reference"]].drop_duplicates()
    references = references.set_axis(moved.columns[:-1], axis=1).assign(kind="reference")
    means = study.ask("SELECT series, test, mean_accuracy, ci_low, ci_high FROM robustness")
    data = pd.concat([moved, references]).merge(means, on=["series", "test"])
    kinds = ["reference", "other values"]
    colour = s.label("kind", scale={"domain": kinds, "range": [s.REFERENCE, s.COLOURS[0]]})
    layers = [
        {"mark": "rule", "encoding": {"y": s.fraction("ci_low"), "y2": {"field": "ci_high"}}},
        {
            "mark": {"type": "point", "filled": True, "size": 70, "opacity": 1},
            "encoding": {
                "y": s.fraction("mean_accuracy"),
                "tooltip": s.tips("series", mean_accuracy="mean", ci_low="from", ci_high="to"),
            },
        },
    ]
    encoding = {"x": _in_order(data, name), "color": colour}
    inner = {"width": 220, "height": 150, "encoding": encoding, "layer": layers}
    return s.figure(
        f"{name}: test accuracy at each value, averaged over the SNRs, with 95 % intervals over "
        f"seeds.{note} {study.failures_note}",
        data,
        s.panels(data, inner, resolve=_OWN_AXES),
    )


def _differences(study: Study, rows: pd.DataFrame, name: str, note: str) -> s.Figure:
    figures = ["difference", "ci_low", "ci_high"]
    data = rows[["panel", "series", "value", "reference", "seeds", "verdict", *figures]].copy()
    data[figures] *= 100
    margin, axis = 100 * study.plan.margin, "Difference (points)"
    marks = verdict_marks()
    place = {"x": _in_order(data, name), "color": marks["color"]}
    once = [{"aggregate": [{"op": "count", "as": "rows"}]}]
    layers = [
        {
            "transform": once,
            "mark": {"type": "rect", "color": "#999999", "opacity": 0.18},
            "encoding": {"y": {"datum": -margin, "type": "quantitative"}, "y2": {"datum": margin}},
        },
        {
            "transform": once,
            "mark": {"type": "rule", "color": "#999999"},
            "encoding": {"y": {"datum": 0}},
        },
        {
            "mark": {"type": "rule", "strokeWidth": 2},
            "encoding": {**place, "y": s.number("ci_low", axis), "y2": {"field": "ci_high"}},
        },
        {
            "mark": {"type": "point", "filled": True, "size": 70, "opacity": 1},
            "encoding": {
                **place,
                **marks,
                "y": s.number("difference", axis, scale={"padding": 12, "nice": False}),
                "tooltip": s.tips("series", "reference", "difference", "seeds", "verdict"),
            },
        },
    ]
    inner = {"width": 220, "height": 150, "layer": layers}
    return s.figure(
        f"{name}: each value less the reference that heads its panel, paired by seed. An interval "
        f"within the grey margin means equivalent. The worst case is each seed's lowest cell.{note}",
        data,
        s.panels(data, inner, resolve=_OWN_AXES),
    )
