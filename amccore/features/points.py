"""A frame as an unordered set of points."""

import numpy as np

_FINE, _COARSE = 128, 16
_COMPONENT_TERMS, _PLANE_TERMS = 28, 8
_HALFWAY = 1.5
"""The amplitude that lands in the middle of the bins, which reach to infinity."""
_OUTERMOST = 2 ** np.arange(8)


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
    components = np.ascontiguousarray(iq).view(np.float32).reshape(len(iq), -1, 2)
    magnitudes = np.abs(components.swapaxes(1, 2), order="C")
    i, q = (magnitudes / (magnitudes + _HALFWAY) * (_FINE - 1e-3)).astype(np.uint8).swapaxes(0, 1)
    plane = i // (_FINE // _COARSE) * _COARSE + q // (_FINE // _COARSE)
    means = [histograms(component, _FINE) @ _ON_COMPONENT for component in (i, q)]
    means.append(histograms(plane, _COARSE**2) @ _ON_PLANE)
    counts = np.minimum(_OUTERMOST, magnitudes.shape[2])
    outer = np.sort(magnitudes)[:, :, ::-1][:, :, : counts[-1]].cumsum(2)[:, :, counts - 1] / counts
    rms = np.sqrt(np.mean(magnitudes * magnitudes, 2, keepdims=True)) + 1e-6
    logs = np.log(np.concatenate([(outer + 1e-6) / rms, rms], 2)).reshape(len(iq), -1)
    return np.concatenate([*means, logs], 1, dtype=np.float32)


def histograms(bins: np.ndarray, count: int) -> np.ndarray:
    """Return float32 (frames, count): the fraction of each frame's values that falls in each bin.

    `bins` is (frames, n), and holds bin indices below `count`.
    """
    places = bins + count * np.arange(len(bins))[:, None]
    counts = np.bincount(places.ravel(), minlength=count * len(bins)).reshape(-1, count)
    return np.asarray(counts.astype(np.float32) / bins.shape[1])
