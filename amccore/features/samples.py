"""Features that keep the samples."""

from typing import Annotated

import numpy as np
from pydantic import Field

MOST_OVER_MEDIAN = 10

Oversampling = Annotated[
    int, Field(ge=0, le=1024, description="samples a symbol; 0 for those of the signal")
]


def iq_components(iq: np.ndarray) -> np.ndarray:
    """float32 (frames, rx, 2, samples): I and Q, each frame scaled to unit power as by an AGC."""
    parts = np.stack([iq.real, iq.imag], axis=2)
    power = 2 * np.mean(np.square(parts), axis=(1, 2, 3), keepdims=True)
    parts /= np.sqrt(np.maximum(power, np.finfo(np.float32).tiny))
    return parts


def iq_by_median(iq: np.ndarray) -> np.ndarray:
    """As `iq_components`, at a median amplitude of 1 and limited to `MOST_OVER_MEDIAN`.

    At a mean power of 1, a single impulse would erase the rest of its frame.
    """
    sizes = np.abs(iq)
    middle = (sizes[0].size - 1) // 2
    median = np.partition(sizes.reshape(len(iq), -1), middle)[:, middle, None, None]
    limited = iq / np.maximum(np.maximum(median, 1e-30), sizes / MOST_OVER_MEDIAN)
    return np.stack([limited.real, limited.imag], axis=2)


def iq_and_channel(iq: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """complex64 (frames, rx, samples + tx): the samples as they are, then the channel matrix."""
    return np.concatenate([iq, channels], axis=2)
