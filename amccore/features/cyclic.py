"""What a blind receiver can measure without knowing the carrier's phase, frequency or the timing."""

from functools import partial

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.features.chunks import in_chunks
from amccore.features.samples import Oversampling
from amccore.signals.power import mean_square

PHASES = 4
"""Samples a symbol after the matched filter."""
_ROLLOFF = 0.5
_NEAR = 0.4
"""A line of the squared signal is sought within this many cycles a symbol of its place."""
_SYMBOLS_AT_ONCE = 2**15


def _spectrum(iq: np.ndarray, samples_per_symbol: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the spectrum after a root-raised-cosine filter, and its frequencies in cycles per symbol.

    The bins are those of a signal with `PHASES` samples per symbol.
    """
    symbols = iq.shape[-1] // samples_per_symbol
    spectrum = scipy.fft.fft(iq[..., : symbols * samples_per_symbol])
    cycles = scipy.fft.fftfreq(PHASES * symbols, 1 / PHASES).astype(np.float32)
    response = np.cos(np.pi / 2 * np.clip((np.abs(cycles) - (1 - _ROLLOFF) / 2) / _ROLLOFF, 0, 1))
    # At one sample a symbol the spectrum repeats, and two such filters leave the samples as they are.
    response **= 2 if samples_per_symbol == 1 else 1
    return spectrum.take(np.rint(cycles * symbols).astype(int), -1, mode="wrap") * response, cycles


def matched(iq: np.ndarray, samples_per_symbol: int) -> np.ndarray:
    """Apply the matched filter to complex (..., samples), giving (..., symbols * `PHASES`)."""
    return np.asarray(scipy.fft.ifft(_spectrum(iq, samples_per_symbol)[0]))


def cyclic_statistics(iq: np.ndarray, oversampling: Oversampling = 0) -> np.ndarray:
    """Return float32 (frames, rx, 40) for complex (frames, rx, samples).

    `oversampling` is the number of samples per symbol.

    The symbol clock is found from the line that it leaves in the power (Oerder and Meyr, IEEE Trans.
    Commun. 36(5), 1988). Then come the amplitudes at the symbols and between them, in order of
    size, and the lines that appear in the signal's second, fourth and eighth powers.
    """
    statistics = partial(_statistics, oversampling=oversampling)
    return in_chunks(statistics, iq, _SYMBOLS_AT_ONCE * oversampling)


def _statistics(iq: np.ndarray, oversampling: int) -> np.ndarray:
    spectrum, cycles = _spectrum(iq, oversampling)
    bins, apart = len(cycles), len(cycles) // PHASES
    spectrum *= 1 / (np.sqrt(mean_square(spectrum)[..., None] / bins) + 1e-30)
    # The power's line at the symbol rate is the inner product of bins that lie that far apart. The
    # filter leaves nothing beyond a cycle a symbol, so only those on either side of 0 count.
    clock = np.vecdot(spectrum[..., -apart:], spectrum[..., :apart])[..., None] / bins**2
    for side in (np.s_[-apart:], np.s_[:apart]):
        shift = -np.angle(clock) * cycles[side]
        spectrum[..., side] *= np.cos(shift) + 1j * np.sin(shift)
    timed = scipy.fft.ifft(spectrum, overwrite_x=True)
    symbols, between = timed[..., ::PHASES], timed[..., PHASES // 2 :: PHASES]
    phasors = symbols * (1 / (np.abs(symbols) + 1e-30))
    squares = np.square(phasors)
    fourths = np.square(squares)
    square = np.abs(scipy.fft.fft(timed**2)) / len(cycles)
    columns = [
        np.abs(clock),
        _amplitude_quantiles(symbols, 24),
        _amplitude_quantiles(between, 8),
        *(
            square.compress(np.abs(cycles - place) < _NEAR, -1).max(-1, keepdims=True)
            for place in (-1, 0, 1)
        ),
        *(_line(x) for x in (squares, fourths, np.square(fourths), np.square(symbols**2))),
    ]
    return np.concatenate(columns, -1, dtype=np.float32)


def _amplitude_quantiles(samples: np.ndarray, count: int) -> np.ndarray:
    ranks = (np.arange(count) + 0.5) / count * samples.shape[-1]
    return np.asarray(np.sort(np.abs(samples))[..., ranks.astype(int)])


def _line(samples: np.ndarray) -> np.ndarray:
    """Return the amplitude of the strongest spectral line along the last axis."""
    count = samples.shape[-1]
    return np.asarray(np.abs(scipy.fft.fft(samples, 2 * count)).max(-1, keepdims=True) / count)
