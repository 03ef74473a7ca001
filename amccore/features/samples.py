"""Features that keep the samples."""

import numpy as np


def iq_components(iq: np.ndarray) -> np.ndarray:
    """float32 (frames, rx, 2, samples): I and Q, each frame scaled to unit power as by an AGC."""
    rails = np.stack([iq.real, iq.imag], axis=2)
    power = 2 * np.mean(np.square(rails), axis=(1, 2, 3), keepdims=True)
    rails /= np.sqrt(np.maximum(power, np.finfo(np.float32).tiny))
    return rails


def iq_and_channel(iq: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """complex64 (frames, rx, samples + tx): the samples as they are, then the channel matrix."""
    return np.concatenate([iq, channels], axis=2)
