"""Which searched parameters mattered, judged by a permutation test."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from search_spaces.domains import Values
from search_spaces.space import Dimension, Value
from study.analysis.statistics import ALPHA
from study.storage.records import Run, Snapshot

_SHUFFLES = 999
_BINS = 4
_TRIALS_A_BIN = 3
_EDGE = 0.05
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class Importance:
    parameter: str
    trials: int
    fraction: float
    """The fraction of the variance in the trials' ranks that the parameter explains by itself."""
    p_value: float
    """It is Bonferroni-corrected for the number of parameters."""

    @property
    def beats_chance(self) -> bool:
        return self.p_value <= ALPHA


def by_method(snapshot: Snapshot) -> dict[str, list[Importance]]:
    """Over the trials of all of a method's searches. One that diverged ranks last."""
    plan = snapshot.plan
    trials: dict[str, list[Run]] = defaultdict(list)
    for arm in plan.searches:
        judged = ("complete", "pruned", "diverged")
        trials[arm.method] += [run for run in snapshot.trials(arm.id) if run.status in judged]
    found = {}
    for method, runs in trials.items():
        draws = [plan.arms[run.arm].space.draws(run.settings) for run in runs]
        names = dict.fromkeys(name for each in draws for name in each)
        results = [-1 if r.status == "diverged" else r.objective(plan.accuracy) or 0 for r in runs]
        found[method] = importances(
            {name: [each.get(name) for each in draws] for name in names},
            np.array(results),
            np.array([run.arm for run in runs]),
        )
    return found


def importances(
    values: Mapping[str, Sequence[Value | None]], objective: np.ndarray, arms: np.ndarray
) -> list[Importance]:
    """Return the importance of each parameter, the greatest first.

    `values` are by parameter and trial, and None where it was not drawn. `objective` and `arms` have
    the shape (trials,).

    Each parameter is judged among the trials that drew it; among all, a conditional one would be
    credited with the effect of the parameter that it depends on. It is left out if those trials could
    not have shown even a perfect effect.
    """
    found = []
    for name, column in values.items():
        drawn = np.array([each is not None for each in column])
        own = np.array([each for each in column if each is not None])
        design, tests = _design(own, arms[drawn]), len(values)
        fraction, p_value = _tested(design, objective[drawn], arms[drawn])
        perfect = np.unique(own, return_inverse=True)[1]
        if p_value * tests <= ALPHA or _tested(design, perfect, arms[drawn])[1] * tests <= ALPHA:
            found.append(Importance(name, len(own), fraction, min(1.0, p_value * tests)))
    return sorted(found, key=lambda each: -each.fraction)


def _design(values: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Return (trials, columns), orthonormal: one column for each value or bin, or one for a trend.

    Groups of a trial or two explain any results, so few trials of many numbers are fitted by a trend.
    """
    distinct, groups = np.unique(values, return_inverse=True)
    if values.dtype.kind in "if" and len(distinct) > 2:
        trials = np.unique(arms, return_counts=True)[1].max()
        if trials < _TRIALS_A_BIN * min(len(distinct), _BINS):
            trend = _centred_ranks(groups, arms)[:, None]
            return np.asarray(trend / max(np.linalg.norm(trend), 1e-12))
        if len(distinct) > min(2 * _BINS, trials / _TRIALS_A_BIN):
            edges = np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1])
            groups = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    members = np.eye(groups.max() + 1)[groups]
    return np.asarray(members / np.sqrt(members.sum(0)))


def _centred_ranks(results: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Within each arm, from -1/2 to 1/2. Ties share their mean rank."""
    ranks = np.zeros(len(results))
    for arm in np.unique(arms):
        own = results[arms == arm]
        below, up_to = (np.searchsorted(np.sort(own), own, side) for side in _SIDES)
        ranks[arms == arm] = (below + up_to - len(own)) / (2 * len(own))
    return ranks


def _tested(design: np.ndarray, results: np.ndarray, arms: np.ndarray) -> tuple[float, float]:
    """The fraction of the ranks' variance that `design` explains, and how often shuffles reach it."""
    ranks = _centred_ranks(results, arms)
    if not ranks.any():
        return 0.0, 1.0
    outcomes = np.tile(ranks, (_SHUFFLES + 1, 1))
    for arm in np.unique(arms):
        # Arms share their first draws and their seeds, and so their luck: all are shuffled alike.
        rng = np.random.default_rng(0)
        outcomes[1:, arms == arm] = rng.permuted(outcomes[1:, arms == arm], axis=1)
    fractions = ((outcomes @ design) ** 2).sum(1) / (ranks**2).sum()
    return float(fractions[0]), float(np.mean(fractions >= fractions[0] - 1e-12))


def at_edge(dimension: Dimension, value: Value) -> bool:
    """Whether a better value may lie beyond those that were searched, and is allowed there."""
    domain = dimension.domain
    if isinstance(value, bool | str):
        return False
    low, high = map(float, dimension.ends())
    if isinstance(domain, Values):
        near = [len(domain.values) > 2 and value == end for end in (low, high)]
    else:
        first, last, here = (np.log(x) if domain.log else x for x in (low, high, value))
        near = [gap <= _EDGE * (last - first) for gap in (here - first, last - here)]
    least, most = dimension.limits
    # A user's parameter states no limits, but few go below 0, and few counts below 1.
    floors = (0, 1) if isinstance(dimension.default, int) else (0,)
    can_fall = low not in floors if least is None else low > least
    return bool((near[0] and can_fall) or (near[1] and (most is None or high < most)))
