"""Finding the stretches of a recording that hold a signal.

Changes of power say where bursts begin and end, but not which side is the signal: a receiver's
gain control can hide a burst, and a file may be all signal or all noise. That is decided by what
Gaussian noise lacks, whatever its power.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.features.cyclic import PHASES, matched
from amccore.signals.phasors import phasor
from amccore.sources.clock import clock_evidence

_BLOCK_SYMBOLS = 32
_STEP_IN_POWER = 1.7
_MOST_NESTED_STEPS = 3
"""How many times a stretch may be split again at a step in its power."""
_JUDGED_SYMBOLS = 512
_LEAST_SYMBOLS = 16
_KURTOSIS_SIGMAS = 3.5
_TONE_FRACTION = 0.8
"""With more of its power in spectral lines, a signal is a bare carrier or hum."""
_MOST_TONES = 16
_NEIGHBOUR_BINS = 24
_LINE_MARGIN = 11.0
"""Noise makes a line this far above the logarithm of the bins' count about once in e^11 tries."""
_TONE_MARGIN = 5.0
"""The same for a tone. It is lower, since taking out a line that is only noise does no harm."""

Span = tuple[int, int]
"""The index of the first sample, and of the one after the last."""


def steady_spans(iq: np.ndarray, samples_per_symbol: int) -> list[Span]:
    """Return the spans of nearly constant power in (rx, samples); none crosses a burst's edge."""
    block = _BLOCK_SYMBOLS * samples_per_symbol
    whole = iq[:, : iq.shape[1] // block * block]
    symbols = whole.reshape(len(iq), -1, _BLOCK_SYMBOLS, samples_per_symbol).mean(3)
    power = scipy.ndimage.median_filter(
        np.mean(np.abs(symbols) ** 2, axis=(0, 2)), 5, mode="mirror"
    )
    return [
        (int(first * block), iq.shape[1] if last == len(power) else int(last * block))
        for first, last in _stretches(power, 0, len(power), _MOST_NESTED_STEPS)
    ]


def active_spans(
    iq: np.ndarray, samples_per_symbol: int, length: int, enough: float = math.inf
) -> list[Span]:
    """Return the parts of the steady spans of (rx, samples) that hold a modulated signal.

    Each is at least one frame of `length` samples long. The search ends early once it has found
    `enough` samples.
    """
    together = math.ceil(_JUDGED_SYMBOLS * samples_per_symbol / length)
    spans: list[Span] = []
    found = 0
    for start, stop in steady_spans(iq, samples_per_symbol):
        starts = np.arange(start, stop - length + 1, length)
        if not len(starts):
            continue
        for group in np.array_split(starts, max(1, len(starts) // together)):
            first, last = int(group[0]), int(group[-1]) + length
            if _is_modulated(iq[:, first:last], samples_per_symbol):
                found += last - first
                if spans and spans[-1][1] == first:
                    first = spans.pop()[0]
                spans.append((first, stop if group[-1] == starts[-1] else last))
                if found >= enough:
                    return spans
    return spans


def _stretches(power: np.ndarray, first: int, last: int, depth: int) -> Iterator[tuple[int, int]]:
    """Yield the runs of blocks of nearly constant power, without the block on each side of a step."""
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
    """Return whether (rx, samples) looks modulated at some antenna and sampling phase.

    The evidence is a steadier amplitude than that of noise, or a spectral line in the squared
    signal. The line is for real constellations, whose amplitude can vary as much as that of noise.
    """
    count = iq.shape[1] // samples_per_symbol
    if count < _LEAST_SYMBOLS or not iq.any():
        return False
    # The samples of a float file can be so small or large that their powers leave float32.
    iq = iq / np.abs(iq).max()
    filtered = matched(iq - iq.mean(1, keepdims=True), samples_per_symbol)
    symbols = np.ascontiguousarray(filtered.reshape(len(iq), count, PHASES).swapaxes(1, 2))
    symbols /= np.sqrt(np.mean(np.abs(symbols) ** 2, axis=2, keepdims=True)) + 1e-30
    # A tone in noise would pass both tests, so the strongest is taken out first.
    _remove_tone(symbols)
    if not _is_unlike_noise(symbols):
        return False
    # Hum has two lines for each harmonic. A preamble is all lines too, but it has a symbol clock.
    tones = 1
    while tones < _MOST_TONES and _has_tone(symbols):
        _remove_tone(symbols)
        tones += 1
    if tones == 1 or _is_unlike_noise(symbols):
        return True
    return samples_per_symbol > 1 and clock_evidence(iq, samples_per_symbol).rate() is not None


def _is_unlike_noise(symbols: np.ndarray) -> bool:
    """Test (rx, phases, symbols), which had a power of 1 before tones were taken out."""
    count, rest = symbols.shape[2], np.mean(np.abs(symbols) ** 2, axis=2)
    symbols = symbols / (np.sqrt(rest[..., None]) + 1e-30)
    is_tone = rest < 1 - _TONE_FRACTION
    kurtosis = np.mean(np.abs(symbols) ** 4, axis=2)
    steady = (kurtosis > 0.5) & (kurtosis < 2 - _KURTOSIS_SIGMAS * 2 / math.sqrt(count))
    line = np.abs(scipy.fft.fft(symbols**2, 2 * count)).max(2) ** 2
    has_line = line > (math.log(line.size * count) + _LINE_MARGIN) * count * kurtosis
    return bool(((steady | has_line) & ~is_tone).any())


def _has_tone(symbols: np.ndarray) -> bool:
    """A line must also stand above its neighbours, or the hump of narrow FM would pass for one."""
    count = symbols.shape[2]
    spectrum = np.abs(scipy.fft.fft(symbols, 2 * count)) ** 2
    near = spectrum.argmax(2, keepdims=True) + np.arange(-_NEIGHBOUR_BINS, _NEIGHBOUR_BINS + 1)
    # The median of an exponential is ln 2 times its mean.
    local = np.median(np.take_along_axis(spectrum, near % (2 * count), 2), 2) / math.log(2)
    background = np.maximum(spectrum.mean(2), local)
    return bool((spectrum.max(2) > (math.log(count) + _TONE_MARGIN) * background).any())


def _remove_tone(symbols: np.ndarray) -> None:
    """Takes the strongest spectral line out of (rx, phases, symbols), in place."""
    count = symbols.shape[2]
    peak = np.abs(scipy.fft.fft(symbols, 8 * count)).argmax(2, keepdims=True)
    tone = phasor(2 * np.pi * peak * np.arange(count) / (8 * count))
    symbols -= tone * np.mean(symbols * tone.conj(), axis=2, keepdims=True)
