"""Statistics of the inner products between a frame's symbol vectors.

Once the antennas are whitened, what is left of the channel is a rotation, which changes no inner
product. So without noise these are the same through every channel of full rank.
"""

import numpy as np

from amccore.features.points import histograms
from amccore.features.samples import Oversampling

_LAGS = 16
_BINS, _REACH = 8, 1.2
_STARTS, _ITERATIONS = 8, 14
_LEAST_OVER_NOISE = 1.6
"""A direction with less power than this many times the noise's is taken to hold no signal."""
_FRAMES_AT_ONCE = 256


def gram_statistics(iq: np.ndarray, oversampling: Oversampling = 0) -> np.ndarray:
    """Return float32 (frames, 120 + rx) for complex64 (frames, rx, samples).

    The columns describe the distribution of the inner products, and the streams that they reveal.
    `oversampling` is the number of samples per symbol.
    """
    parts = range(0, len(iq), _FRAMES_AT_ONCE)
    return np.concatenate([_statistics(iq[n : n + _FRAMES_AT_ONCE], oversampling) for n in parts])


def _statistics(iq: np.ndarray, oversampling: int) -> np.ndarray:
    white, over_noise = _whitened(iq, oversampling)
    trust = np.sqrt(np.maximum(1 - 1 / over_noise, 0))
    trust /= np.linalg.norm(trust, axis=1, keepdims=True) + 1e-30
    weighed = white * trust[:, :, None]
    lengths = np.sort(np.linalg.norm(weighed, axis=1))
    columns = [
        np.log(over_noise),
        lengths[:, ((np.arange(8) + 0.5) / 8 * lengths.shape[1]).astype(int)],
        _product_histograms(weighed),
        _streams(white * (over_noise > _LEAST_OVER_NOISE)[:, :, None]),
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
    components = np.ascontiguousarray(samples).view(np.float32).reshape(len(iq), -1)
    within = np.einsum("fn,fn->f", components, components) / samples[0].size - powers.mean(1)
    floor = 1e-4 * powers.mean(1) + 1e-30
    noise = np.maximum(within / max(oversampling - 1, 1), floor)[:, None]
    powers = np.maximum(powers, noise / 4)
    white = directions.conj().swapaxes(1, 2) @ wide / np.sqrt(powers)[:, :, None]
    return white.astype(np.complex64), (powers / noise).astype(np.float32)


def _product_histograms(vectors: np.ndarray) -> np.ndarray:
    """Return a joint histogram of |Re| and |Im| of each vector's inner products with its neighbours."""
    frames, conjugate = len(vectors), vectors.conj()
    lags = range(1, _LAGS + 1)
    products = np.stack([(np.roll(vectors, lag, 2) * conjugate).sum(1) for lag in lags], 1)
    magnitudes = np.abs(products.view(np.float32).reshape(frames, -1, 2))
    bins = np.minimum(magnitudes * (_BINS / _REACH), _BINS - 1).astype(np.intp)
    return histograms(bins[..., 0] * _BINS + bins[..., 1], _BINS**2)


def _streams(white: np.ndarray) -> np.ndarray:
    """Seek single transmitters by their steady amplitude, and say how alike their phases are.

    A row of the Gram matrix is a mix of the streams. Each iteration sets its amplitudes to 1 and
    multiplies by the matrix again: the least-squares constant modulus algorithm.
    """
    back = white.conj().swapaxes(1, 2) / white.shape[2]
    rows = np.arange(_STARTS) * white.shape[2] // _STARTS
    # One row alone weighs all streams of a PSK alike, and the iterations are slow to leave that point.
    streams = (back[:, rows] + (0.6 + 0.4j) * back[:, rows - 1]) @ white
    for _ in range(_ITERATIONS):
        streams = (streams * (1 / (np.abs(streams) + 1e-12))) @ back @ white
    magnitudes = np.abs(streams) + 1e-12
    squares = np.square(streams * (1 / magnitudes))
    fourths = np.square(squares)
    power = np.mean(magnitudes**2, 2)
    lines = [
        np.abs(x.mean(2)) for x in (squares, fourths, np.square(fourths), fourths * magnitudes**4)
    ]
    found = np.stack([np.log(1.001 - np.minimum(power, 1)), np.mean(magnitudes**4, 2), *lines], 2)
    by_steadiness = np.take_along_axis(found, power.argsort(1)[:, :, None], 1)
    return np.asarray(by_steadiness.reshape(len(white), -1))
