"""Which classes are taken for which."""

from collections.abc import Iterator

from dashboards.figures import spec as s
from dashboards.sources import Study

_MOST_MATRICES = 1000


def confusion_matrices(study: Study) -> Iterator[s.Figure]:
    """Yield one figure with a menu of the cells' confusion matrices, normalised by true class."""
    cells = study.summary[["arm", "cell", "label", "test", "is_reference", "accuracy"]]
    if cells.empty:
        return
    note = ""
    if len(cells) > _MOST_MATRICES:
        note = f" The first {_MOST_MATRICES:,} of {len(cells):,} are offered."
    cells = cells.head(_MOST_MATRICES).reset_index(drop=True).reset_index(names="matrix")
    counts = study.ask(
        "SELECT arm, cell, true_class, predicted_class, sum(count)::BIGINT AS count FROM confusion "
        "WHERE list_contains(?, arm) GROUP BY ALL ORDER BY ALL",
        [list(cells["arm"].unique())],
    ).merge(cells, on=["arm", "cell"])
    counts["fraction"] = counts["count"] / counts.groupby(["matrix", "true_class"])[
        "count"
    ].transform("sum")
    counts["fraction"] = counts["fraction"].round(4)
    pairs = ["true_class", "predicted_class", "fraction"]
    data = counts.groupby("matrix")[pairs].agg(list).reset_index()
    names = list(cells["label"] + " | test: " + cells["test"])
    data["panel"] = [names[matrix].replace(" | test: ", "\ntest: ") for matrix in data["matrix"]]
    # It opens on a cell with errors to look at.
    opening = ((cells["accuracy"] - 0.8).abs() + cells["is_reference"]).argmin()
    arms = (study.plan.arms[arm] for arm in cells["arm"].unique())
    scale = {"domain": list(dict.fromkeys(name for a in arms for name in a.signal.modulations))}
    inner = {
        "width": {"step": 44},
        "height": {"step": 36},
        "encoding": {
            "x": s.label("predicted_class", "Predicted", scale=scale, axis={"labelAngle": 0}),
            "y": s.label("true_class", "True", scale=scale),
        },
        "layer": [
            {
                "mark": "rect",
                "encoding": {
                    "color": s.number(
                        "fraction", None, scale={"scheme": "blues", "domain": [0, 1]}, legend=None
                    )
                },
            },
            {
                "mark": "text",
                "encoding": {
                    "text": s.number("fraction", None, format=".1%"),
                    "color": {
                        "condition": {"test": "datum.fraction > 0.55", "value": "white"},
                        "value": "black",
                    },
                },
            },
        ],
    }
    menu = {"input": "select", "name": "Cell ", "options": list(range(len(names))), "labels": names}
    spec = s.panels(
        data,
        inner,
        1,
        params=[{"name": "shown", "value": int(opening), "bind": menu}],
        transform=[{"filter": "datum.matrix == shown"}, {"flatten": pairs}],
    )
    yield s.figure(
        "The fraction of each true class in one cell, over all seeds." + note, data, spec
    )
