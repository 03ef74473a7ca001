"""What each value of a parameter costs against its reference, with all else held as it is."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from study.analysis.comparisons import Comparison, Move, comparison, counterparts, judged
from study.analysis.robustness import Matched, same_cells
from study.analysis.selection import Winners, final_settings
from study.analysis.series import Series, by_arm
from study.storage.plan import Plan

_Member = tuple[Hashable, Comparison]
"""A comparison, after the name of its family."""


def as_text(value: object) -> str:
    """
    >>> as_text(2.0), as_text(True), as_text(("bpsk", "qpsk"))
    ('2', 'true', 'bpsk+qpsk')
    """
    if isinstance(value, tuple):
        return "+".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def parameter_effects(plan: Plan, everything: list[Series], winners: Winners) -> list[Comparison]:
    """A family is the values of one parameter under one training condition and test condition."""
    contenders = [series for series in everything if series.arm.ablation is None]
    members = (
        ((move.parameter, series.arm.method, baseline.training, each.curve.condition), each)
        for series, baseline, move in (
            *_gridded(plan, contenders),
            *_ablated(plan, everything, winners),
        )
        for each in _under_each_test(series, baseline, move)
    )
    return judged(plan, members)


def _ablated(
    plan: Plan, everything: list[Series], winners: Winners
) -> Iterator[tuple[Series, Series, Move]]:
    series_of, settings = by_arm(everything), final_settings(plan, winners)
    for series in everything:
        if moves := [arm.ablation for arm in series.arms if arm.ablation is not None]:
            won = [
                settings[m.of][c] for m in moves for c in m.columns if c in settings.get(m.of, ())
            ]
            shown = [float(f"{x:.3g}") if isinstance(x, float) else x for x in won]
            reference = ", ".join(map(as_text, shown if len(set(shown)) > 1 else shown[:1]))
            move = Move(moves[0].parameter, as_text(moves[0].value), reference)
            yield series, series_of[moves[0].of], move


def _gridded(plan: Plan, everything: list[Series]) -> Iterator[tuple[Series, Series, Move]]:
    grids: dict[tuple[str, str], list[Series]] = defaultdict(list)
    for series in everything:
        for name in series.arm.grid:
            grids[name, series.arm.method].append(series)
    for (name, _), members in grids.items():
        values = [series.arm.grid[name] for series in members]
        preferred = (plan.baseline.get(name), members[0].arm.defaults.get(name), values[0])
        reference = next(each for each in preferred if each in values)
        others = [series for series in members if series.arm.grid[name] != reference]
        baselines = [series for series in members if series.arm.grid[name] == reference]
        for series, baseline in counterparts(others, baselines, [name]):
            texts = (as_text(each.arm.grid[name]) for each in (series, baseline))
            yield series, baseline, Move(name, *texts)


def _under_each_test(series: Series, baseline: Series, move: Move) -> Iterator[Comparison]:
    for curve in series.curves:
        if (theirs := same_cells(baseline, curve)) is not None:
            yield replace(comparison(series, baseline, curve, theirs), move=move)
    ours, theirs = series.all_cells, baseline.all_cells
    if len(ours.points.keys() & theirs.points.keys()) > 1:
        yield replace(comparison(series, baseline, ours, theirs, "worst_accuracy"), move=move)


def training_effects(plan: Plan, everything: list[Series]) -> list[Comparison]:
    """Each training condition against training under the test condition, on that test's cells.

    A family is the training conditions of one method under one test condition.
    """
    return judged(plan, _mismatched(everything))


def _mismatched(everything: list[Series]) -> Iterator[_Member]:
    matched = Matched(everything)
    series_of = by_arm(everything)
    for series in everything:
        for curve in series.curves:
            theirs = matched.of(series, curve)
            if theirs is not None and (baseline := series_of[theirs.first.arm.id]) is not series:
                found = comparison(series, baseline, curve, theirs)
                family = (baseline.label, theirs.condition)
                yield family, replace(found, move=_other_training(series, baseline))


def _other_training(series: Series, baseline: Series) -> Move:
    ours, theirs = (each.arm.signal.in_effect().study_keys for each in (series, baseline))
    differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    if len(differing) != 1:
        return Move("train", series.train, baseline.train)
    (key,) = differing
    return Move(f"train_{key}", as_text(ours.get(key)), as_text(theirs.get(key)))
