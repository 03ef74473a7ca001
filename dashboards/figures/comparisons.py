"""Paired differences from the baseline."""

from collections.abc import Iterator

from dashboards.figures import spec as s
from dashboards.sources import Study
from study.findings.verdicts import VERDICTS, method_note

_METRICS = {
    "accuracy": "Accuracy less the baseline's (points); right is better",
    "mismatch_loss": "Mismatch loss less the baseline's (points); left is better",
}


def verdict_marks() -> s.Spec:
    """Return the colour and the shape of the field `verdict`."""
    ranges = {"color": [*s.COLOURS[:3], "#777777"], "shape": [*s.SHAPES[1:4], "circle"]}
    return {
        channel: s.label("verdict", scale={"domain": list(VERDICTS), "range": values})
        for channel, values in ranges.items()
    }


def paired_differences(study: Study) -> Iterator[s.Figure]:
    """Yield a figure of the differences from the baseline for each metric, in percentage points."""
    for metric, title in _METRICS.items():
        data = study.comparisons.dropna(subset="difference")
        data = data[data["metric"] == metric].copy()
        if data.empty:
            continue
        several = data.duplicated(["series", "test"]).any()
        data["row"] = data["series"] + " against " + data["baseline"] if several else data["series"]
        data["panel"] = "test: " + data["test"]
        data, rows = s.first(data, "row", s.MOST_ROWS, "series")
        data, note = s.first(data, "panel", 9, "test conditions")
        data[["difference", "ci_low", "ci_high"]] *= 100
        data = data[
            ["panel", "row", "baseline", "verdict", "difference", "ci_low", "ci_high", "p_value"]
        ]
        marks = verdict_marks()
        row = {"y": s.label("row"), "color": marks["color"]}
        axis = title.split("; ")
        layers = [
            {"mark": {"type": "rule", "color": "#999999"}, "encoding": {"x": {"datum": 0}}},
            {
                "mark": {"type": "rule", "strokeWidth": 2},
                "encoding": {**row, "x": s.number("ci_low", axis[0]), "x2": {"field": "ci_high"}},
            },
            {
                "mark": {"type": "point", "filled": True, "size": 70, "opacity": 1},
                "encoding": {
                    **row,
                    "x": s.number("difference", axis[0], axis={"titleFontSize": 10}),
                    "shape": marks["shape"],
                    "tooltip": s.tips("row", "baseline", "difference", "p_value", "verdict"),
                },
            },
        ]
        yield s.figure(
            f"{title}. {method_note(study.plan)} A side that lost seeds can only be worse.{rows}{note}",
            data,
            s.panels(data, {"width": 240, "height": {"step": 22}, "layer": layers}),
        )
