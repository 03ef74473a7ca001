"""Higher-order cumulants, which are zero for Gaussian noise."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from amccore.features.chunks import in_chunks

_SAMPLES_AT_ONCE = 2**15

Averaged = Annotated[
    int, Field(ge=1, le=1024, description="samples averaged first; best set to samples_per_symbol")
]


def cumulants(iq: np.ndarray, averaged: Averaged = 1) -> np.ndarray:
    """Return |C40|, |C41| and |C42| at each antenna, divided by its squared power.

    `iq` is complex (frames, rx, samples), and the result is float32 (frames, rx, 3).

    Each `averaged` successive samples are first replaced by their mean, which is the matched filter
    of a rectangular pulse of that length.
    """
    averaged = min(averaged, iq.shape[2])
    return in_chunks(partial(_cumulants, averaged=averaged), iq, _SAMPLES_AT_ONCE)


def _cumulants(iq: np.ndarray, averaged: int) -> np.ndarray:
    # The sums are in float64, since a cumulant is a small difference of moments.
    count = iq.shape[2] // averaged
    y = iq[:, :, : count * averaged].astype(complex)
    if averaged > 1:
        y = y.reshape(*iq.shape[:2], count, averaged) @ np.full(averaged, 1 / averaged, complex)
    squares, powers = y * y, y * y.conj()
    m20, m21 = squares.mean(2), powers.mean(2).real
    c40 = np.vecdot(squares.conj(), squares) / count - 3 * m20**2
    c41 = np.vecdot(powers, squares) / count - 3 * m20 * m21
    c42 = np.vecdot(powers, powers).real / count - np.abs(m20) ** 2 - 2 * m21**2
    magnitudes = np.abs(np.stack([c40, c41, c42], 2)) / np.maximum(m21**2, 1e-300)[:, :, None]
    return np.asarray(magnitudes, np.float32)
