"""Flat MIMO channels."""

import numpy as np

from amccore.signals.condition import Signal
from amccore.signals.draws import is_zero, per_frame
from amccore.signals.matrices import correlated, entries
from amccore.signals.noise import gaussian
from amccore.streams import stream


def draw_channels(signal: Signal, frames: int, *purpose: str | int) -> np.ndarray:
    """Draw one channel matrix per frame, complex64 (frames, rx, tx); `purpose` names the stream.

    Entries are complex Gaussian or the user's own, and each matrix is scaled to a squared norm of
    `rx`. The received power, averaged over the antennas, is then 1 for every frame, so the SNR is
    the labelled one. A drawn fixed channel depends on `channel_seed` and the antennas alone.
    """
    shape = (frames, signal.rx, signal.tx)
    if signal.channel == "none":
        return np.broadcast_to(np.eye(signal.rx, dtype=np.complex64), shape)
    if signal.channel == "fixed":
        rng, count = stream("fixed channel", signal.channel_seed), 1
    else:
        rng, count = stream(*purpose, "channel"), frames
    if signal.channel_matrix is None:
        parts = gaussian(rng, count, 2 * signal.rx * signal.tx)
    else:
        given = entries(signal.channel_matrix)
        parts = (given / np.abs(given).max()).astype(np.complex64).view(np.float32).reshape(1, -1)
    if not is_zero(correlation := vars(signal)["antenna_correlation"]):
        white = np.broadcast_to(parts.view(np.complex64).reshape(-1, *shape[1:]), shape)
        drawn = per_frame(correlation, frames, *purpose, "antenna_correlation")
        parts = correlated(white, drawn).reshape(frames, -1).view(np.float32)
    parts *= np.sqrt(signal.rx / np.sum(parts**2, axis=1, keepdims=True))
    return np.broadcast_to(parts.view(np.complex64).reshape(-1, *shape[1:]), shape)
