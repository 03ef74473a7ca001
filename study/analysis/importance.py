"""Which searched parameters mattered, judged by a permutation test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from search_spaces.domains import Values
from search_spaces.space import Dimension, Value
from study.analysis.statistics import ALPHA

_SHUFFLES = 999
_BINS = 4
_EDGE = 0.05


@dataclass(frozen=True)
class Importance:
    parameter: str
    fraction: float
    """The fraction of the variance in the trials' ranks that the parameter explains by itself."""
    p_value: float
    """It is Bonferroni-corrected for the number of parameters."""

    @property
    def beats_chance(self) -> bool:
        return self.p_value <= ALPHA


def importances(values: pd.DataFrame, objective: np.ndarray, arms: np.ndarray) -> list[Importance]:
    """Return the importance of each parameter, the greatest first.

    `values` has one row per trial and one column per parameter, which is null where it was not
    drawn. `objective` and `arms` have the shape (trials,).

    Each parameter is judged among the trials that drew it; among all, a conditional one would be
    credited with the effect of the parameter that it depends on.
    """
    found = []
    for name in values.columns:
        drawn = values[name].notna().to_numpy()
        outcomes = _shuffled_ranks(objective[drawn], arms[drawn])
        if outcomes.any():
            fractions = _explained(values[name][drawn], outcomes)
            p_value = float(np.mean(fractions >= fractions[0] - 1e-12)) * values.shape[1]
            found.append(Importance(name, float(fractions[0]), min(1.0, p_value)))
    return sorted(found, key=lambda each: -each.fraction)


def _shuffled_ranks(objective: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Return (1 + shuffles, trials): the centred ranks within arms, then permutations within arms."""
    placed = pd.Series(objective).groupby(arms).rank(pct=True)
    ranks = (placed - placed.groupby(arms).transform("mean")).round(12).to_numpy()
    outcomes = np.tile(ranks, (_SHUFFLES + 1, 1))
    for arm in np.unique(arms):
        # Arms share their first draws and their seeds, and so their luck: all are shuffled alike.
        rng = np.random.default_rng(0)
        outcomes[1:, arms == arm] = rng.permuted(outcomes[1:, arms == arm], axis=1)
    return outcomes


def _explained(values: pd.Series, outcomes: np.ndarray) -> np.ndarray:
    """Return, for each row of `outcomes`, the fraction of its variance that `values` explain."""
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > 2 * _BINS:
        values = pd.Series(pd.qcut(values, _BINS, labels=False, duplicates="drop"))
    groups = pd.factorize(values)[0]
    members = np.eye(groups.max() + 1)[groups]
    between = ((outcomes @ members) ** 2 / members.sum(0)).sum(1)
    return np.asarray(between / (outcomes**2).sum(1))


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
