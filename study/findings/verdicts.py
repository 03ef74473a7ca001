"""One line for each parameter, for mismatch, and for the baseline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from study.analysis.comparisons import Comparison, Move
from study.analysis.effects import as_text
from study.analysis.evidence import Evidence
from study.analysis.robustness import Matched, robustness
from study.analysis.selection import final_settings
from study.findings.wording import (
    MOST_OF_A_KIND,
    chance,
    is_near_chance,
    named,
    percent,
    points,
    some,
    under,
)
from study.storage.plan import Plan

VERDICTS = ("better", "worse", "equivalent", "unresolved")
_MOST_LINES = 4
_TITLES = {
    "se_reduction": "SE reduction ratio",
    "tdia_window": "TDIA window",
    "penalty_weights": "Penalty weights",
    **{f"penalty_weights_{k}": f"Head {k} penalty weight" for k in (1, 2, 3)},
    "lr": "Learning rate",
    "train_beta": "Training β",
    "train": "Training under",
}


def title(parameter: str) -> str:
    return _TITLES.get(parameter, parameter)


def _move(comparison: Comparison) -> Move:
    assert comparison.move is not None
    return comparison.move


def _grouped(
    comparisons: Iterable[Comparison], key: Callable[[Comparison], str]
) -> dict[str, list[Comparison]]:
    groups = defaultdict(list)
    for each in comparisons:
        groups[key(each)].append(each)
    return groups


def _result(comparison: Comparison) -> str:
    """Such as: −0.2 points (−0.6 to 0.3), equivalent (12 seeds)."""  # noqa: RUF002
    found, pairs = comparison.judgement, comparison.pairs
    notes = ["1 seed" if found.seeds == 1 else f"{found.seeds} seeds"]
    for sides, what in ((pairs.failed, "failed"), (pairs.guessing, "at chance")):
        if count := len(set.union(*sides)):
            notes.append(f"{count} {what}")
    if found.seeds_needed:
        notes.append(f"about {found.seeds_needed} needed")
    gap = points(found.difference) if found.difference else "no pair of seeds"
    return f"{gap}, {found.verdict} ({', '.join(notes)})"


def _tally(comparisons: list[Comparison]) -> str:
    counts = Counter(each.judgement.verdict for each in comparisons)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def _gap(comparison: Comparison) -> float:
    return comparison.judgement.difference.mean if comparison.judgement.difference else 0


def _are_near_chance(comparisons: list[Comparison]) -> bool:
    means = [mean for each in comparisons for mean in each.means or ()]
    if not means:
        return False
    curves = (curve for each in comparisons for curve in (each.curve, each.baseline_curve))
    is_worst = comparisons[0].metric == "worst_accuracy"
    best = max(means) if is_worst else max(curve.best_accuracy for curve in curves)
    return is_near_chance(comparisons[0].series, max(means), best)


def _line(subject: str, comparisons: list[Comparison], name: Callable[[Comparison], str]) -> str:
    """Of comparisons with one baseline. It quotes the trained condition, and counts the others."""
    tests = list(_grouped(comparisons, lambda each: each.curve.condition).values())
    telling = [each for each in tests if not _are_near_chance(each)]
    if not telling:
        near = chance(comparisons[0].series)
        return f"{subject.removesuffix(',')}: all are {near}, so nothing can be concluded."
    curves = [each for each in telling if each[0].metric == "accuracy"] or telling
    quoted = max(curves, key=lambda each: each[0].curve.first.cell.matched)
    results = some([f"{name(each)}: {_result(each)}" for each in quoted])
    line = f"{subject} {results}. These were tested {under(quoted[0].curve)}"
    if found := robustness(quoted[0].baseline_curve, None):
        line += f", where “{quoted[0].baseline.label}” averages {percent(found.mean)}"
    line += "."
    if others := [each for test in telling if test is not quoted for each in test]:
        places = {each.metric: None for each in others}
        where = " and ".join(_ELSEWHERE[metric] for metric in places)
        count = "1 comparison" if len(others) == 1 else f"{len(others)} comparisons"
        line += f" Of {count} {where}: {_tally(others)}"
        if differing := [each for each in others if each.judgement.verdict in VERDICTS[:2]]:
            most = max(differing, key=lambda each: abs(_gap(each)))
            line += f"; the largest is {name(most)} ({most.curve.condition}): {_result(most)}"
        line += "."
    return line


_ELSEWHERE = {"accuracy": "under the other test conditions", "worst_accuracy": "in the worst cell"}


def _first_lines(lines: list[str], table: str) -> Iterator[str]:
    yield from lines[:_MOST_LINES]
    if (rest := len(lines) - _MOST_LINES) > 0:
        yield f"{rest} more such lines would follow; the table {table} has them."


def parameters(evidence: Evidence) -> Iterator[str]:
    def values(each: Comparison) -> str:
        own = each.series.arm.grid.keys() - each.baseline.arm.grid.keys() - {_move(each).parameter}
        further = "".join(
            f" with {key}={as_text(each.series.arm.grid[key])}" for key in sorted(own)
        )
        return f"{_move(each).value}{further} against {_move(each).reference}"

    by_parameter = _grouped(evidence.parameter_effects, lambda each: _move(each).parameter)
    for parameter, effects in by_parameter.items():
        groups = _grouped(effects, lambda each: each.baseline.label).values()
        yield from _first_lines(
            [_line(title(parameter), each, values) for each in groups], "effects"
        )
    yield from _not_moved(evidence)


def _not_moved(evidence: Evidence) -> Iterator[str]:
    plan, idle = evidence.plan, defaultdict(list)
    settings = final_settings(plan, evidence.winners)
    moves = [(arm.id, arm.ablation) for arm in plan.scored if arm.ablation is not None]
    moved = {(move.of, move.parameter) for arm, move in moves if arm in settings}
    for winner, parameter in dict.fromkeys((move.of, move.parameter) for _, move in moves):
        if winner in settings and (winner, parameter) not in moved:
            idle[parameter].append(f"“{plan.arms[winner].label}”")
    for parameter, labels in idle.items():
        yield f"{title(parameter)} was not ablated: it does not apply to the winner of {some(labels)}."


def against_baseline(evidence: Evidence) -> Iterator[str]:
    """Without the pairs that a parameter's line has given."""
    given = {(each.series.label, each.baseline.label) for each in evidence.parameter_effects}
    found = [
        each
        for each in evidence.comparisons
        if each.metric == "accuracy" and (each.series.label, each.baseline.label) not in given
    ]
    lines = [
        _line(
            f"Against the baseline {named(evidence, group[0].baseline)},",
            group,
            lambda each: f"“{each.series.arm.variant}”",
        )
        for group in _grouped(found, lambda each: each.baseline.label).values()
    ]
    yield from _first_lines(lines, "comparisons")


def mismatch(evidence: Evidence) -> Iterator[str]:
    def described(each: Comparison) -> str:
        move = _move(each)
        return (
            f"{title(move.parameter)} {move.value} against {move.reference} "
            f"(“{each.series.label}”, tested {under(each.curve)}): {_result(each)}"
        )

    effects = [each for each in evidence.training_effects if not _are_near_chance([each])]
    effects = [each for each in effects if not each.series.arm.is_reference] or effects
    lines = []
    for variant, group in _grouped(effects, lambda each: each.series.arm.variant).items():
        line = f"Mismatch of “{variant}”, against training under the test condition. "
        if len(group) <= MOST_OF_A_KIND:
            lines.append(line + ". ".join(map(described, group)) + ".")
        else:
            lowest = described(min(group, key=_gap))
            lines.append(f"{line}Of {len(group)} pairs, {_tally(group)}. The lowest is: {lowest}.")
    yield from _first_lines(lines, "effects")
    if effects:
        yield from _unmatched(evidence, effects)


def _unmatched(evidence: Evidence, effects: list[Comparison]) -> Iterator[str]:
    """The worst result may lie under a condition that no arm was trained under."""
    matched, variants = Matched(evidence.contenders), {each.series.arm.variant for each in effects}
    results = [
        (found.mean, series, curve)
        for series in evidence.contenders
        for curve in series.curves
        if series.arm.variant in variants and matched.of(series, curve) is None
        if (found := robustness(curve, None))
    ]
    if results:
        mean, series, curve = min(results, key=lambda each: each[0].mean)
        measured = min((each.means[0] for each in effects if each.means), default=1)
        lowest = ", the lowest of all" if mean.mean < measured else ""
        yield (
            f"“{series.arm.variant}” was not trained under {curve.condition}, so that loss is not among "
            f"those. {named(evidence, series)} averages {percent(mean)} there{lowest}."
        )


def method_note(plan: Plan) -> str:
    if len(plan.looks) > 1:
        intervals = (
            f"Seeds were added at planned looks ({', '.join(map(str, plan.looks))}), and the intervals "
            "of one line and test condition are widened to hold together at 95 % over all looks"
        )
    else:
        intervals = (
            "Their intervals are at 95 %, and better and worse are corrected by Holm's method"
        )
    return (
        f"Differences are paired by seed, and averaged over the SNRs. {intervals}. Equivalent means "
        f"within ±{100 * plan.margin:g} {'point' if plan.margin == 0.01 else 'points'}."
    )
