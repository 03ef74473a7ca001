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
    under,
)
from study.storage.plan import AS_TRAINED, covers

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

    def is_near_chance(self, test: _Cells) -> bool:
        return is_near_chance(self.series, self.mean(test), self.results[test][0].best_accuracy)

    def lowest(self, tests: list[_Cells]) -> dict[int, float]:
        """By seed, its lowest mean under these test conditions."""
        curves = [self.results[test][0] for test in tests]
        seeds = sorted(set.intersection(*(curve.seeds(list(curve.points)) for curve in curves)))
        means = zip(*(curve.accuracies(list(curve.points), seeds) for curve in curves), strict=True)
        return dict(zip(seeds, map(min, means), strict=True))


def _whole(evidence: Evidence, everything: list[Series]) -> list[Series]:
    """Those that lost no seed, if there are any: survivors are no fair sample."""
    return [series for series in everything if not failures_of(evidence, series)] or everything


def _alpha(evidence: Evidence) -> float:
    return ALPHA / len(evidence.plan.looks)


def leaders(evidence: Evidence) -> Iterator[str]:
    """Series are ranked only among those that were tested in the very same cells."""
    trained = [series for series in evidence.contenders if not series.arm.is_reference]
    ranked = _whole(evidence, everything := trained or evidence.contenders)
    alike = "that were tested alike" + (
        " and lost no seed" if len(ranked) < len(everything) else ""
    )
    groups: dict[frozenset[_Cells], list[_Contender]] = defaultdict(list)
    for each in map(_Contender, ranked):
        if each.results:
            groups[frozenset(each.results)].append(each)
    for group in islice(groups.values(), MOST_OF_A_KIND):
        yield from _of_group(evidence, group, f"{len(group)} series {alike}")
    if len(groups) > MOST_OF_A_KIND:
        yield f"{len(groups) - MOST_OF_A_KIND} more groups, tested in other cells, are in the tables."


def _of_group(evidence: Evidence, group: list[_Contender], alike: str) -> Iterator[str]:
    first, is_alone = group[0], len(group) == 1
    tests = [t for t in first.results if not all(each.is_near_chance(t) for each in group)]
    tops = [
        max(group, key=lambda each: each.mean(t)).results[t]
        for t in first.results
        if t not in tests
    ]
    at_most = "" if is_alone else "at most "
    lost = some([f"{under(curve)}, with {at_most}{percent(found.mean)}" for curve, found in tops])
    near_chance = f"{chance(first.series)} when tested {lost}."
    if not tests:
        subject = f"{named(evidence, first.series)} is" if is_alone else f"All {alike} are"
        yield f"{subject} {near_chance}"
        return
    # Arms may have different seeds, and some seeds are luckier than others.
    lowest = [each.lowest(tests) for each in group]
    common = set(lowest[0]).intersection(*lowest)
    place = max(range(len(group)), key=lambda n: sum(lowest[n][seed] for seed in common))
    parts = [_results(evidence, best := group[place], tests)]
    if not is_alone and len(common) < 2:
        parts.append(f"Too few seeds are paired to rank the {alike}.")
    elif not is_alone:
        parts.append(_lead(evidence, best, [x for x in group if x is not best], tests, alike))
    if tops:
        parts.append(f"It is {near_chance}" if is_alone else f"All are {near_chance}")
    yield " ".join(parts)
    yield _reach(best, tests)


def _results(evidence: Evidence, best: _Contender, tests: list[_Cells]) -> str:
    def result(test: _Cells) -> str:
        curve, found = best.results[test]
        is_named = curve.first.cell.matched and curve.condition != AS_TRAINED
        how = f"{AS_TRAINED}, {under(curve)}" if is_named else under(curve)
        return f"{percent(found.mean)} when tested {how}"

    worst = best.worst(tests)
    matched = next((t for t in tests if best.results[t][0].first.cell.matched), worst)
    sentence = f"{named(evidence, best.series)} averages {result(matched)}"
    return f"{sentence}." if matched == worst else f"{sentence}, and at worst {result(worst)}."


def _lead(
    evidence: Evidence, best: _Contender, rivals: list[_Contender], tests: list[_Cells], alike: str
) -> str:
    """A lead must hold against every rival, so the one with the lowest bound is quoted."""
    ours, curves = best.lowest(tests), [best.results[test][0] for test in tests]

    def gap_to(rival: _Contender) -> Estimate:
        theirs = rival.lowest(tests)
        seeds = sorted(ours.keys() & theirs.keys())
        frames = min(curve.own_frames(list(curve.points), len(seeds)) for curve in curves)
        first, second = ([side[seed] for seed in seeds] for side in (ours, theirs))
        return paired_difference(first, second, frames, _alpha(evidence))

    gap, rival = min(((gap_to(each), each) for each in rivals), key=lambda x: x[0].low or 0)
    what, name = "worst case" if len(tests) > 1 else "mean", named(evidence, rival.series)
    if (gap.low or 0) > 0:
        return f"Its {what} leads the {alike}; the least sure lead is {points(gap)}, over {name}."
    return f"None of the {alike} is shown to lead: its {what} is {points(gap)} from that of {name}."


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
