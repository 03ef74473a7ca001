"""Each series against the baseline, paired by seed under the same training condition."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from study.analysis.robustness import Matched, same_cells, shared
from study.analysis.series import Curve, Series
from study.analysis.statistics import ALPHA, Estimate, holm, paired_difference
from study.storage.plan import Plan


@dataclass(frozen=True)
class Comparison:
    """The paired difference in one metric between a series and a baseline, on one test curve."""

    series: Series
    baseline: Series
    curve: Curve
    metric: str
    seeds: int
    levels: int
    """The number of SNRs that both were tested at."""
    difference: Estimate | None
    """It is None if the two have no scored seed in common."""
    failed: tuple[set[int], set[int]]
    """The seeds whose failure may flatter the series, and those that may flatter the baseline."""
    p_adjusted: float | None = None

    @property
    def p_value(self) -> float | None:
        return None if self.difference is None else self.difference.p_value

    @property
    def verdict(self) -> str:
        """The seeds that survive are no fair sample, so a side that has lost any cannot win."""
        if self.difference is None or self.p_adjusted is None or self.p_adjusted >= ALPHA:
            return "unresolved"
        is_better = (self.difference.mean > 0) == (self.metric == "accuracy")
        if self.failed[0 if is_better else 1]:
            return "unresolved"
        return "better" if is_better else "worse"


def compare(plan: Plan, everything: list[Series]) -> list[Comparison]:
    """Compare each series with its baselines, in accuracy and in mismatch loss.

    Holm's correction runs over the methods of one training condition, test condition and metric.
    """
    matched = Matched(everything)
    families: dict[tuple[str, str, str], list[Comparison]] = defaultdict(list)
    for series, baseline in _pairs(plan, everything):
        for curve in series.curves:
            for each in _comparisons(series, baseline, curve, matched):
                families[series.training, curve.condition, each.metric].append(each)
    found = []
    for family in families.values():
        p_values = [each.p_value for each in family]
        adjusted = holm([1.0 if p is None else p for p in p_values])
        found += [
            replace(each, p_adjusted=None if raw is None else p)
            for each, raw, p in zip(family, p_values, adjusted, strict=True)
        ]
    return found


def _pairs(plan: Plan, everything: list[Series]) -> Iterator[tuple[Series, Series]]:
    """Pair each series with the baselines that have the same values in the grids that both have."""
    baselines: dict[str, list[Series]] = defaultdict(list)
    others: list[Series] = []
    for series in everything if plan.baseline else ():
        marks = {"method": series.arm.method, **series.arm.grid}
        is_baseline = all(marks.get(key) == value for key, value in plan.baseline.items())
        (baselines[series.training] if is_baseline else others).append(series)
    for series in others:
        for baseline in baselines[series.training]:
            ours, theirs = series.arm.grid, baseline.arm.grid
            common = (ours.keys() & theirs.keys()) - plan.baseline.keys()
            if all(ours[key] == theirs[key] for key in common):
                yield series, baseline


def _comparisons(
    series: Series, baseline: Series, curve: Curve, matched: Matched
) -> Iterator[Comparison]:
    theirs = same_cells(baseline, curve)
    if theirs is None:
        return
    cells, seeds = shared(curve, theirs)
    failed = curve.failed(cells), theirs.failed(cells)
    if seeds or any(failed):
        pair = curve.accuracies(cells, seeds), theirs.accuracies(cells, seeds)
        gap = paired_difference(*pair, curve.own_frames(cells, len(seeds))) if seeds else None
        yield Comparison(series, baseline, curve, "accuracy", len(seeds), len(cells), gap, failed)
    our_match, their_match = matched.of(series, curve), matched.of(baseline, theirs)
    if our_match is None or their_match is None or our_match is curve:
        return
    cells, seeds = shared(*(curves := (curve, theirs, our_match, their_match)))
    # A loss is a difference itself, so any failure may flatter either side.
    lost = {seed for each in curves for seed in each.failed(cells)}
    if seeds or lost:
        ours, others = (
            [a - b for a, b in zip(*(c.accuracies(cells, seeds) for c in pair), strict=True)]
            for pair in ((our_match, curve), (their_match, theirs))
        )
        gap = (
            paired_difference(ours, others, curve.own_frames(cells, len(seeds))) if seeds else None
        )
        yield Comparison(
            series, baseline, curve, "mismatch_loss", len(seeds), len(cells), gap, (lost, lost)
        )
