"""Which series holds up best, and how far the best is from the Bayes classifier."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from study.analysis.comparisons import paired
from study.analysis.evidence import Evidence
from study.analysis.robustness import Robustness, robustness, shared
from study.analysis.series import Curve, Series
from study.analysis.statistics import ALPHA, Estimate, mean_accuracy, paired_difference
from study.findings.wording import (
    MOST_OF_A_KIND,
    chance,
    failures_of,
    is_near_chance,
    named,
    percent,
    points,
    some,
)
from study.storage.plan import covers

_Cells = frozenset[str]


@dataclass
class _Contender:
    series: Series

    @cached_property
    def results(self) -> dict[_Cells, tuple[Curve, Robustness]]:
        """By the cells of each test condition that has been scored."""
        found = ((curve, robustness(curve, None)) for curve in self.series.curves)
        return {frozenset(curve.points): (curve, each) for curve, each in found if each}

    def mean(self, test: _Cells) -> float:
        return self.results[test][1].mean.mean

    def worst(self, tests: list[_Cells]) -> _Cells:
        return min(tests, key=self.mean)


def _whole(evidence: Evidence, everything: list[Series]) -> list[Series]:
    """Those that lost no seed, if there are any: survivors are no fair sample."""
    return [series for series in everything if not failures_of(evidence, series)] or everything


def _alpha(evidence: Evidence) -> float:
    return ALPHA / len(evidence.plan.looks)


def leaders(evidence: Evidence) -> Iterator[str]:
    """Series are ranked only among those that were tested in the very same cells."""
    trained = [series for series in evidence.contenders if not series.arm.is_reference]
    groups: dict[frozenset[_Cells], list[_Contender]] = defaultdict(list)
    for each in map(_Contender, _whole(evidence, trained or evidence.contenders)):
        if each.results:
            groups[frozenset(each.results)].append(each)
    for group in islice(groups.values(), MOST_OF_A_KIND):
        yield from _of_group(evidence, group)
    if len(groups) > MOST_OF_A_KIND:
        yield f"{len(groups) - MOST_OF_A_KIND} more groups, tested in other cells, are in the tables."


def _of_group(evidence: Evidence, group: list[_Contender]) -> Iterator[str]:
    first = group[0]
    tops = {test: max(group, key=lambda each: each.mean(test)) for test in first.results}
    tests = [t for t, top in tops.items() if not is_near_chance(top.series, top.mean(t))]
    lost = some(
        [
            f"{top.results[test][0].condition}, with "
            + ("at most " if len(group) > 1 else "")
            + percent(top.results[test][1].mean)
            for test, top in tops.items()
            if test not in tests
        ]
    )
    subject = f"All {len(group)} series that were tested alike are"
    subject = subject if len(group) > 1 else f"{named(evidence, first.series)} is"
    if not tests:
        yield f"{subject} {chance(first.series)} under {lost}."
        return
    best, *rest = sorted(group, key=lambda each: -each.mean(each.worst(tests)))
    sentence = _results(evidence, best, tests)
    if rest:
        sentence += f" {_lead(evidence, best, rest[0], tests, len(group))}"
    if lost:
        sentence += f" {subject if rest else 'It is'} {chance(first.series)} under {lost}."
    yield sentence
    yield _reach(best, tests)


def _results(evidence: Evidence, best: _Contender, tests: list[_Cells]) -> str:
    def under(test: _Cells) -> str:
        curve, found = best.results[test]
        how = "as it was trained, under" if curve.first.cell.matched else "under"
        return f"{percent(found.mean)} when tested {how} {curve.condition}"

    worst = best.worst(tests)
    matched = next((t for t in tests if best.results[t][0].first.cell.matched), worst)
    sentence = f"{named(evidence, best.series)} averages {under(matched)}"
    return f"{sentence}." if matched == worst else f"{sentence}, and at worst {under(worst)}."


def _lead(
    evidence: Evidence, best: _Contender, second: _Contender, tests: list[_Cells], count: int
) -> str:
    """The best against the next needs no correction for the others: Hung and Fithian, "Rank
    verification for exponential families", Ann. Statist. 47(2), 2019.
    """
    curves = [[each.results[test][0] for test in tests] for each in (best, second)]
    seeds = sorted(set.intersection(*(set(shared(c)[1]) for side in curves for c in side)))
    what = "worst case" if len(tests) > 1 else "mean"
    rival = f"the next, {named(evidence, second.series)}"
    alike = f"{count} series that were tested alike"
    if len(seeds) < 2:
        return f"Too few seeds are paired to rank the {alike}."
    ours, theirs = (
        [
            min(each)
            for each in zip(*(c.accuracies(list(c.points), seeds) for c in side), strict=True)
        ]
        for side in curves
    )
    frames = min(curve.own_frames(list(curve.points), len(seeds)) for curve in curves[0])
    gap = paired_difference(ours, theirs, frames, _alpha(evidence))
    if (gap.low or 0) > 0:
        return f"Its {what} leads the {alike}, by {points(gap)} over {rival}."
    return f"None of the {alike} is shown to lead: its {what} is {points(gap)} from {rival}."


def _reach(best: _Contender, tests: list[_Cells]) -> str:
    curve, _ = min((best.results[test] for test in tests), key=lambda x: x[1].worst_accuracy)
    seeds = shared(curve)[1]
    cell = min(curve.points, key=lambda each: curve.points[each].mean_accuracy(seeds))
    weakest = mean_accuracy(curve.accuracies([cell], seeds), curve.own_frames([cell], len(seeds)))
    among = "Its weakest cell" if len(tests) == len(best.results) else "Its weakest cell otherwise"
    sentence = f"{among} is {curve.points[cell].cell.text}, with {percent(weakest)}."
    curves = [found for curve, found in best.results.values() if len(curve.points) > 1]
    if reached := [each.db_for_90 for each in curves if each.db_for_90 is not None]:
        under = f" under {len(reached)} of {len(curves)} test conditions" if len(curves) > 1 else ""
        return f"{sentence} It reaches 90 % by {max(reached):.1f} dB{under}."
    return f"{sentence} It does not reach 90 % at any SNR tested." if curves else sentence


def gaps_to_reference(evidence: Evidence) -> Iterator[str]:
    references = [series for series in evidence.contenders if series.arm.is_reference]
    for reference in references[:MOST_OF_A_KIND]:
        # Outside the cells that training covers, the Bayes classifier is no bound.
        cells = reference.all_cells.points
        covered = {
            k: point for k, point in cells.items() if covers(point.arm.signal, point.cell.signal)
        }
        rivals = [
            series
            for series in evidence.contenders
            if series.training == reference.training and not series.arm.is_reference
            if covered and covered.keys() <= series.all_cells.points.keys()
        ]
        pairs = [(paired(s.all_cells, Curve("", covered)), s) for s in _whole(evidence, rivals)]
        gaps = [(gap, each, s) for each, s in pairs if (gap := each.difference(_alpha(evidence)))]
        if gaps:
            gap, each, nearest = max(gaps, key=lambda found: found[0].mean)
            bayes = sum(value for _, value in each.values.values()) / len(each.values)
            tests = [point.cell.text for point in covered.values()]
            yield _gap(evidence, reference, tests, bayes, nearest, gap)


def _gap(
    evidence: Evidence,
    reference: Series,
    tests: list[str],
    bayes: float,
    nearest: Series,
    gap: Estimate,
) -> str:
    where = tests[0] if len(tests) == 1 else f"{len(tests)} cells from {tests[0]} to {tests[-1]}"
    given = ", given the channel," if reference.arm.is_given_channel else ""
    return (
        f"Trained under {reference.train} and tested within that ({where}), the Bayes classifier{given} "
        f"averages {percent(bayes)}. The nearest series, {named(evidence, nearest)}, is {points(gap)} "
        "from it."
    )
