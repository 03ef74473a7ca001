"""Accuracy against size and arithmetic. Only fully trained runs count."""

from collections.abc import Iterator

import pandas as pd

from dashboards.figures import spec as s
from dashboards.sources import Study
from study.analysis.selection import pareto_front
from study.analysis.series import own_frames
from study.analysis.statistics import mean_accuracy

_COSTS = {"n_parameters": "Parameters", "macs": "MACs per frame"}


def methods_by_cost(study: Study) -> Iterator[s.Figure]:
    """Yield figures of each method's test accuracy against its parameters and its MACs."""
    costs = study.finals.groupby("arm")[list(_COSTS)].first().dropna().reset_index()
    contenders = study.summary[study.summary["ablated"].isna()]
    about = contenders[["arm", "variant", "train", "train_frames"]].drop_duplicates("arm")
    arms = about.merge(accuracies(study), on="arm").merge(costs, on="arm")
    arms["panel"] = "train: " + arms["train"]
    if arms["train_frames"].nunique() > 1:
        arms["panel"] += "\n" + arms["train_frames"].astype(str) + " frames"
    arms["name"] = arms["variant"]
    what = "Each method, averaged over its cells, with a 95 % interval over seeds"
    for figure in _figures(arms, "Test accuracy", what, True):
        yield s.Figure(f"{figure.caption} {study.failures_note}", figure.spec)


def accuracies(study: Study) -> pd.DataFrame:
    """Of each arm, over the seeds that were scored in all of its cells."""
    seeds = study.ask(
        "SELECT arm, avg(accuracy) AS accuracy FROM scores GROUP BY arm, seed "
        "QUALIFY count(*) = max(count(*)) OVER (PARTITION BY arm) ORDER BY arm, seed"
    )
    plan, rows = study.plan, []
    for arm, own in seeds.groupby("arm"):
        cells = [(cell, plan.frames_in(cell)) for cell in plan.cells_of(plan.arms[str(arm)])]
        found = mean_accuracy(list(own["accuracy"]), own_frames(cells, len(own)))
        rows.append((arm, found.mean, found.low, found.high))
    return pd.DataFrame(rows, columns=["arm", "accuracy", "ci_low", "ci_high"])


def trials_by_cost(study: Study) -> Iterator[s.Figure]:
    """Yield figures of each complete trial's validation accuracy against its parameters and MACs."""
    trials = study.trials[study.trials["status"] == "complete"].dropna(subset=list(_COSTS))
    trials = trials.assign(
        panel=trials["label"], name=trials["run_id"], accuracy=trials["val_accuracy"]
    )
    yield from _figures(trials, "Validation accuracy", "Each complete trial", False)


def _figures(points: pd.DataFrame, title: str, what: str, named: bool) -> Iterator[s.Figure]:
    for cost, cost_title in _COSTS.items():
        data = points.reindex(columns=["panel", "name", "accuracy", "ci_low", "ci_high"])
        data["cost"] = points[cost].astype(float)
        data = data[(data["cost"] > 0) & (data.groupby("panel")["cost"].transform("nunique") > 1)]
        if data.empty:
            continue
        data, note = s.first(data, "panel", 12, "panels")
        data["front"] = False
        for _, rows in data.groupby("panel"):
            merits = list(zip(rows["accuracy"], -rows["cost"], strict=True))
            data.loc[rows.index, "front"] = pareto_front(merits)
        others, thin = s.thinned(data[~data["front"]])
        data = pd.concat([data[data["front"]], others]).sort_index()
        few = named and data.groupby("panel").size().max() <= len(s.COLOURS)
        marks: s.Spec = {"tooltip": s.tips("name", "cost", accuracy="accuracy")}
        if few and data["name"].nunique() <= len(s.COLOURS):
            marks["color"] = s.label("name", scale={"range": list(s.COLOURS)})
            marks["shape"] = s.label("name", scale={"range": list(s.SHAPES)})
        on_front = [{"filter": "datum.front"}]
        layers: list[s.Spec] = [
            {
                "transform": on_front,
                "mark": {"type": "line", "interpolate": "step-after", "color": "#888888"},
            },
            {
                "transform": [{"filter": "isValid(datum.ci_low)"}],
                "mark": {"type": "rule", "color": "#555555"},
                "encoding": {"y": s.fraction("ci_low", title), "y2": {"field": "ci_high"}},
            },
            {
                "mark": {"type": "point", "filled": True, "size": 70, "color": s.COLOURS[0]},
                "encoding": marks,
            },
        ]
        if named and "color" not in marks:
            text = {"type": "text", "align": "left", "dx": 6, "dy": -7, "fontSize": 10}
            layers.append(
                {"transform": on_front, "mark": text, "encoding": {"text": {"field": "name"}}}
            )
        scale = {"type": "log", "padding": 16, "nice": False}
        encoding = {
            "x": s.number(
                "cost", cost_title, scale=scale, axis={"format": "~s", "labelOverlap": True}
            ),
            "y": s.fraction("accuracy", title, scale={"zero": False, "padding": 14}),
        }
        inner = {"width": 270, "height": 190, "encoding": encoding, "layer": layers}
        caption = (
            f"{what}, against {cost_title}. The line is the Pareto front of the means: nothing is "
            "both cheaper and more accurate."
        )
        yield s.figure(caption + note + thin, data, s.panels(data, inner))
