"""How the final runs learned."""

from collections.abc import Iterator

from dashboards.figures import spec as s
from dashboards.sources import Study

_MOST_SEEDS = 10
_MOST_EPOCHS = 60


def learning_curves(study: Study) -> Iterator[s.Figure]:
    """Yield a figure of the final runs' training and validation accuracy by epoch."""
    finals = study.finals[(study.finals["epochs_done"] > 1) & (study.finals["seed"] < _MOST_SEEDS)]
    if finals.empty:
        return
    finals, note = s.first(finals, "arm", s.MOST_PANELS, "arms")
    if study.plan.seeds > _MOST_SEEDS:
        note += f" Only the first {_MOST_SEEDS} seeds are drawn."
    data = study.ask(
        "SELECT label AS panel, seed, epoch, train_accuracy AS training, val_accuracy AS validation "
        "FROM epochs WHERE list_contains(?, run_id) AND (epoch - 1) % ? = 0",
        [list(finals["run_id"]), -(-int(finals["epochs_done"].max()) // _MOST_EPOCHS)],
    )
    inner = {
        "width": 200,
        "height": 130,
        "mark": {"type": "line", "strokeWidth": 1.2, "opacity": 0.8},
        "encoding": {
            "x": s.number("epoch", "Epoch", scale={"zero": False}, axis=s.WHOLE_NUMBERS),
            "y": s.fraction("value"),
            "color": s.label("key", scale={"range": [s.COLOURS[3], s.COLOURS[0]]}),
            "detail": {"field": "seed"},
        },
    }
    spec = s.panels(data, inner, 4, transform=[{"fold": ["training", "validation"]}])
    yield s.figure("One line for each seed. The best validation epoch is kept." + note, data, spec)
