"""Higher-order cumulants, which are zero for Gaussian noise."""

from typing import Annotated

import numpy as np
from pydantic import Field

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
    whole = iq[:, :, : iq.shape[2] // averaged * averaged]
    y = whole.reshape(*iq.shape[:2], -1, averaged).mean(3, dtype=np.complex128)
    squares, powers = y**2, np.abs(y) ** 2
    m20, m21 = squares.mean(2), powers.mean(2)
    c40 = (squares**2).mean(2) - 3 * m20**2
    c41 = (squares * powers).mean(2) - 3 * m20 * m21
    c42 = (powers**2).mean(2) - np.abs(m20) ** 2 - 2 * m21**2
    magnitudes = np.abs(np.stack([c40, c41, c42], 2)) / np.maximum(m21**2, 1e-300)[:, :, None]
    return np.asarray(magnitudes, np.float32)
