"""Statistics of the inner products between a frame's symbol vectors.

Once the antennas are whitened, what is left of the channel is a rotation, which changes no inner
product. So without noise these are the same through every channel of full rank.
"""

from functools import partial

import numpy as np

from amccore.features.chunks import in_chunks
from amccore.features.histograms import histograms
from amccore.features.samples import Oversampling
from amccore.signals.power import mean_square

_LAGS = 16
_BINS, _REACH = 8, 1.2
_STARTS, _ITERATIONS = 8, 14
_LEAST_OVER_NOISE = 1.6
"""A direction with less power than this many times the noise's is taken to hold no signal."""
_SYMBOLS_AT_ONCE = 2**16
_STREAM_SYMBOLS_AT_ONCE = 2**13
"""Of one antenna. Each start makes a stream of them, and all are gone over in every iteration."""


def gram_statistics(iq: np.ndarray, oversampling: Oversampling = 0) -> np.ndarray:
    """Return float32 (frames, 120 + rx) for complex64 (frames, rx, samples).

    The columns describe the distribution of the inner products, and the streams that they reveal.
    `oversampling` is the number of samples per symbol.
    """
    statistics = partial(_statistics, oversampling=oversampling)
    return in_chunks(statistics, iq, _SYMBOLS_AT_ONCE * oversampling)


def _statistics(iq: np.ndarray, oversampling: int) -> np.ndarray:
    white, over_noise = _whitened(iq, oversampling)
    trust = np.sqrt(np.maximum(1 - 1 / over_noise, 0))
    trust /= np.linalg.norm(trust, axis=1, keepdims=True) + 1e-30
    weighed = (white.view(np.float32) * trust[:, :, None]).view(np.complex64)
    lengths = np.sqrt(np.sort(np.square(np.abs(weighed)).sum(1)))
    columns = [
        np.log(over_noise),
        lengths[:, ((np.arange(8) + 0.5) / 8 * lengths.shape[1]).astype(int)],
        _product_histograms(weighed),
        _streams_by_rank(white, np.count_nonzero(over_noise > _LEAST_OVER_NOISE, axis=1)),
    ]
    return np.concatenate(columns, 1, dtype=np.float32)


def _whitened(iq: np.ndarray, oversampling: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the whitened symbols, (frames, rx, symbols), and each principal direction's SNR + 1."""
    count = iq.shape[2] // oversampling
    samples = iq[:, :, : count * oversampling].reshape(*iq.shape[:2], count, oversampling)
    symbols = samples @ np.full(oversampling, 1 / oversampling, np.complex64)
    wide = symbols.astype(complex)
    powers, directions = np.linalg.eigh(wide @ wide.conj().swapaxes(1, 2) / count)
    # What varies within a symbol is noise. At one sample a symbol none shows.
    within = mean_square(samples.reshape(len(iq), -1)) - powers.mean(1)
    floor = 1e-4 * powers.mean(1) + 1e-30
    noise = np.maximum(within / max(oversampling - 1, 1), floor)[:, None]
    powers = np.maximum(powers, noise / 4)
    white = (directions.conj() * powers[:, None] ** -0.5).swapaxes(1, 2) @ wide
    return white.astype(np.complex64), (powers / noise).astype(np.float32)


def _product_histograms(vectors: np.ndarray) -> np.ndarray:
    """Return a joint histogram of |Re| and |Im| of each vector's inner products with its neighbours."""
    frames, _, count = vectors.shape
    # With the frames last, the vectors at any lag are one unbroken stretch of memory for each antenna.
    wrapped = vectors.transpose(1, 2, 0).take(np.arange(-_LAGS, count), 1, mode="wrap")
    conjugate = wrapped[:, _LAGS:].conj()
    terms, products = np.empty_like(conjugate), np.empty((_LAGS, count, frames), np.complex64)
    for start, product in enumerate(products):
        np.multiply(wrapped[:, start : start + count], conjugate, out=terms).sum(0, out=product)
    magnitudes = products.view(np.float32).reshape(-1, 2 * frames)
    np.abs(magnitudes, out=magnitudes)
    magnitudes *= _BINS / _REACH
    pairs = magnitudes.clip(0, _BINS - 1, out=magnitudes).astype(np.uint8).view("<u2")
    return histograms(((pairs & 255) * _BINS + (pairs >> 8)).T, _BINS**2)


def _streams_by_rank(white: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return `_streams` within the `ranks` strongest directions of each frame, which are its last."""
    found = np.empty((len(white), 6 * _STARTS), np.float32)
    for rank in np.unique(ranks):
        rows = ranks == rank
        kept = white[rows, -rank:] if rank else np.zeros_like(white[rows, :1])
        found[rows] = in_chunks(_streams, kept, _STREAM_SYMBOLS_AT_ONCE * kept.shape[1])
    return found


def _streams(white: np.ndarray) -> np.ndarray:
    """Seek single transmitters by their steady amplitude, and say how alike their phases are.

    A row of the Gram matrix is a mix of the streams. Each iteration sets its amplitudes to 1 and
    multiplies by the matrix again: the least-squares constant modulus algorithm.
    """
    frames, _, count = white.shape
    # Small products of real matrices are the quicker ones. A complex weight a + jb on a direction w
    # is the real weights a on w and b on jw, and the inner products with w and jw give a and b back.
    forth = np.stack([white, 1j * white], 2).view(np.float32).reshape(frames, -1, 2 * count)
    back = forth * np.float32(1 / count)
    rows = np.arange(_STARTS) * count // _STARTS
    # One row alone weighs all streams of a PSK alike, and the iterations are slow to leave that point.
    starts = (white[:, :, rows].conj() + (0.6 + 0.4j) * white[:, :, rows - 1].conj()) / count
    weights = np.stack([starts.real, starts.imag], 2).reshape(frames, -1, _STARTS).copy()
    streams = np.empty((frames, _STARTS, count), np.complex64)
    components = streams.view(np.float32)
    magnitudes, scales = np.empty((2, *streams.shape), np.float32)
    for iteration in range(_ITERATIONS + 1):
        if iteration:
            np.matmul(back, components.swapaxes(1, 2), out=weights)
        np.matmul(weights.swapaxes(1, 2), forth, out=components)
        np.abs(streams, out=magnitudes)
        magnitudes += 1e-12
        streams *= np.divide(1, magnitudes, out=scales)
    return _steadiness_and_lines(streams, magnitudes)


def _steadiness_and_lines(phasors: np.ndarray, magnitudes: np.ndarray) -> np.ndarray:
    """Return six figures for each of a frame's streams, the steadiest last, as (frames, 6 * streams)."""
    count = phasors.shape[2]
    squares, powers = phasors * phasors, np.square(magnitudes)
    fourths, weights = squares * squares, np.square(powers)
    ones = np.ones(count, np.complex64)
    sums = (squares @ ones, fourths @ ones, (fourths * fourths) @ ones, (fourths * weights) @ ones)
    power = mean_square(magnitudes)
    lines = [np.abs(each) / count for each in sums]
    found = np.stack([np.log(1.001 - np.minimum(power, 1)), mean_square(powers), *lines], 2)
    by_steadiness = found[np.arange(len(found))[:, None], power.argsort(1)]
    return np.asarray(by_steadiness.reshape(len(found), -1))
