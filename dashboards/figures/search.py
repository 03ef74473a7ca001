"""What the searches tried and found. All of it is validation accuracy."""

from collections.abc import Iterator

import pandas as pd

from dashboards.figures import spec as s
from dashboards.sources import Study
from search_spaces.domains import Range, Values
from study.analysis.statistics import ALPHA

_TITLES = {"val_accuracy": "Validation accuracy", "worst_val_accuracy": "Worst validation accuracy"}
_KINDS = ["winner", "complete", "pruned"]
_MOST_PARAMETERS = 12


def _trials(study: Study) -> pd.DataFrame:
    """Return the trials without the parameters' columns, which may have any name."""
    trials = study.trials
    kind = trials["status"].where(~trials["selected"], "winner")
    return trials[["arm", "label", "trial", "status"]].assign(
        result=trials[study.plan.accuracy], kind=kind
    )


def _points(study: Study) -> s.Spec:
    colours, shapes = [s.COLOURS[1], s.COLOURS[0], "#999999"], ["diamond", "circle", "cross"]
    return {
        "y": s.fraction("result", _TITLES[study.plan.accuracy]),
        "color": s.label("kind", scale={"domain": _KINDS, "range": colours}),
        "shape": s.label("kind", scale={"domain": _KINDS, "range": shapes}),
        "tooltip": s.tips("label", "trial", result="accuracy"),
    }


def parameter_effects(study: Study) -> Iterator[s.Figure]:
    """One figure for each parameter, with a panel for each arm that searched it."""
    searched: dict[str, list[Values | Range]] = {}
    for arm in study.plan.searches:
        for dimension in arm.space.searched:
            searched.setdefault(dimension.name, []).append(dimension.domain)
    trials, draws = _trials(study), pd.DataFrame(study.draws(study.trials), study.trials.index)
    for name in draws.columns[:_MOST_PARAMETERS]:
        data = trials.assign(x=draws[name], panel=trials["label"]).dropna(subset="x")
        data, note = s.first(data, "panel", s.MOST_PANELS, "arms")
        data, thin = s.thinned(data[["panel", "label", "trial", "kind", "x", "result"]])
        if spans := [each for each in searched[name] if isinstance(each, Range)]:
            low = min(data["x"].min(), *(span.min for span in spans))
            high = max(data["x"].max(), *(span.max for span in spans))
            scale = {"domain": [float(low), float(high)], "padding": 8, "nice": False}
            scale |= {"type": "log"} if low > 0 and any(span.log for span in spans) else {}
            x = s.number("x", name, scale=scale, axis={"labelOverlap": True, "format": "~g"})
        else:
            x = {"field": "x", "type": "ordinal", "title": name, "axis": {"labelAngle": 0}}
        inner = {
            "width": 200,
            "height": 130,
            "mark": {"type": "point", "filled": True, "size": 55, "opacity": 0.85},
            "encoding": {"x": x, **_points(study)},
        }
        caption = f"Each trial by its {name}. A pruned trial is shown as far as it got."
        yield s.figure(caption + note + thin, data, s.panels(data, inner, 4))


def importance(study: Study) -> Iterator[s.Figure]:
    """Yield a bar chart of the parameters whose importance passes the permutation test."""
    rows = study.ask(
        "SELECT method AS panel, parameter, fraction, p_value AS p FROM importance WHERE p <= ?",
        [ALPHA],
    )
    if rows.empty:
        return
    data, note = s.first(rows, "panel", s.MOST_PANELS, "methods")
    inner = {
        "width": 220,
        "mark": {"type": "bar", "color": s.COLOURS[0]},
        "encoding": {
            "x": s.fraction("fraction", "Variance explained", scale={"domain": [0, 1]}),
            "y": s.label("parameter"),
            "tooltip": s.tips("parameter", "p", fraction="explained"),
        },
    }
    caption = (
        "The variance of the trials' ranks that each parameter explains by itself. Only parameters "
        "that beat shuffled results are drawn. A pruned trial counts as far as it got."
    )
    yield s.figure(caption + note, data, s.panels(data, inner))


def progress(study: Study) -> Iterator[s.Figure]:
    """Yield a figure of each search's trials in order, with the best result so far."""
    trials = _trials(study)
    if trials.empty:
        return
    complete = trials["result"].where(trials["status"] == "complete")
    trials["best"] = complete.groupby(trials["arm"]).cummax().groupby(trials["arm"]).ffill()
    data, note = s.first(trials.assign(panel=trials["label"]), "panel", s.MOST_PANELS, "arms")
    data, thin = s.thinned(data[["panel", "label", "trial", "kind", "result", "best"]])
    inner = {
        "width": 200,
        "height": 130,
        "encoding": {"x": s.number("trial", "Trial", axis=s.WHOLE_NUMBERS)},
        "layer": [
            {
                "mark": {"type": "line", "interpolate": "step-after", "color": "#444444"},
                "encoding": {"y": s.fraction("best", _TITLES[study.plan.accuracy])},
            },
            {"mark": {"type": "point", "filled": True, "size": 45}, "encoding": _points(study)},
        ],
    }
    yield s.figure("Each trial, and the best so far." + note + thin, data, s.panels(data, inner, 4))
