"""The tables of a snapshot, in Arrow."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from study.analysis.comparisons import Comparison
from study.analysis.evidence import Evidence
from study.analysis.metrics import ArmScores, metric_names, over_seeds
from study.analysis.robustness import Matched, robustness
from study.analysis.selection import (
    best_so_far,
    merit,
    pareto_front,
    selected,
    standing_winners,
    superseded,
)
from study.analysis.series import (
    Curve,
    Series,
    by_arm,
)
from study.analysis.statistics import Estimate, mean_accuracy
from study.analysis.stress import standing
from study.findings import findings
from study.storage.plan import Arm, Cell
from study.storage.records import Run, Snapshot
from study.tables import columns as c
from study.tables.arrow import beside, coded, typed
from study.tables.columns import Row, Types
from study.tables.predictions import prediction_rows
from study.tables.stress import stress_row


def _interval(estimate: Estimate | None, name: str, prefix: str = "") -> Row:
    if estimate is None:
        return {}
    return {name: estimate.mean, f"{prefix}ci_low": estimate.low, f"{prefix}ci_high": estimate.high}


class Builder:
    """Arms and cells are described once each, and repeated by index."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.plan = snapshot, snapshot.plan
        self._evidence = Evidence(snapshot, standing_winners(snapshot))
        self.finals, self._series = self._evidence.finals, self._evidence.series
        self._grid_types = c.parameter_types(arm.grid for arm in self.plan.arms.values())
        self._grid_types.pop("model", None)
        self.scored = [self.plan.arms[arm] for arm in self.finals]
        series_of = {arm: series.label for arm, series in by_arm(self._series).items()}
        self._arm_rows = {
            a.id: self._arm_row(a, series_of.get(a.id)) for a in self.plan.all_arms.values()
        }
        self._arm_numbers = {arm: n for n, arm in enumerate(self._arm_rows)}
        cells = [cell for group in self.plan.cells.values() for cell in group]
        self._cell_numbers = {id(cell): n for n, cell in enumerate(cells)}
        trained = [arm.signal for arm in self.plan.all_arms.values()]
        conditions = c.condition_types([*trained, *(cell.signal for cell in cells)])
        self._train_types = c.TRAIN | c.prefixed("train", c.condition_types(trained))
        self._test_types = c.TEST | c.prefixed("test", conditions)
        self._cell_table = typed([_cell_row(cell) for cell in cells], self._test_types)

    def _arm_row(self, arm: Arm, series: str | None) -> Row:
        return {
            **c.parameter_columns(arm.grid),
            "study": self.plan.name,
            "arm": arm.id,
            "label": arm.label,
            "method": arm.method,
            "model": arm.model.name,
            "series": series,
            "variant": arm.variant,
            "ablated": arm.ablation and arm.ablation.parameter,
            "is_reference": arm.is_reference,
            "given_channel": arm.is_given_channel,
            "train": arm.train,
            "train_frames": arm.train_frames,
            **c.prefixed("train", c.condition_values(arm.signal)),
        }

    @cached_property
    def _arm_table(self) -> pa.Table:
        return typed(
            list(self._arm_rows.values()), c.ARM | c.SERIES | self._grid_types | self._train_types
        )

    def _arms(self, arms: Sequence[str]) -> pa.Table:
        return self._arm_table.take(np.array([self._arm_numbers[arm] for arm in arms], int))

    def _cells(self, cells: Sequence[Cell]) -> pa.Table:
        return self._cell_table.take(
            np.array([self._cell_numbers[id(cell)] for cell in cells], int)
        )

    def runs(self) -> pa.Table:
        snapshot, arms = self.snapshot, self.plan.all_arms
        chosen, best, left_out = selected(snapshot), best_so_far(snapshot), superseded(snapshot)
        on_front: dict[str, bool] = {}
        for search in self.plan.searches:
            done = [run for run in self.snapshot.trials(search.id) if run.status == "complete"]
            front = pareto_front([merit(self.plan, run) for run in done])
            on_front.update(zip((run.id for run in done), front, strict=True))
        rows = [
            {
                **self._arm_rows[run.arm],
                **{name: getattr(run, name, None) for name in c.RUN},
                **c.parameter_columns(arms[run.arm].space.completed(run.settings)),
                "run_id": run.id,
                "selected": run.id in chosen,
                "best_so_far": run.id in best,
                "superseded": run.id in left_out,
                "pareto": on_front.get(run.id),
                "val_accuracy": run.objective("val_accuracy"),
                "worst_val_accuracy": run.objective("worst_val_accuracy"),
                "best_epoch": run.best_epoch and run.best_epoch.epoch,
                "epochs_done": len(run.epochs),
                "precision_used": run.precision,
            }
            for run in snapshot.ordered
        ]
        spaces = [arm.space for arm in arms.values()]
        declared = [space.fixed for space in spaces]
        declared += [dict.fromkeys(d.columns, d.default) for s in spaces for d in s.dimensions]
        # A grid over all layers at once has a column of its own, beside those of the layers.
        parameters = self._grid_types | c.parameter_types(declared)
        return typed(rows, c.ARM | c.RUN | parameters | self._train_types)

    def epochs(self) -> pa.Table:
        left_out = superseded(self.snapshot)
        runs = [run for run in self.snapshot.ordered if run.id not in left_out]
        ids = typed(
            [{"run_id": r.id, "stage": r.stage, "seed": r.seed} for r in runs],
            {"run_id": str, "stage": str, "seed": int},
        )
        arms = self._arms([run.arm for run in runs]).select([*c.ARM, *self._grid_types, "train"])
        each = np.repeat(np.arange(len(runs)), [len(run.epochs) for run in runs])
        epochs = typed([vars(epoch) for run in runs for epoch in run.epochs], c.EPOCH)
        return beside(beside(arms, ids).take(each), epochs)

    @cached_property
    def _scores(self) -> dict[str, ArmScores]:
        return {arm.id: ArmScores(self.plan, arm, self.finals[arm.id]) for arm in self.scored}

    def scores(self, arms: Sequence[Arm]) -> pa.Table:
        def of(scores: ArmScores) -> pa.Table:
            metrics = {name: pa.array(x, from_pandas=True) for name, x in scores.metrics.items()}
            return beside(self._counts(scores), pa.table(metrics))

        return pa.concat_tables(of(self._scores[arm.id]) for arm in arms)

    def _counts(self, scores: ArmScores) -> pa.Table:
        ids = typed(
            [{"run_id": r.id, "seed": r.seed} for r in scores.runs], {"run_id": str, "seed": int}
        )
        counts = (scores.frames, scores.correct, scores.correct / scores.frames)
        return beside(
            self._arms([scores.arm.id]).take(np.zeros_like(scores.run_of)),
            ids.take(scores.run_of),
            self._cells(scores.cells).take(scores.cell_of),
            pa.table(dict(zip(c.SCORE, counts, strict=True))),
        )

    def confusion(self, arm: Arm) -> pa.Table:
        names, counts = (
            pa.array(arm.signal.modulations, pa.string()),
            self._scores[arm.id].confusions,
        )
        score, true, predicted = np.nonzero(counts)
        pairs = (
            pa.DictionaryArray.from_arrays(true.astype(np.int32), names),
            pa.DictionaryArray.from_arrays(predicted.astype(np.int32), names),
            counts[score, true, predicted].astype(np.int64),
        )
        repeated = coded(self._counts(self._scores[arm.id])).take(score)
        return beside(repeated, pa.table(dict(zip(c.PAIR, pairs, strict=True))))

    def predictions(self, read: Callable[[Run, str], bytes | None]) -> Iterator[pa.Table]:
        """One part for each run and cell, after an empty one that gives the columns."""

        def named(scores: ArmScores) -> pa.Table:
            return coded(self._counts(scores).drop_columns(list(c.SCORE)))

        yield prediction_rows(named(next(iter(self._scores.values()))), 0, (), None)
        for scores in self._scores.values() if self.plan.keep_predictions else ():
            names, classes = named(scores), scores.arm.signal.modulations
            for row, (run, cell) in enumerate(
                np.column_stack([scores.run_of, scores.cell_of]).tolist()
            ):
                if content := read(scores.runs[run], scores.cells[cell].id):
                    yield prediction_rows(names, row, classes, content)

    def summary(self) -> pa.Table:
        points = [p for s in self._series for curve in s.curves for p in curve.points.values()]
        troubles = {arm.id: self._troubles([arm]) for arm in self.scored}
        rows = []
        for point in points:
            accuracies = [correct / point.frames for correct in point.correct.values()]
            seeds = len(accuracies)
            estimate = mean_accuracy(accuracies, point.own_frames(seeds)) if seeds else None
            others: dict[str, Any] = {}
            scores = self._scores[point.arm.id]
            for name, values in scores.metrics.items() if seeds else ():
                own = values[scores.rows_by_cell[point.cell.id]].tolist()
                found = over_seeds(name, own, point.own_frames(seeds))
                others |= _interval(found, name, f"{name}_")
            rows.append(
                {
                    **others,
                    **troubles[point.arm.id],
                    "seeds": seeds,
                    "frames": point.frames * seeds,
                    "correct": sum(point.correct.values()),
                    **_interval(estimate, "accuracy"),
                    "ci_over": estimate.over if estimate and seeds > 1 else None,
                }
            )
        return beside(
            self._arms([point.arm.id for point in points]),
            self._cells([point.cell for point in points]),
            typed(
                rows,
                c.SEEDS
                | c.SCORE
                | c.INTERVAL
                | {
                    column: float
                    for name in metric_names(self.plan)
                    for column in c.metric_columns(name)
                },
            ),
        )

    def _troubles(self, arms: Sequence[Arm]) -> Row:
        return c.prefixed("seeds", self._evidence.seeds_of(arms)._asdict())

    def _curve_row(self, series: Series, curve: Curve) -> Row:
        row = {**self._arm_rows[series.arm.id], **_cell_row(curve.first.cell)}
        row |= {"label": series.label, "train": series.train, "test": curve.condition}
        if len(series.arms) > 1:
            row |= {"train_snr_db": None, "train_ebn0_db": None}
        return row

    @cached_property
    def _curve_types(self) -> Types:
        per_cell = ("cell", "test_snr_db", "test_ebn0_db")
        test = {name: kind for name, kind in self._test_types.items() if name not in per_cell}
        return c.ARM | c.SERIES | self._grid_types | self._train_types | test

    def robustness(self) -> pa.Table:
        matched, rows = Matched(self._series), []
        for series in self._series:
            troubles = self._troubles(series.arms)
            for curve in series.curves:
                row = {**self._curve_row(series, curve), **troubles, "seeds": 0}
                row |= {"level": curve.first.cell.signal.level_key, "levels": len(curve.points)}
                if found := robustness(curve, matched.of(series, curve)):
                    row |= {
                        **vars(found),
                        **_interval(found.mean, "mean_accuracy"),
                        "ci_over": found.mean.over if found.seeds > 1 else None,
                        **_interval(found.mismatch, "mismatch_loss", "mismatch_"),
                    }
                rows.append(row)
        return typed(rows, self._curve_types | c.SEEDS | c.ROBUSTNESS)

    def _comparison_row(self, comparison: Comparison) -> Row:
        found, pairs = comparison.judgement, comparison.pairs
        return {
            **self._curve_row(comparison.series, comparison.curve),
            **_interval(found.difference, "difference"),
            "baseline": comparison.baseline.label,
            "metric": comparison.metric,
            "seeds": found.seeds,
            "seeds_failed": len(set.union(*pairs.failed)),
            "seeds_at_chance": len(set.union(*pairs.guessing)),
            "levels": comparison.levels,
            "ci_level": 1 - found.alpha,
            "p_unadjusted": found.difference and found.difference.p_value,
            "p_value": found.p_adjusted,
            "verdict": found.verdict,
            "seeds_needed": found.seeds_needed,
        }

    def comparisons(self) -> pa.Table:
        rows = [self._comparison_row(each) for each in self._evidence.comparisons]
        return typed(rows, self._curve_types | c.COMPARISON)

    def effects(self) -> pa.Table:
        rows = []
        for each in (*self._evidence.parameter_effects, *self._evidence.training_effects):
            row = {**self._comparison_row(each), **vars(each.move)}
            row["accuracy"], row["reference_accuracy"] = each.means or (None, None)
            if each.metric == "worst_accuracy":
                row |= dict.fromkeys(self._test_types) | {"test": each.curve.condition}
            rows.append(row)
        # Without the grids' columns, no parameter's name can clash with those that only this has.
        kept = {k: v for k, v in self._curve_types.items() if k not in self._grid_types}
        return typed(rows, kept | c.EFFECT | c.COMPARISON)

    def importance(self) -> pa.Table:
        rows = [
            {"study": self.plan.name, "method": method, **vars(each)}
            for method, found in self._evidence.importances.items()
            for each in found
        ]
        return typed(rows, c.IMPORTANCE)

    def findings(self) -> pa.Table:
        sentences = findings(self._evidence, self._stress_rows)
        return typed([{"study": self.plan.name, "finding": each} for each in sentences], c.FINDING)

    @cached_property
    def _stress_rows(self) -> list[Row]:
        return [
            {
                **self._arm_rows[each.arm],
                **self._troubles([self.plan.arms[each.arm]]),
                **stress_row(each, finding),
            }
            for each in standing(self.snapshot)
            for finding in each.findings
        ]

    def stress(self) -> pa.Table:
        return typed(
            self._stress_rows,
            c.ARM
            | self._grid_types
            | self._train_types
            | c.STRESS
            | {k: v for k, v in self._test_types.items() if k not in c.TEST},
        )


def _cell_row(cell: Cell) -> Row:
    values = c.prefixed("test", c.condition_values(cell.signal))
    names = {"cell": cell.id, "test": cell.text, "test_condition": cell.condition}
    unknown = cell.unknown and ",".join(cell.unknown.modulations)
    return {**names, "matched": cell.matched, "unknown_classes": unknown, **values}
