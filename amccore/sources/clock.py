"""Measuring the symbol rate from the spectral lines that the symbol clock leaves.

Most signals have a line at the symbol rate in their power (Oerder and Meyr, IEEE Trans. Commun.
36(5), 1988). In OQPSK the lines of I and Q cancel there, but its square has two lines, one symbol
rate on either side of twice the carrier. Frequencies here are in units of the given symbol rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.features.cyclic import PHASES, matched

SEARCHED = 0.03
"""A user knows the rate to 2 %, and the search goes a little further."""
_FALSE_ALARMS = 1e-4
_FALSE_ALARMS_BEYOND = 1e-9
"""A line beyond the search leads to a refusal, so it must be plainer."""
_WINDOW_SYMBOLS = 2048
_MOST_WINDOWS = 8
_BINS = 4 * _WINDOW_SYMBOLS
"""The number of FFT bins in a bandwidth of one symbol rate."""
_OFFSETS = np.arange(-_BINS // 8, _BINS // 8 + 1)
"""The bins around the given rate that are looked at."""
_CARRIER_BINS = int(0.3 * _BINS)
"""A carrier offset may move the lines of the square this far. Those of MSK, at a half, stay out."""
_CANDIDATES = 6
_IMBALANCE = 3
"""The lines of a pair are about equal. One that is this many times the other is a stray tone."""


@dataclass(frozen=True)
class ClockEvidence:
    """How strongly some windows of a signal speak for each symbol rate."""

    scores: np.ndarray
    """The shape is (2, len(_OFFSETS)): a row for the power, and one for the squared signal.
    Without a line, each window adds an exponential variable of mean 1."""
    windows: int
    symbols: int
    """The length of the longest window, which sets the resolution."""

    def rate(self) -> float | None:
        """Return the symbol rate over the given one, or None without a clear line within `SEARCHED`."""
        return self._line(SEARCHED, _FALSE_ALARMS)

    def distant_rate(self) -> float | None:
        """Return the same ratio as `rate`, for an unmistakable line up to an eighth away."""
        return self._line(_OFFSETS[-1] / _BINS, _FALSE_ALARMS_BEYOND)

    def _line(self, reach: float, false_alarms: float) -> float | None:
        near = np.abs(_OFFSETS) <= reach * _BINS
        scores = self.scores[:, near].max(0)
        tries = 2 * min(len(scores), 4 * reach * self.symbols + 1)
        # Over many windows, an error in the background would outgrow the statistical limit.
        limit = max(
            scipy.special.gammainccinv(self.windows, false_alarms / tries), 2 * self.windows
        )
        peak = int(scores.argmax())
        # A maximum at the edge is the flank of a line that lies beyond.
        if scores[peak] <= limit or peak in (0, len(scores) - 1):
            return None
        return float(1 + _OFFSETS[near][peak] / _BINS)


def clock_evidence(iq: np.ndarray, samples_per_symbol: int) -> ClockEvidence:
    """Measure the symbol clock of complex (rx, samples), at two or more samples per symbol.

    Of a long signal, only a few evenly spaced windows are used.
    """
    symbols = iq.shape[1] // samples_per_symbol
    width = min(symbols, _WINDOW_SYMBOLS)
    count = min(symbols // width, _MOST_WINDOWS)
    scores = np.zeros((2, len(_OFFSETS)))
    for first in np.linspace(0, symbols - width, count).astype(int) * samples_per_symbol:
        window = iq[:, first : first + width * samples_per_symbol]
        if window.any():
            filtered = matched(window / np.abs(window).max(), samples_per_symbol)
            scores += _in_power(filtered), _in_square(filtered)
    return ClockEvidence(scores, count, width)


def pooled(evidence: Sequence[ClockEvidence]) -> ClockEvidence:
    """Add up the evidence of several bursts, which may show a line that none of them shows alone."""
    return ClockEvidence(
        sum((each.scores for each in evidence), np.zeros((2, len(_OFFSETS)))),
        sum(each.windows for each in evidence),
        max(each.symbols for each in evidence),
    )


def _in_power(filtered: np.ndarray) -> np.ndarray:
    power = np.sum(np.abs(filtered) ** 2, axis=0)
    spectrum = scipy.fft.rfft(power - power.mean(), PHASES * _BINS)
    return _over_background(np.abs(spectrum[_BINS + _OFFSETS]) ** 2, degree=2)


def _in_square(filtered: np.ndarray) -> np.ndarray:
    # Each antenna has a phase of its own, so their squares cannot be added.
    strongest = filtered[np.sum(np.abs(filtered) ** 2, axis=1).argmax()]
    spectrum = np.abs(scipy.fft.fft(strongest**2, PHASES * _BINS)) ** 2
    around = np.arange(-_CARRIER_BINS, _CARRIER_BINS + 1)
    # The lower side is mirrored, so that a higher symbol rate means a higher index on both.
    sides = [_over_background(spectrum[sign * (_BINS + around)], degree=4) for sign in (1, -1)]
    best = np.zeros(len(_OFFSETS))
    for side, other in (sides, sides[::-1]):
        peaks = 1 + np.flatnonzero((side[1:-1] > side[:-2]) & (side[1:-1] >= side[2:]))
        peaks = peaks[np.argsort(side[peaks])[-_CANDIDATES:], None]
        partners = 2 * (_OFFSETS + _CARRIER_BINS) - peaks
        inside = (partners >= 0) & (partners < len(other))
        one, two = side[peaks], np.where(inside, other.take(partners, mode="clip"), 0)
        balanced = np.maximum(one, two) < _IMBALANCE * np.minimum(one, two)
        best = np.maximum(best, np.where(balanced, one + two, 0).max(0, initial=0))
    # Two exponentials exceed s with probability (1 + s) exp(-s), and each carrier is one more try.
    carriers = 2 * len(around) / _BINS * len(strongest) / PHASES
    return np.asarray(np.maximum(best - np.log1p(best) - math.log(carriers), 0))


def _over_background(periodogram: np.ndarray, degree: int) -> np.ndarray:
    """Divide a periodogram by a smooth fit, so that bins without a line have a mean of 1."""
    basis = _polynomials(len(periodogram), degree)
    logarithm = np.log(periodogram + 1e-30)
    # The logarithm keeps a line from lifting the fit. Its mean is lower by Euler's constant.
    return np.asarray(np.exp(logarithm - basis @ (logarithm @ basis) - np.euler_gamma))


@cache
def _polynomials(points: int, degree: int) -> np.ndarray:
    """Return a polynomial basis with orthonormal columns, (points, degree + 1)."""
    return np.linalg.qr(np.vander(np.linspace(-1, 1, points), degree + 1))[0]
