"""Complex exponentials, in complex64 but at the accuracy of float64 angles."""

import math

import numpy as np

_ANGLES_AT_ONCE = 2**14
"""Few enough to stay in the processor's cache."""


def phasor(radians: np.ndarray) -> np.ndarray:
    """Return exp(j * radians) as complex64, in the shape of `radians`."""
    flat, values = radians.ravel(), np.empty(radians.size, np.complex64)
    for first in range(0, len(flat), _ANGLES_AT_ONCE):
        angles, part = (each[first : first + _ANGLES_AT_ONCE] for each in (flat, values))
        wrapped = (angles - 2 * np.pi * np.rint(angles / (2 * np.pi))).astype(np.float32)
        part.real, part.imag = np.cos(wrapped), np.sin(wrapped)
    return values.reshape(radians.shape)


def sinusoids(amplitudes: np.ndarray, radians: np.ndarray, first: int, count: int) -> np.ndarray:
    """Return complex64 (..., count): sum_m amplitudes_m exp(j radians_m n), for n from `first`.

    The two arguments broadcast to (..., terms). Each n is a coarse step plus a fine one, so a term's
    phasor is the product of two from short lists, and the sum is a product of matrices.
    """
    side, radians = math.isqrt(count) + 1, radians[..., None]
    fine = phasor(radians * np.arange(side))
    coarse = phasor(radians * np.arange(first, first + count, side)) * amplitudes[..., None]
    product = coarse.swapaxes(-1, -2) @ fine
    return np.asarray(product).reshape(*product.shape[:-2], -1)[..., :count]
