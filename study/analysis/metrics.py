"""The metrics beside accuracy: of one final run in one cell, and over seeds."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from amccore.evaluation.metrics import AUROC, OF_CONFUSION, OF_SCORES, RANGES
from study.analysis.statistics import Estimate, bounded_mean, mean_accuracy
from study.storage.plan import Arm, Plan
from study.storage.records import Run


def metric_names(plan: Plan) -> list[str]:
    return [*OF_CONFUSION, *_recorded(plan)]


def _recorded(plan: Plan) -> dict[str, str]:
    """The names of the metrics that records hold, with their keys there."""
    built_in = [*OF_SCORES, AUROC] if plan.has_unknown_signals else OF_SCORES
    return {name: name for name in built_in} | {plan.code[k].function: k for k in plan.metrics}


class ArmScores:
    """An arm's scores as columns: one row for each final run and each cell that it was scored in."""

    def __init__(self, plan: Plan, arm: Arm, runs: Sequence[Run]) -> None:
        self.arm, self.runs, self.cells = arm, runs, plan.cells_of(arm)
        self._ids = [cell.id for cell in self.cells]
        scored = np.array([[cell in run.scores for cell in self._ids] for run in runs], bool)
        self.run_of, self.cell_of = np.nonzero(scored.reshape(len(runs), len(self.cells)))
        """Each row's place in `runs` and in `cells`."""
        classes = len(arm.signal.modulations)
        flat = chain.from_iterable(run.scores.get(cell, ()) for run in runs for cell in self._ids)
        counts = np.fromiter(flat, int).reshape(-1, classes, classes)
        self.confusions = counts.astype(np.min_scalar_type(counts.max(initial=0)))
        """Counts of shape (rows, true class, predicted class), in the least type that holds them."""
        self.frames = np.array([plan.frames_in(cell) for cell in self.cells], int)[self.cell_of]
        self.correct = counts.trace(axis1=1, axis2=2)
        self.metrics = {name: metric(counts) for name, metric in OF_CONFUSION.items()}
        """NaN where a run has no value."""
        recorded = [r.metrics.get(cell, {}) for r in runs for cell in self._ids if cell in r.scores]
        for name, key in _recorded(plan).items():
            self.metrics[name] = np.array([each.get(key) for each in recorded], float)

    @cached_property
    def rows_by_cell(self) -> dict[str, np.ndarray]:
        order = self.cell_of.argsort(kind="stable")
        starts = np.searchsorted(self.cell_of[order], np.arange(1, len(self.cells)))
        return dict(zip(self._ids, np.split(order, starts), strict=True))


def over_seeds(name: str, values: Sequence[float], frames: float) -> Estimate | None:
    """None unless every seed has a value. `frames` are those that each seed adds."""
    if not values or math.isnan(sum(values)):
        return None
    if name in ("balanced_accuracy", "macro_f1"):
        return mean_accuracy(values, frames)
    return bounded_mean(values, *RANGES.get(name, (-math.inf, math.inf)))
