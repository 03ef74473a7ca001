"""Finding the frames of a recording that hold a signal.

Changes of power say where bursts begin and end, but not which side is the signal: a receiver's
gain control can hide a burst, and a file may be all signal or all noise. That is decided by what
Gaussian noise lacks, whatever its level.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import ndimage

from amccore.features.cyclic import PHASES, matched

_BLOCK_SYMBOLS = 32
_STEP_IN_POWER = 1.7
_LEVELS_OF_POWER = 3
_JUDGED_SYMBOLS = 512
_LEAST_SYMBOLS = 16
_KURTOSIS_SIGMAS = 3.5
_TONE_SHARE = 0.8
"""With more of its power in one line, a signal is a bare carrier."""
_LINE_MARGIN = 11.0
"""Noise makes a line this far above the logarithm of the bins' count about once in e^11 tries."""


def active_frames(iq: np.ndarray, samples_per_symbol: int, length: int) -> np.ndarray:
    """The first sample of each frame of `length` in (rx, samples); none spans a burst's edge."""
    block = _BLOCK_SYMBOLS * samples_per_symbol
    whole = iq[:, : iq.shape[1] // block * block]
    symbols = whole.reshape(len(iq), -1, _BLOCK_SYMBOLS, samples_per_symbol).mean(3)
    power = ndimage.median_filter(np.mean(np.abs(symbols) ** 2, axis=(0, 2)), 5, mode="mirror")
    kept = [np.empty(0, int)]
    for first, last in _stretches(power, 0, len(power), _LEVELS_OF_POWER):
        stop = iq.shape[1] if last == len(power) else last * block
        starts = np.arange(first * block, stop - length + 1, length)
        together = math.ceil(_JUDGED_SYMBOLS * samples_per_symbol / length)
        for group in np.array_split(starts, max(1, len(starts) // together)):
            if len(group) and _is_modulated(
                iq[:, group[0] : group[-1] + length], samples_per_symbol
            ):
                kept.append(group)
    return np.concatenate(kept)


def _stretches(power: np.ndarray, first: int, last: int, depth: int) -> Iterator[tuple[int, int]]:
    """Runs of blocks of about one power, less a block on each side of a change."""
    part = power[first:last]
    loud = part > _STEP_IN_POWER * np.quantile(part, 0.05) if len(part) else np.empty(0, bool)
    if not depth or not loud.any():
        yield first, last
        return
    for start, stop in pairwise([first, *(first + 1 + np.flatnonzero(np.diff(loud))), last]):
        inner = start + (start > first), stop - (stop < last)
        if inner[0] < inner[1]:
            yield from _stretches(power, *inner, depth - 1)


def _is_modulated(iq: np.ndarray, samples_per_symbol: int) -> bool:
    """At some antenna and sampling phase: a steadier amplitude than noise, or a line in the square.

    The line is for real constellations, whose amplitude can vary as much as that of noise.
    """
    count = iq.shape[1] // samples_per_symbol
    if count < _LEAST_SYMBOLS or not iq.any():
        return False
    filtered = matched(iq - iq.mean(1, keepdims=True), samples_per_symbol).astype(complex)
    symbols = filtered.reshape(len(iq), count, PHASES).swapaxes(1, 2)
    symbols /= np.sqrt(np.mean(np.abs(symbols) ** 2, axis=2, keepdims=True)) + 1e-30
    # A tone in noise would pass both tests, so the strongest is taken out first.
    peak = np.abs(np.fft.fft(symbols, 8 * count)).argmax(2, keepdims=True)
    tone = np.exp(2j * np.pi * peak * np.arange(count) / (8 * count))
    symbols -= tone * np.mean(symbols * tone.conj(), axis=2, keepdims=True)
    rest = np.mean(np.abs(symbols) ** 2, axis=2)
    symbols /= np.sqrt(rest[..., None]) + 1e-30
    is_tone = rest < 1 - _TONE_SHARE
    kurtosis = np.mean(np.abs(symbols) ** 4, axis=2)
    steady = (kurtosis > 0.5) & (kurtosis < 2 - _KURTOSIS_SIGMAS * 2 / math.sqrt(count))
    line = np.abs(np.fft.fft(symbols**2, 2 * count)).max(2) ** 2
    has_line = line > (math.log(line.size * count) + _LINE_MARGIN) * count * kurtosis
    return bool(((steady | has_line) & ~is_tone).any())
