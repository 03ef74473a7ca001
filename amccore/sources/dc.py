"""Removing the DC offset that a zero-IF receiver adds at 0 Hz of its recording."""

from itertools import pairwise

import numpy as np

from amccore.signals.phasors import phasor
from amccore.sources.activity import Span, steady_spans

_SAMPLES_AT_ONCE = 2**20
_BLOCK_SYMBOLS = 8
_PIECE_SYMBOLS = 4096
"""The offset drifts, so it is measured anew after about this many symbols."""
_SIGMAS = 2.5
"""Random symbols have a mean of their own, which is left alone up to this many standard errors."""


def remove_dc(iq: np.ndarray, samples_per_symbol: int, cycles: float) -> None:
    """Remove the DC offset from complex64 (rx, samples), in place.

    `cycles` is the frequency, in cycles per sample, to which mixing down has moved DC.
    """
    _shift(iq, -cycles)
    # A large offset hides the changes of power, and the offset changes with the receiver's gain.
    iq -= _offset(iq, samples_per_symbol)
    if pieces := _pieces(iq, samples_per_symbol):
        # The samples between two pieces are corrected too, or they would look like a weak burst.
        middles = [(before[1] + after[0]) // 2 for before, after in pairwise(pieces)]
        for (start, stop), reach in zip(pieces, np.split(iq, middles, axis=1), strict=True):
            reach[:] -= _offset(iq[:, start:stop], samples_per_symbol)
    _shift(iq, cycles)


def _shift(iq: np.ndarray, cycles: float) -> None:
    """Moves (rx, samples) up in frequency by `cycles` a sample, in place."""
    if not cycles:
        return
    for first in range(0, iq.shape[1], _SAMPLES_AT_ONCE):
        block = iq[:, first : first + _SAMPLES_AT_ONCE]
        block *= phasor(2 * np.pi * cycles * np.arange(first, first + block.shape[1]))


def _pieces(iq: np.ndarray, samples_per_symbol: int) -> list[Span]:
    pieces: list[Span] = []
    for start, stop in steady_spans(iq, samples_per_symbol):
        count = max(1, (stop - start) // (_PIECE_SYMBOLS * samples_per_symbol))
        pieces += pairwise(start + (stop - start) * n // count for n in range(count + 1))
    return pieces


def _offset(iq: np.ndarray, samples_per_symbol: int) -> np.ndarray:
    """Return each antenna's mean as complex64 (rx, 1), or 0 where chance explains it."""
    block = _BLOCK_SYMBOLS * samples_per_symbol
    if (count := iq.shape[1] // block) < 2:
        return np.zeros((len(iq), 1), np.complex64)
    means = iq[:, : count * block].reshape(len(iq), count, block).mean(2, dtype=complex)
    mean, error = means.mean(1), means.std(1, ddof=1) / np.sqrt(count)
    return np.where(np.abs(mean) > _SIGMAS * error, mean, 0).astype(np.complex64)[:, None]
