"""Verdicts on paired differences, from a fixed number of seeds or at planned looks."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from study.analysis.statistics import ALPHA, Estimate, holm, paired_difference, t_quantile

_MOST_SEEDS_ESTIMATED = 100_000
Sides = tuple[set[int], set[int]]
"""Seeds of the first side, and of the second."""


@dataclass(frozen=True)
class Pairs:
    """What two sides scored on the same frames."""

    values: dict[int, tuple[float, float]]
    """By seed."""
    frames: Callable[[int], float]
    """The frames that each seed adds, given the number of seeds."""
    failed: Sides = field(default_factory=lambda: (set(), set()))
    """Those whose failure may flatter that side."""
    guessing: Sides = field(default_factory=lambda: (set(), set()))
    more_is_better: bool = True

    def below(self, look: int) -> "Pairs":
        return replace(self, values={k: v for k, v in self.values.items() if k < look})

    def difference(self, alpha: float = ALPHA) -> Estimate | None:
        """The first side less the second; None without a pair."""
        if not self.values:
            return None
        first, second = zip(*self.values.values(), strict=True)
        return paired_difference(first, second, self.frames(len(first)), alpha)


@dataclass(frozen=True)
class Judgement:
    verdict: str = "unresolved"
    seeds: int = 0
    difference: Estimate | None = None
    alpha: float = ALPHA
    """The interval of `difference` misses the truth this often."""
    p_adjusted: float | None = None
    seeds_needed: int | None = None
    """About how many would give a verdict, if it has none and more seeds can give one."""
    is_open: bool = True
    """False once the seeds are enough for a verdict, even if a failed one then rules that out."""
    next_look: int = 0
    """The seeds that both sides must have before it is judged again; 0 if it never is."""


def judge(family: Sequence[Pairs], margin: float, looks: Sequence[int]) -> list[Judgement]:
    """Judge comparisons whose false differences are together to have a probability of `ALPHA`.

    `looks` are the numbers of seeds at which they are judged. With one, the pairs at hand are used, and
    Holm's correction. With several, `ALPHA` is split evenly over the looks and the comparisons, so
    all their intervals hold together, wherever each has stopped.
    """
    if len(looks) > 1:
        return [_at_looks(pairs, margin, looks, len(looks) * len(family)) for pairs in family]
    differences = [pairs.difference() for pairs in family]
    adjusted = holm([_p_value(each) for each in differences])
    return [
        _judged(pairs, difference, p_value, margin, ALPHA)
        for pairs, difference, p_value in zip(family, differences, adjusted, strict=True)
    ]


def _p_value(difference: Estimate | None) -> float:
    return 1.0 if difference is None or difference.p_value is None else difference.p_value


def _at_looks(pairs: Pairs, margin: float, looks: Sequence[int], tests: int) -> Judgement:
    def judged(look: int) -> Judgement:
        seen = pairs.below(look)
        difference = seen.difference(ALPHA / tests)
        return _judged(
            seen, difference, min(1, tests * _p_value(difference)), margin, ALPHA / tests
        )

    settled = pairs.values.keys() | set.union(*pairs.failed)
    # A side may have more seeds for another comparison. If one of those collapsed, the looks before
    # it are known to have seen too little.
    collapse = max(min(side, default=-1) for side in pairs.guessing)
    found = judged(looks[0])
    for look in looks:
        if not settled.issuperset(range(look)):
            needed = None if any(pairs.failed) else max(look, found.seeds_needed or 0)
            return replace(found, verdict="unresolved", seeds_needed=needed, next_look=look)
        found = judged(look)
        if not found.seeds or (not found.is_open and look > collapse):
            break
    return found


def _judged(
    pairs: Pairs, difference: Estimate | None, p_value: float, margin: float, alpha: float
) -> Judgement:
    found = Judgement(seeds=len(pairs.values), difference=difference, alpha=alpha)
    if difference is None or difference.low is None or difference.high is None:
        return found
    is_within = -margin <= difference.low and difference.high <= margin
    found = replace(found, p_adjusted=p_value, is_open=not is_within and p_value >= ALPHA)
    is_better = (difference.mean > 0) == pairs.more_is_better
    # The seeds that survive are no fair sample, so a side that has lost any can only lose.
    may_equal, may_differ = not any(pairs.failed), not pairs.failed[0 if is_better else 1]
    if is_within:
        return replace(found, verdict="equivalent") if may_equal else found
    if not found.is_open:
        return replace(found, verdict="better" if is_better else "worse") if may_differ else found
    gap, corrected = abs(difference.mean), ALPHA * _p_value(difference) / p_value
    error = (difference.high - difference.mean) / t_quantile(found.seeds, alpha)

    def resolves(seeds: int) -> bool:
        """If the gap and its standard deviation stay as they are."""
        then = error * math.sqrt(found.seeds / seeds)
        if may_equal and gap + t_quantile(seeds, alpha) * then <= margin:
            return True
        return may_differ and gap > t_quantile(seeds, min(alpha, corrected)) * then

    more = range(found.seeds + 1, _MOST_SEEDS_ESTIMATED)
    place = bisect_left(more, True, key=resolves)
    return replace(found, seeds_needed=more[place] if place < len(more) else None)
