"""Pulse shaping: from symbols to samples."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from amccore.signals.echoes import Echoes, sum_of_windows
from amccore.signals.modulation import Modulation
from amccore.signals.phasors import phasor, sinusoids

GUARD = 16
"""Symbols sent before and after a frame, so that its ends look like its middle."""
_PHASE_ROTATION_PER_SYMBOL = math.pi / 2
"""The phase rotation of FSK in radians for a symbol of 1, which is a modulation index of 1/2."""
_GAUSSIAN_REACH = 2
"""Symbols on either side, beyond which a filter of BT 0.3 moves the phase by about 1e-6."""


def waveform(
    symbols: np.ndarray,
    modulation: Modulation,
    pulse: str,
    samples_per_symbol: int,
    rolloff: np.ndarray,
    echoes: Echoes | None = None,
) -> np.ndarray:
    """(frames, tx, GUARD + n + GUARD) symbols give (frames, tx, n * samples_per_symbol) samples.

    `rolloff` has one value a frame. FSK has no `pulse`.
    """
    if modulation.bandwidth_time is not None:
        return _fsk(symbols.real, samples_per_symbol, modulation.bandwidth_time, echoes)
    if pulse == "rrc":
        return _root_raised_cosine(symbols, samples_per_symbol, rolloff, echoes, modulation.offset)
    if echoes is None:
        return _rectangular(symbols, samples_per_symbol, modulation.offset)
    if not modulation.offset:
        return _rectangular_echoes(symbols, samples_per_symbol, echoes)
    lagging = Echoes(echoes.delays + 0.5, 1j * echoes.gains)
    samples = _rectangular_echoes(symbols.real.astype(np.complex64), samples_per_symbol, echoes)
    samples += _rectangular_echoes(symbols.imag.astype(np.complex64), samples_per_symbol, lagging)
    return samples


def _rectangular(symbols: np.ndarray, samples_per_symbol: int, offset: bool) -> np.ndarray:
    """Hold each symbol.

    With `offset`, Q lags by half a symbol. A sample that falls on its transition, as every one
    does at one sample a symbol, is the mean of the two sides.
    """
    held = np.repeat(symbols, samples_per_symbol, axis=-1) if samples_per_symbol > 1 else symbols
    edge = GUARD * samples_per_symbol
    samples = held[..., edge:-edge]
    if offset:
        early, late = samples_per_symbol // 2, (samples_per_symbol + 1) // 2
        lagged = [held.imag[..., edge - lag : -edge - lag] for lag in (early, late)]
        samples = samples.copy()
        samples.imag = (lagged[0] + lagged[1]) / 2
    return samples


def _rectangular_echoes(symbols: np.ndarray, samples_per_symbol: int, echoes: Echoes) -> np.ndarray:
    """A delayed sample is the mean over its own duration, and so a mix of two held ones."""
    held = np.repeat(symbols, samples_per_symbol, axis=-1)
    edge = GUARD * samples_per_symbol
    windows = sliding_window_view(held, held.shape[-1] - 2 * edge, axis=-1)
    return sum_of_windows(
        (windows, edge + whole + step, gain * weight)
        for whole, fraction, gain in echoes.in_samples(samples_per_symbol)
        for step, weight in enumerate((1 - fraction, fraction))
    )


def _root_raised_cosine(
    symbols: np.ndarray,
    samples_per_symbol: int,
    rolloff: np.ndarray,
    echoes: Echoes | None,
    offset: bool,
) -> np.ndarray:
    """Shape the symbols with a root-raised-cosine pulse, at unit mean power.

    Without a delay, symbol k peaks at sample k * samples_per_symbol.
    """
    count = symbols.shape[-1]
    cycles = np.fft.fftfreq(count * samples_per_symbol, 1 / samples_per_symbol)
    # Only the bins within a cycle a symbol of the carrier are worked on, since no pulse is wider.
    band = np.stack([cycles[-count:], cycles[:count]])
    widths = (rolloff if np.ptp(rolloff) else rolloff[:1])[:, None, None, None]
    slope = np.clip((np.abs(band) - (1 - widths) / 2) / widths, 0, 1)
    response = (samples_per_symbol * np.cos(np.pi / 2 * slope)).astype(np.float32)
    if echoes is not None:
        of_paths = sinusoids(echoes.gains, -2 * np.pi / count * echoes.delays, -count, 2 * count)
        response = response * of_paths.reshape(-1, 1, 2, count)
    if offset:
        lag = np.exp(-1j * np.pi * band).astype(np.complex64)
        repeating = _spectrum(symbols.real) + 1j * _spectrum(symbols.imag) * lag
    else:
        repeating = _spectrum(symbols)
    spectrum = np.zeros((*symbols.shape[:2], samples_per_symbol, count), np.complex64)
    spectrum[:, :, [-1, 0]] = repeating * response
    samples: np.ndarray = spectrum.reshape(*symbols.shape[:2], -1)
    edge = GUARD * samples_per_symbol
    return np.fft.ifft(samples, out=samples)[..., edge:-edge]


def _spectrum(symbols: np.ndarray) -> np.ndarray:
    """Return the transform of (frames, tx, n) in float64, rounded to complex64 (frames, tx, 1, n)."""
    wide = symbols.astype(complex)
    return np.fft.fft(wide, out=wide).astype(np.complex64)[:, :, None]


def _fsk(
    component: np.ndarray, samples_per_symbol: int, bandwidth_time: float, echoes: Echoes | None
) -> np.ndarray:
    count, phases = component.shape[-1] - 2 * GUARD, np.arange(samples_per_symbol)[:, None]
    keyed = _Keyed(component, bandwidth_time)
    if echoes is None:
        times = GUARD + (np.arange(count) * samples_per_symbol + phases) / samples_per_symbol
        return keyed.samples(GUARD, times % 1)
    edge = (GUARD - _GAUSSIAN_REACH) * samples_per_symbol

    def windows(fraction: np.ndarray) -> np.ndarray:
        within = (phases + fraction[:, None, None, None]) / samples_per_symbol
        samples = keyed.samples(_GAUSSIAN_REACH, within)
        return sliding_window_view(samples, count * samples_per_symbol, axis=-1)

    return sum_of_windows(
        (windows(fraction), edge + whole, gain)
        for whole, fraction, gain in echoes.in_samples(samples_per_symbol)
    )


class _Keyed:
    """FSK. Its phase is the integral of the held symbols, whose corners a Gaussian filter may round."""

    def __init__(self, component: np.ndarray, bandwidth_time: float) -> None:
        self._symbols = component.astype(float)[:, :, None]
        self._sums, self._jumps = self._symbols.cumsum(-1), np.diff(self._symbols, prepend=0)
        self._sigma = math.sqrt(math.log(2)) / (2 * math.pi * bandwidth_time)

    def samples(self, margin: int, within: np.ndarray) -> np.ndarray:
        """Return complex64 (frames, tx, samples) of all but `margin` symbols at each end.

        `within` says how far into its symbol each sample lies, from 0 to 1. It broadcasts to
        (frames, tx, samples a symbol, symbols).
        """
        stop = self._symbols.shape[-1] - margin
        phase = self._sums[..., margin:stop] - (1 - within) * self._symbols[..., margin:stop]
        if self._sigma > 0:
            for step in range(1 - _GAUSSIAN_REACH, _GAUSSIAN_REACH + 1):
                z = np.abs(within - step) / self._sigma
                rounding = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) - z * special.ndtr(-z)
                phase += self._sigma * rounding * self._jumps[..., margin + step : stop + step]
        phase *= _PHASE_ROTATION_PER_SYMBOL
        return phasor(phase).swapaxes(2, 3).reshape(*phase.shape[:2], -1)
