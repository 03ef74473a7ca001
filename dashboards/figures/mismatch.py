"""Training under one condition and testing under another."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from dashboards.figures import spec as s
from dashboards.sources import Study

_MOST_COLUMNS = 16
_MOST_BOX_PLOTS = 3


def heat_map(study: Study) -> Iterator[s.Figure]:
    """Yield a heat map of mean accuracy, by series or training condition and by test condition."""
    data = study.robustness.copy()
    if len(data) < 2:
        return
    data, note = s.first(data, "series", s.MOST_ROWS, "series")
    data, columns = s.first(data, "test", _MOST_COLUMNS, "test conditions")
    crossed = (
        data["train"].nunique() > 1 and not data.duplicated(["variant", "train", "test"]).any()
    )
    data["row"] = data["train"] if crossed else data["series"]
    data["panel"] = data["variant"] if crossed else ""
    low, high = data["mean_accuracy"].min(), data["mean_accuracy"].max()
    data["light"] = data["mean_accuracy"] > low + 0.55 * (high - low)
    data["text"] = (100 * data["mean_accuracy"]).map("{:.1f}".format)
    data = data[
        ["panel", "row", "test", "matched", "light", "text", "mean_accuracy", "ci_low", "ci_high"]
    ]
    colour = s.fraction(
        "mean_accuracy", axis=None, scale={"scheme": "cividis", "domain": [low, high]}
    )
    del colour["axis"]
    colour["legend"] = {"format": ".0%", "orient": "right"}
    inner = {
        "width": {"step": 58},
        "height": {"step": 30},
        "encoding": {
            "x": s.label("test", "Tested under", axis={"labelAngle": -30}),
            "y": s.label("row", "Trained under" if crossed else None),
            "tooltip": s.tips("row", "test", mean_accuracy="mean", ci_low="from", ci_high="to"),
        },
        "layer": [
            {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"color": colour}},
            {
                "mark": {
                    "type": "text",
                    "fontWeight": {"expr": "datum.matched ? 'bold' : 'normal'"},
                },
                "encoding": {
                    "text": {"field": "text"},
                    "color": {
                        "condition": {"test": "datum.light", "value": "black"},
                        "value": "white",
                    },
                },
            },
        ],
    }
    across = max(1, 12 // max(3, data["test"].nunique()))
    caption = "Accuracy in %, averaged over the SNRs. Bold: tested as trained." + note + columns
    sets = _test_sets(study.summary, ["series", "test_condition"])
    if sets.groupby(study.summary["test_condition"]).nunique().max() > 1:
        caption += " Test frames follow the training condition, so they differ within a column."
    yield s.figure(
        f"{caption} {study.failures_note}",
        data,
        s.panels(data, inner, across) if crossed else inner,
    )


def box_plots(study: Study) -> Iterator[s.Figure]:
    """Yield box plots of each series' accuracies, among series that were tested in the same cells."""
    summary = study.summary.drop_duplicates(["series", "cell"])
    alike = _test_sets(summary, ["series"])
    groups = (rows for _, rows in summary.groupby(alike, sort=False))
    wanted = (rows for rows in groups if rows["cell"].nunique() > 1 and not rows["matched"].all())
    return map(_box_plot, islice(wanted, _MOST_BOX_PLOTS))


def _test_sets(summary: pd.DataFrame, by: list[str]) -> "pd.Series[int]":
    """For each row, a number that stands for all the cells of its group."""
    cells = pd.Series(pd.util.hash_array(summary["cell"].to_numpy(object)), summary.index)
    return cells.groupby([summary[column] for column in by]).transform("sum")


def _box_plot(cells: pd.DataFrame) -> s.Figure:
    cells, note = s.first(cells, "series", s.MOST_ROWS, "series")
    groups = cells.groupby("series", sort=False)["accuracy"]
    quantiles = {"least": 0, "lower": 0.25, "median": 0.5, "upper": 0.75, "most": 1}
    data = (
        groups.size()
        .to_frame("cells")
        .assign(**{k: groups.quantile(q) for k, q in quantiles.items()})
    )
    layers = [
        {"mark": "rule", "encoding": {"x": s.fraction("least"), "x2": {"field": "most"}}},
        {
            "mark": {"type": "bar", "size": 13, "color": s.COLOURS[5]},
            "encoding": {"x": s.fraction("lower"), "x2": {"field": "upper"}},
        },
        {
            "mark": {"type": "tick", "size": 13, "thickness": 2, "color": "black", "opacity": 1},
            "encoding": {"x": s.fraction("median")},
        },
    ]
    encoding = {"y": s.label("series"), "tooltip": s.tips("cells", **{k: k for k in quantiles})}
    return s.figure(
        f"All were tested in the same {cells['cell'].nunique()} cells, matched and mismatched. Of their "
        "means over seeds, these are the median, quartiles and extremes." + note,
        data.reset_index(),
        {"width": 520, "height": {"step": 22}, "encoding": encoding, "layer": layers},
    )
