"""Intervals and tests whose unit is one trained network. All are two-sided, by default at 95 %."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

ALPHA = 0.05
_Z = float(special.ndtri(1 - ALPHA / 2))
_ROUNDING = 1e-12
_FEW_ERRORS = 3
"""With fewer errors per seed than this, their count is too far from normal for Student's t."""


@dataclass(frozen=True)
class Estimate:
    """A mean with its confidence interval, whose bounds are None if there is only one seed."""

    mean: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    """Only a difference has one; the null hypothesis is that it is zero."""
    over: str = "seeds"
    """It is `frames` where the interval is Wilson's, and holds only the error of the test frames."""


@cache
def t_quantile(seeds: int, alpha: float = ALPHA) -> float:
    return float(special.stdtrit(seeds - 1, 1 - alpha / 2))


def _mean_and_standard_error(values: Sequence[float]) -> tuple[float, float]:
    mean = math.fsum(values) / len(values)
    squares = math.dist(values, [mean] * len(values)) ** 2
    return mean, math.sqrt(squares / max(1, len(values) - 1) / len(values))


def wilson(fraction: float, frames: float) -> tuple[float, float]:
    """Return Wilson's score interval, (low, high), of a `fraction` observed in `frames` frames.

    >>> [round(bound, 4) for bound in wilson(1.0, 100)]
    [0.963, 1.0]
    """
    spread = _Z**2 / frames
    centre = (fraction + spread / 2) / (1 + spread)
    half = math.sqrt(spread * fraction * (1 - fraction) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(fraction, centre - half)), min(1.0, max(fraction, centre + half))


def mean_accuracy(accuracies: Sequence[float], frames: float) -> Estimate:
    """Return the mean and interval of one accuracy per seed, each from `frames` independent frames.

    The interval is Student's t, clipped to [0, 1]. Two seeds often tie by luck, and the binomial error
    of the frames then stands in for their spread. Where more agree, or errors are so few that their
    count is far from normal, the interval is widened to Wilson's.
    """
    seeds, (mean, error) = len(accuracies), _mean_and_standard_error(accuracies)
    if seeds == 1:
        return Estimate(mean)
    if error < _ROUNDING and seeds == 2:
        error = math.sqrt(max(0, mean * (1 - mean)) / (frames * seeds))
    half = t_quantile(seeds) * error
    low, high = max(0.0, mean - half), min(1.0, mean + half)
    if error >= _ROUNDING and min(mean, 1 - mean) * frames >= _FEW_ERRORS:
        return Estimate(mean, low, high)
    least, most = wilson(mean, frames * seeds)
    over = "frames" if least <= low and high <= most else "seeds"
    return Estimate(mean, min(low, least), max(high, most), over=over)


def bounded_mean(values: Sequence[float], least: float, most: float) -> Estimate:
    """Return the mean of one value a seed, with Student's interval clipped to [least, most].

    Seeds that all agree have no spread, and give no interval.
    """
    mean, error = _mean_and_standard_error(values)
    if error < _ROUNDING * max(1, abs(mean)):
        return Estimate(mean)
    half = t_quantile(len(values)) * error
    return Estimate(mean, max(least, mean - half), min(most, mean + half))


def paired_difference(
    first: Sequence[float], second: Sequence[float], frames: float, alpha: float = ALPHA
) -> Estimate:
    """Estimate `first` minus `second` by the paired t test; each has one accuracy per seed.

    Counts of frames can agree by chance. Where all differences do, the binomial error of the frames
    stands in for the spread, which would otherwise be zero and prove anything. Where all are zero,
    the interval holds the differences under which so many ties would not be rare.
    """
    seeds = len(first)
    mean, error = _mean_and_standard_error([a - b for a, b in zip(first, second, strict=True)])
    if seeds == 1:
        return Estimate(mean)
    if error < _ROUNDING and abs(mean) < _ROUNDING:
        # Counts that differ by m frames on average are taken to tie with a probability of at most
        # 1 / (1 + m). That is so if their difference is Poisson, geometric or about normal.
        half = min(1.0, ((2 / alpha) ** (1 / seeds) - 1) / frames)
        return Estimate(0.0, -half, half, 1.0)
    if error < _ROUNDING:
        total = frames * seeds
        fractions = [(abs(math.fsum(side)) * frames + 1) / (total + 2) for side in (first, second)]
        error = math.sqrt(sum(fraction * (1 - fraction) for fraction in fractions) / (total + 2))
    half = t_quantile(seeds, alpha) * error
    p_value = float(2 * special.stdtr(seeds - 1, -abs(mean) / error))
    return Estimate(mean, mean - half, mean + half, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which controls the family-wise error rate; keep their order.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(value) for value in adjusted]


def at_chance(correct: int, frames: int, guess: float) -> bool:
    """Return whether `correct` of `frames` is at most three standard errors above chance.

    `guess` is the accuracy of guessing, from 0 to 1.
    """
    return correct / frames <= guess + 3 * math.sqrt(guess * (1 - guess) / frames)


def snr_for(target: float, snrs_db: Sequence[float], accuracies: Sequence[float]) -> float | None:
    """Return the SNR in dB at which a curve first reaches the accuracy `target`, or None.

    `snrs_db` is ascending, with one accuracy for each. The result is interpolated linearly and
    never extrapolated.

    >>> snr_for(0.9, [0, 2, 4], [0.7, 0.8, 1.0])
    3.0
    """
    for n, (snr_db, accuracy) in enumerate(zip(snrs_db, accuracies, strict=True)):
        if accuracy >= target - _ROUNDING and math.isfinite(snr_db):
            if n == 0:
                return float(snr_db)
            fraction = (target - accuracies[n - 1]) / (accuracy - accuracies[n - 1])
            return round(snrs_db[n - 1] + fraction * (snr_db - snrs_db[n - 1]), 9)
    return None
