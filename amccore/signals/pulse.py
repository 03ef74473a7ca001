"""Pulse shaping: from symbols to samples."""

import numpy as np

GUARD = 16
"""Symbols sent before and after a frame, so that its ends look like its middle."""


def rectangular(symbols: np.ndarray, samples_per_symbol: int, *, offset: bool) -> np.ndarray:
    """Hold each symbol; (..., GUARD + n + GUARD) symbols give (..., n * samples_per_symbol).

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


def root_raised_cosine(
    symbols: np.ndarray, samples_per_symbol: int, rolloff: float, *, offset: bool
) -> np.ndarray:
    """As `rectangular`, with unit mean power; symbol k peaks at sample k * samples_per_symbol."""
    length = symbols.shape[-1] * samples_per_symbol
    cycles = np.fft.fftfreq(length, 1 / samples_per_symbol)
    slope = np.clip((np.abs(cycles) - (1 - rolloff) / 2) / rolloff, 0, 1)
    response = (samples_per_symbol * np.cos(np.pi / 2 * slope)).astype(np.float32)
    if offset:
        lag = np.exp(-1j * np.pi * cycles).astype(np.complex64)
        i, q = (np.tile(np.fft.fft(x), samples_per_symbol) for x in (symbols.real, symbols.imag))
        spectrum = i + 1j * q * lag
    else:
        spectrum = np.tile(np.fft.fft(symbols), samples_per_symbol)
    edge = GUARD * samples_per_symbol
    return np.fft.ifft(spectrum * response)[..., edge:-edge]
