"""A frame as an unordered set of points."""

import numpy as np

from amccore.features.chunks import in_chunks
from amccore.features.histograms import histograms
from amccore.signals.power import mean_square

_FINE, _COARSE = 128, 16
_COMPONENT_TERMS, _PLANE_TERMS = 28, 8
_HALFWAY = 1.5
"""The amplitude that lands in the middle of the bins, which reach to infinity."""
_OUTERMOST = 2 ** np.arange(8)
_SAMPLES_AT_ONCE = 2**17


def _cosines(bins: int, terms: int) -> np.ndarray:
    places = (np.arange(bins) + 0.5) / bins
    return np.asarray(np.cos(np.pi * np.outer(places, np.arange(1, terms + 1))), np.float32)


_ON_COMPONENT = _cosines(_FINE, _COMPONENT_TERMS)
_ON_PLANE = np.kron(_cosines(_COARSE, _PLANE_TERMS), _cosines(_COARSE, _PLANE_TERMS))


def point_statistics(iq: np.ndarray) -> np.ndarray:
    """Return means over a frame's points, and the magnitudes of the outermost ones.

    `iq` is complex64 (frames, rx, samples), and the result is float32 (frames, 138).

    The means are of cosines of |I|, of |Q| and of both. A linear layer on them is the mean of a
    learned function of each point, as a log-likelihood is, at a cost that does not grow with the
    layer. Under noise with short tails, the few outermost points say more than a mean can show.
    """
    return in_chunks(_statistics, iq, _SAMPLES_AT_ONCE)


def _statistics(iq: np.ndarray) -> np.ndarray:
    components = np.ascontiguousarray(iq).view(np.float32).reshape(len(iq), -1, 2)
    magnitudes = np.abs(components.transpose(2, 0, 1), order="C")
    scratch = magnitudes + _HALFWAY
    np.divide(magnitudes, scratch, out=scratch)
    scratch *= _FINE - 1e-3
    fine = scratch.astype(np.uint8)
    i, q = fine // (_FINE // _COARSE)
    of_components = histograms(fine, _FINE) @ _ON_COMPONENT
    of_plane = histograms(i * _COARSE + q, _COARSE**2) @ _ON_PLANE
    rms = np.sqrt(mean_square(magnitudes)[:, :, None]) + 1e-6
    logs = np.log(np.concatenate([(_outermost_means(magnitudes) + 1e-6) / rms, rms], 2))
    return np.concatenate([*of_components, of_plane, *logs], 1, dtype=np.float32)


def _outermost_means(magnitudes: np.ndarray) -> np.ndarray:
    """Return the means of the largest 1, 2, 4 and so on along the last axis, which is reordered."""
    counts = np.minimum(_OUTERMOST, magnitudes.shape[-1])
    # Floats without a sign are in the order of their bits, and integers are quicker to select from.
    bits = magnitudes.view(np.int32)
    bits.partition(-counts[-1])
    largest = np.sort(bits[..., -counts[-1] :]).view(np.float32)
    weights = (np.arange(counts[-1], 0, -1)[:, None] <= counts) / counts
    return np.asarray(largest @ weights.astype(np.float32))
