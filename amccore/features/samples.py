"""Features that keep the samples."""

from typing import Annotated

import numpy as np
from pydantic import Field

Oversampling = Annotated[
    int, Field(ge=0, le=1024, description="samples a symbol; 0 for those of the signal")
]


def iq_components(iq: np.ndarray) -> np.ndarray:
    """float32 (frames, rx, 2, samples): I and Q, each frame scaled to unit power as by an AGC."""
    parts = np.stack([iq.real, iq.imag], axis=2)
    power = 2 * np.mean(np.square(parts), axis=(1, 2, 3), keepdims=True)
    parts /= np.sqrt(np.maximum(power, np.finfo(np.float32).tiny))
    return parts


def iq_and_channel(iq: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """complex64 (frames, rx, samples + tx): the samples as they are, then the channel matrix."""
    return np.concatenate([iq, channels], axis=2)
