"""Two series on the same cells, paired by seed; and each series against the baseline."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from statistics import fmean

from study.analysis.robustness import Matched, same_cells, shared
from study.analysis.series import Curve, Series
from study.analysis.verdicts import Judgement, Pairs, judge
from study.storage.plan import Plan


@dataclass(frozen=True)
class Move:
    """A parameter at another value than its reference."""

    parameter: str
    value: str
    reference: str


@dataclass(frozen=True)
class Comparison:
    """One metric of a series and of a baseline, on one test curve."""

    series: Series
    baseline: Series
    curve: Curve
    baseline_curve: Curve
    metric: str
    levels: int
    """The number of cells that both were tested in."""
    pairs: Pairs
    arms: frozenset[str]
    """All whose runs it reads."""
    move: Move | None = None
    judgement: Judgement = field(default_factory=Judgement)

    @property
    def means(self) -> tuple[float, float] | None:
        """Of the series and the baseline, over the seeds that were judged."""
        seeds = sorted(self.pairs.values)[: self.judgement.seeds]
        ours, theirs = ([self.pairs.values[seed][side] for seed in seeds] for side in (0, 1))
        return (fmean(ours), fmean(theirs)) if seeds else None


def paired(
    ours: Curve,
    theirs: Curve,
    measure: Callable[[Curve, list[str], list[int]], list[float]] = Curve.accuracies,
) -> Pairs:
    """On the cells that both have. `measure` gives one number a seed."""
    cells, seeds = shared(ours, theirs)
    values = zip(measure(ours, cells, seeds), measure(theirs, cells, seeds), strict=True)
    return Pairs(
        dict(zip(seeds, values, strict=True)),
        partial(ours.own_frames, cells),
        (ours.failed(cells), theirs.failed(cells)),
        (ours.guessing(cells), theirs.guessing(cells)),
    )


def comparison(
    series: Series, baseline: Series, curve: Curve, theirs: Curve, metric: str = "accuracy"
) -> Comparison:
    """Of `accuracy`, the mean over the cells; or of `worst_accuracy`, each seed's lowest."""
    cells = [cell for cell in curve.points if cell in theirs.points]
    pairs = paired(curve, theirs, Curve.accuracies if metric == "accuracy" else Curve.lowest)
    return Comparison(
        series, baseline, curve, theirs, metric, len(cells), pairs, _arms(cells, curve, theirs)
    )


def _arms(cells: list[str], *curves: Curve) -> frozenset[str]:
    return frozenset(curve.points[cell].arm.id for curve in curves for cell in cells)


def judged(plan: Plan, members: Iterable[tuple[Hashable, Comparison]]) -> list[Comparison]:
    """Each comes with the name of its family, within which verdicts are corrected.

    Those that have no result yet count towards their family, and are not returned.
    """
    families: dict[Hashable, list[Comparison]] = defaultdict(list)
    for name, each in members:
        families[name].append(each)
    found = []
    for family in families.values():
        verdicts = judge([each.pairs for each in family], plan.margin, plan.looks)
        found += [replace(a, judgement=b) for a, b in zip(family, verdicts, strict=True)]
    return [each for each in found if each.pairs.values or any(each.pairs.failed)]


def counterparts(
    others: Iterable[Series], baselines: Iterable[Series], apart_from: Collection[str]
) -> Iterator[tuple[Series, Series]]:
    """Pair series with the baselines that have their training, and their values in shared grids."""
    kinds: dict[frozenset[str], list[Series]] = defaultdict(list)
    for baseline in baselines:
        kinds[frozenset(baseline.arm.grid).difference(apart_from)].append(baseline)

    def place(series: Series, keys: frozenset[str]) -> Hashable:
        return series.training, frozenset((key, series.arm.grid[key]) for key in keys)

    @cache
    def placed(kind: frozenset[str], keys: frozenset[str]) -> dict[Hashable, list[Series]]:
        found = defaultdict(list)
        for baseline in kinds[kind]:
            found[place(baseline, keys)].append(baseline)
        return found

    for series in others:
        for kind in kinds:
            keys = kind.intersection(series.arm.grid)
            for baseline in placed(kind, keys).get(place(series, keys), ()):
                yield series, baseline


def compare(plan: Plan, everything: list[Series]) -> list[Comparison]:
    """Compare each series with its baselines, in accuracy and in mismatch loss.

    A family is the methods of one training condition, test condition and metric.
    """
    sides: dict[bool, list[Series]] = {False: [], True: []}
    for series in everything if plan.baseline else ():
        marks = {"method": series.arm.method, **series.arm.grid}
        sides[all(marks.get(key) == value for key, value in plan.baseline.items())].append(series)
    matched = Matched(everything)
    return judged(
        plan,
        (
            ((series.training, curve.condition, each.metric), each)
            for series, baseline in counterparts(sides[False], sides[True], plan.baseline)
            for curve in series.curves
            for each in _comparisons(series, baseline, curve, matched)
        ),
    )


def _comparisons(
    series: Series, baseline: Series, curve: Curve, matched: Matched
) -> Iterator[Comparison]:
    theirs = same_cells(baseline, curve)
    if theirs is None:
        return
    yield comparison(series, baseline, curve, theirs)
    our_match, their_match = matched.of(series, curve), matched.of(baseline, theirs)
    if our_match is None or their_match is None or our_match is curve:
        return
    cells, seeds = shared(*(curves := (our_match, curve, their_match, theirs)))
    if not cells:
        return
    scored = zip(seeds, *(each.accuracies(cells, seeds) for each in curves), strict=True)
    # A loss is a difference itself, so any failure may flatter either side.
    lost = {seed for each in curves for seed in each.failed(cells)}
    guessing = {seed for each in curves for seed in each.guessing(cells)}
    pairs = Pairs(
        {seed: (a - b, c - d) for seed, a, b, c, d in scored},
        partial(curve.own_frames, cells),
        (lost, lost),
        (guessing, guessing),
        more_is_better=False,
    )
    yield Comparison(
        series, baseline, curve, theirs, "mismatch_loss", len(cells), pairs, _arms(cells, *curves)
    )
