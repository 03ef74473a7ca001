"""Flat MIMO channels."""

import numpy as np

from amccore.signals.condition import Signal
from amccore.signals.noise import tabulated_noise
from amccore.streams import stream


def draw_channels(signal: Signal, frames: int, *purpose: str | int) -> np.ndarray:
    """Draw one channel matrix per frame, complex64 (frames, rx, tx); `purpose` names the stream.

    Entries are complex Gaussian, and each matrix is scaled to a squared norm of `rx`. The received
    power, averaged over the antennas, is then 1 for every frame, so the SNR is the labelled one.
    A fixed channel depends on `channel_seed` and the antenna counts alone.
    """
    shape = (frames, signal.rx, signal.tx)
    if signal.channel == "none":
        return np.broadcast_to(np.eye(signal.rx, dtype=np.complex64), shape)
    if signal.channel == "fixed":
        rng, count = stream("fixed channel", signal.channel_seed), 1
    else:
        rng, count = stream(*purpose, "channel"), frames
    entries = tabulated_noise(rng, np.full(count, 2.0), 2 * signal.rx * signal.tx)
    entries *= np.sqrt(signal.rx / np.sum(entries**2, axis=1, keepdims=True))
    return np.broadcast_to(entries.view(np.complex64).reshape(count, *shape[1:]), shape)
