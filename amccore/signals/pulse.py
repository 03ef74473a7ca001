"""Pulse shaping: from symbols to samples."""

import math

import numpy as np
from scipy import special

from amccore.signals.modulation import Modulation

GUARD = 16
"""Symbols sent before and after a frame, so that its ends look like its middle."""
_PHASE_ROTATION_PER_SYMBOL = math.pi / 2
"""The phase rotation of FSK in radians, which is a modulation index of 1/2."""
_GAUSSIAN_REACH = 2
"""Symbols on either side, beyond which a filter of BT 0.35 moves the phase by under 1e-7."""


def waveform(
    symbols: np.ndarray,
    modulation: Modulation,
    pulse: str,
    samples_per_symbol: int,
    rolloff: np.ndarray,
    delay: np.ndarray | None = None,
) -> np.ndarray:
    """(frames, tx, GUARD + n + GUARD) symbols give (frames, tx, n * samples_per_symbol) samples.

    `rolloff` and `delay`, in symbols, have one value a frame. FSK has no `pulse`.
    """
    if modulation.bandwidth_time is not None:
        times = _sample_times(symbols, samples_per_symbol, delay)
        return _fsk(symbols.real, times, modulation.bandwidth_time)
    if pulse == "rrc":
        return _root_raised_cosine(symbols, samples_per_symbol, rolloff, delay, modulation.offset)
    if delay is None:
        return _rectangular(symbols, samples_per_symbol, modulation.offset)
    times = _sample_times(symbols, samples_per_symbol, delay)
    i, q = (
        _mean_over_sample(component, times - lag, 1 / samples_per_symbol)
        for component, lag in ((symbols.real, 0), (symbols.imag, modulation.offset / 2))
    )
    return np.asarray(i + 1j * q, np.complex64)


def phasor(radians: np.ndarray) -> np.ndarray:
    """Return exp(j * radians) as complex64, in the shape of `radians`."""
    wrapped = (radians - 2 * np.pi * np.rint(radians / (2 * np.pi))).astype(np.float32)
    return np.stack([np.cos(wrapped), np.sin(wrapped)], -1).view(np.complex64)[..., 0]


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


def _root_raised_cosine(
    symbols: np.ndarray,
    samples_per_symbol: int,
    rolloff: np.ndarray,
    delay: np.ndarray | None,
    offset: bool,
) -> np.ndarray:
    """Shape the symbols with a root-raised-cosine pulse, at unit mean power.

    Without a delay, symbol k peaks at sample k * samples_per_symbol.
    """
    length = symbols.shape[-1] * samples_per_symbol
    cycles = np.fft.fftfreq(length, 1 / samples_per_symbol)
    widths = (rolloff if np.ptp(rolloff) else rolloff[:1])[:, None, None]
    slope = np.clip((np.abs(cycles) - (1 - widths) / 2) / widths, 0, 1)
    response = (samples_per_symbol * np.cos(np.pi / 2 * slope)).astype(np.float32)
    if delay is not None:
        response = response * phasor(-2 * np.pi * cycles * delay[:, None, None])
    if offset:
        lag = np.exp(-1j * np.pi * cycles).astype(np.complex64)
        i, q = (np.tile(np.fft.fft(x), samples_per_symbol) for x in (symbols.real, symbols.imag))
        spectrum = i + 1j * q * lag
    else:
        spectrum = np.tile(np.fft.fft(symbols), samples_per_symbol)
    edge = GUARD * samples_per_symbol
    return np.fft.ifft(spectrum * response)[..., edge:-edge]


def _sample_times(
    symbols: np.ndarray, samples_per_symbol: int, delay: np.ndarray | None
) -> np.ndarray:
    """Return the sampling times, (frames or 1, 1, samples), in symbols from the start of the guard."""
    samples = (symbols.shape[-1] - 2 * GUARD) * samples_per_symbol
    times = GUARD + np.arange(samples)[None, None] / samples_per_symbol
    return times if delay is None else times - delay[:, None, None]


def _integral(component: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Integrate the held symbols of an I or Q component up to each of `times`, in symbols."""
    whole = times.astype(np.intp)
    sums = np.take_along_axis(component.cumsum(-1, dtype=float), whole, -1)
    return np.asarray(sums - (whole + 1 - times) * np.take_along_axis(component, whole, -1))


def _mean_over_sample(component: np.ndarray, times: np.ndarray, duration: float) -> np.ndarray:
    return np.asarray(
        (_integral(component, times + duration) - _integral(component, times)) / duration
    )


def _fsk(component: np.ndarray, times: np.ndarray, bandwidth_time: float) -> np.ndarray:
    """The phase is the integral of the held symbols, whose corners a Gaussian filter may round."""
    phase = _integral(component, times)
    if bandwidth_time < math.inf:
        sigma = math.sqrt(math.log(2)) / (2 * math.pi * bandwidth_time)
        jumps = np.diff(component, prepend=0)
        for step in range(1 - _GAUSSIAN_REACH, _GAUSSIAN_REACH + 1):
            corner = times.astype(np.intp) + step
            z = np.abs(times - corner) / sigma
            rounding = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) - z * special.ndtr(-z)
            phase += sigma * rounding * np.take_along_axis(jumps, corner, -1)
    return phasor(_PHASE_ROTATION_PER_SYMBOL * phase)
