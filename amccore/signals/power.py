"""The power of many frames at once."""

import numpy as np

_TERMS_AT_ONCE = 4096
"""A dot product is the quickest sum of squares, but in float32 its error grows with its length."""


def mean_square(values: np.ndarray) -> np.ndarray:
    """Return the mean of |values|^2 along the last axis, as float32 for float32 or complex64.

    >>> mean_square(np.array([[3, 4j], [1, 1]], np.complex64))
    array([12.5,  1. ], dtype=float32)
    """
    total = np.zeros(values.shape[:-1])
    for first in range(0, values.shape[-1], _TERMS_AT_ONCE):
        part = values[..., first : first + _TERMS_AT_ONCE]
        total += np.vecdot(part, part).real
    return np.asarray(total / values.shape[-1], values.real.dtype)


def frame_power(iq: np.ndarray) -> np.ndarray:
    """Over the antennas and samples of (frames, antennas, samples), as (frames, 1, 1)."""
    return np.asarray(mean_square(iq).mean(1)[:, None, None])


def at_power_of(reference: np.ndarray, iq: np.ndarray) -> np.ndarray:
    """Each frame of `iq`, scaled to the power of that frame of `reference`."""
    scale = np.sqrt(frame_power(reference) / np.maximum(frame_power(iq), 1e-30))
    return np.asarray(iq.view(np.float32) * scale).view(np.complex64)
