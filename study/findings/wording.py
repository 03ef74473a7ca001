"""How findings write numbers and names."""

from study.analysis.evidence import Evidence
from study.analysis.series import Curve, Series
from study.analysis.statistics import Estimate
from study.storage.plan import AS_TRAINED

MOST_OF_A_KIND = 3
_MOST_NAMED = 6
_NEAR_CHANCE = 0.15
"""Of the way from chance to no errors; a single cell may get twice as far."""


def _hundredths(value: float) -> str:
    return f"{100 * value:z.1f}".replace("-", "\N{MINUS SIGN}")


def _interval(found: Estimate) -> str:
    if found.low is None or found.high is None:
        return ""
    over = ", over frames" if found.over == "frames" else ""
    return f" ({_hundredths(found.low)} to {_hundredths(found.high)}{over})"


def percent(found: Estimate | float) -> str:
    """
    >>> percent(Estimate(0.5, 0.4, 0.6)), percent(0.25)
    ('50.0 % (40.0 to 60.0)', '25.0 %')
    """
    found = found if isinstance(found, Estimate) else Estimate(found)
    return f"{_hundredths(found.mean)} %{_interval(found)}"


def points(difference: Estimate) -> str:
    """
    >>> points(Estimate(0.002, -0.0001, 0.004))
    '+0.2 points (0.0 to 0.4)'
    """
    sign = "+" if round(100 * difference.mean, 1) > 0 else ""
    return f"{sign}{_hundredths(difference.mean)} points{_interval(difference)}"


def some(names: list[str]) -> str:
    """Join the first few `names`, and say how many more there are."""
    rest = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {rest} more" if rest > 0 else "")


def failures(count: int, planned: int) -> str:
    return f" ({count} of {max(count, planned)} seeds failed)" if count else ""


def failures_of(evidence: Evidence, series: Series) -> str:
    seeds = evidence.seeds_of(series.arms)
    return failures(seeds.failed, seeds.planned)


def named(evidence: Evidence, series: Series) -> str:
    return f"“{series.label}”{failures_of(evidence, series)}"


def chance(series: Series) -> str:
    return f"near or below chance ({percent(series.arm.signal.majority_fraction)})"


def is_near_chance(series: Series, mean: float, best: float) -> bool:
    """Of a curve's `mean` and its `best` cell. Many low SNRs pull down the mean of any classifier."""
    guess = series.arm.signal.majority_fraction
    return max(mean - guess, (best - guess) / 2) < _NEAR_CHANCE * (1 - guess)


def under(curve: Curve) -> str:
    """What follows the word "tested"."""
    return AS_TRAINED if curve.condition == AS_TRAINED else f"under {curve.condition}"
