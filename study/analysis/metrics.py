"""The metrics beside accuracy: of one final run in one cell, and over seeds."""

import math
from collections.abc import Sequence

import numpy as np

from amccore.evaluation.metrics import OF_CONFUSION, OF_SCORES, RANGES
from study.analysis.statistics import Estimate, bounded_mean, mean_accuracy
from study.storage.plan import Plan
from study.storage.records import Run


def metric_names(plan: Plan) -> list[str]:
    return [*OF_CONFUSION, *OF_SCORES, *(plan.code[key].function for key in plan.metrics)]


def metrics_of(plan: Plan, runs: Sequence[Run], cells: Sequence[str]) -> dict[str, np.ndarray]:
    """For each metric, its value for each run in the cell beside it; NaN where there is none."""
    found = {name: np.full(len(runs), math.nan) for name in metric_names(plan)}
    sizes = np.array([len(run.scores[cell]) for run, cell in zip(runs, cells, strict=True)], int)
    for size in np.unique(sizes):
        (rows,) = np.nonzero(sizes == size)
        counts = np.array([runs[row].scores[cells[row]] for row in rows.tolist()])
        for name, metric in OF_CONFUSION.items():
            found[name][rows] = metric(counts.reshape(len(rows), math.isqrt(size), -1))
    recorded = [run.metrics.get(cell, {}) for run, cell in zip(runs, cells, strict=True)]
    keys = {name: name for name in OF_SCORES} | {plan.code[k].function: k for k in plan.metrics}
    return found | {
        name: np.array([x.get(key) for x in recorded], float) for name, key in keys.items()
    }


def over_seeds(name: str, values: Sequence[float], frames: float) -> Estimate | None:
    """None unless every seed has a value. `frames` are those that each seed adds."""
    if not values or any(map(math.isnan, values)):
        return None
    if name in ("balanced_accuracy", "macro_f1"):
        return mean_accuracy(values, frames)
    return bounded_mean(values, *RANGES.get(name, (-math.inf, math.inf)))
