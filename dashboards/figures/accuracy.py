"""Accuracy against SNR."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dashboards.figures import spec as s
from dashboards.sources import Study

_MOST_FIGURES = 6
_MOST_PANELS = 12


def accuracy_curves(study: Study) -> Iterator[s.Figure]:
    """Yield figures of accuracy against SNR, with a panel for each test condition."""
    about = study.robustness[["series", "test_condition", "train", "level"]]
    data = study.summary.drop(columns="train").merge(about, on=["series", "test_condition"])
    data["db"] = data["test_snr_db"].where(data["level"] == "snr_db", data["test_ebn0_db"])
    data = data[np.isfinite(data["db"])]
    data = data[data.groupby(["series", "test_condition"])["db"].transform("size") > 1].copy()
    if data.empty:
        return
    trained_models = data[~data["is_reference"]]
    trained = data["train"] + _sizes(data)
    data["panel"] = "test: " + data["test_condition"]
    # With one method, its training conditions are what is compared; otherwise the methods are.
    by_training = trained_models["variant"].nunique() <= 1 and trained.nunique() > 1
    data["colour"] = "train: " + trained if by_training else data["variant"]
    if not by_training and trained.nunique() > 1:
        data["panel"] = "train: " + trained + "\n" + data["panel"]
    data["black"] = data["is_reference"] & (not by_training) & (not trained_models.empty)
    parts = [
        (snr_key, part[part["colour"].isin(colours) | part["black"]])
        for snr_key, part in data.groupby("level", sort=False)
        for colours in s.in_groups(list(part[~part["black"]]["colour"].unique()), len(s.COLOURS))
    ]
    for number, (snr_key, part) in enumerate(parts[:_MOST_FIGURES], 1):
        more = len(parts) - number if number == _MOST_FIGURES else 0
        yield _figure(study, part, str(snr_key), more)


def _sizes(data: pd.DataFrame) -> "pd.Series[str] | str":
    several = data["train_frames"].nunique() > 1 and data["train_sha256"].isna().all()
    return ", " + data["train_frames"].astype(str) + " frames" if several else ""


def _figure(study: Study, data: pd.DataFrame, snr_key: str, more: int) -> s.Figure:
    data, note = s.first(data, "panel", _MOST_PANELS, "panels")
    if more:
        note += f" {more} more groups of lines are in the tables only."
    shown = ["panel", "colour", "series", "db", "is_reference"]
    seeds = study.ask(
        "SELECT arm, cell, accuracy AS one_seed FROM scores WHERE list_contains(?, arm) "
        "ORDER BY arm, cell, seed",
        [list(data["arm"].unique())],
    )
    seeds, thin = s.thinned(seeds.merge(data, on=["arm", "cell"])[[*shown, "one_seed"]])
    black = list(data[data["black"]]["colour"].unique())
    coloured = [name for name in data["colour"].unique() if name not in black]
    domain = coloured + black
    colours = [*s.COLOURS[: len(coloured)], *[s.REFERENCE] * len(black)]
    shapes = [*s.SHAPES[: len(coloured)], *["stroke"] * len(black)]
    mean = [{"filter": "isValid(datum.accuracy)"}]
    layers = [
        {
            "transform": [{"filter": "isValid(datum.ci_low)"}],
            "mark": {"type": "area", "opacity": 0.13},
            "encoding": {"y": s.fraction("ci_low"), "y2": {"field": "ci_high"}},
        },
        {
            "transform": [{"filter": "isValid(datum.one_seed)"}],
            "mark": {"type": "circle", "size": 9, "opacity": 0.55},
            "encoding": {"y": s.fraction("one_seed")},
        },
        {
            "transform": mean,
            "mark": {"type": "line", "strokeWidth": 1.8},
            "encoding": {
                "y": s.fraction("accuracy"),
                "strokeDash": {
                    "condition": {"test": "datum.is_reference", "value": [5, 3]},
                    "value": [],
                },
            },
        },
        {
            "transform": mean,
            "mark": {"type": "point", "filled": True, "size": 36, "opacity": 1},
            "encoding": {
                "y": s.fraction("accuracy"),
                "shape": s.label("colour", scale={"domain": domain, "range": shapes}),
                "tooltip": s.tips("series", "db", accuracy="mean", ci_low="from", ci_high="to"),
            },
        },
    ]
    legend = {"symbolOpacity": 1, "symbolStrokeWidth": 2, "symbolSize": 110}
    encoding = {
        "x": s.number(
            "db", s.SNR_TITLES[snr_key], scale={"zero": False, "nice": False, "padding": 8}
        ),
        "color": s.label("colour", scale={"domain": domain, "range": colours}, legend=legend),
        "detail": {"field": "series"},
    }
    rows = pd.concat([data[[*shown, "accuracy", "ci_low", "ci_high"]], seeds])
    caption = "Lines are means, bands 95 % intervals over seeds, and small dots single seeds."
    if data["is_reference"].any():
        caption += (
            " Dashed: the Bayes classifier for the training condition; no bound under mismatch."
        )
    inner = {"width": 270, "height": 200, "encoding": encoding, "layer": layers}
    return s.figure(f"{caption}{note}{thin} {study.failures_note}", rows, s.panels(rows, inner))
