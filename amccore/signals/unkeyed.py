"""Waveforms that are no train of pulses: AM, FM and OFDM.

Each function gives complex64 (frames, antennas, symbols * rate) of mean power 1, where `rate` is the
samples a symbol. For an analog waveform, a symbol is the Nyquist interval of its message.
"""

import math

import numpy as np

from amccore.signals.noise import complex_gaussian
from amccore.signals.phasors import phasor
from amccore.streams import random_bits

Shape = tuple[int, int, int]
"""Frames, antennas and symbols."""

MESSAGE_BAND = (0.04, 0.45)
"""In cycles a symbol: that of telephone speech, at 7,500 symbols a second."""
AM_DEPTH = 0.3
FM_DEVIATION = 0.3
"""Both are rms; the second is in cycles a symbol."""
SUBCARRIERS, PREFIX = 64, 16
USED = np.r_[-26:0, 1:27]
"""The subcarriers of IEEE 802.11a."""


def _analytic_message(
    rng: np.random.Generator, shape: Shape, rate: int, *, integrated: bool = False
) -> np.ndarray:
    """m + j Hilbert(m), for Gaussian m of power 1 that is flat in `MESSAGE_BAND`; or its integral."""
    *rows, count = shape
    bins = np.arange(math.ceil(MESSAGE_BAND[0] * count), math.floor(MESSAGE_BAND[1] * count) + 1)
    lines = complex_gaussian(rng, *rows, len(bins)) * math.sqrt(2 / len(bins))
    spectrum = np.zeros((*rows, count * rate), np.complex64)
    spectrum[..., bins] = lines / (2j * np.pi * bins / count) if integrated else lines
    return np.fft.ifft(spectrum, norm="forward")


def am(
    rng: np.random.Generator, shape: Shape, rate: int, *, sidebands: int, carrier: bool
) -> np.ndarray:
    """Of one sideband, it is the upper."""
    message = _analytic_message(rng, shape, rate)
    if sidebands == 2:
        message.imag = 0
    power = 2 / sidebands
    if not carrier:
        return np.asarray(message / math.sqrt(power))
    return np.asarray((1 + AM_DEPTH * message) / math.sqrt(1 + AM_DEPTH**2 * power))


def fm(rng: np.random.Generator, shape: Shape, rate: int) -> np.ndarray:
    cycles = FM_DEVIATION * _analytic_message(rng, shape, rate, integrated=True).real
    return phasor(2 * np.pi * cycles)


def ofdm(rng: np.random.Generator, shape: Shape, rate: int) -> np.ndarray:
    """QPSK on `USED`, with a cyclic prefix. A frame begins anywhere in an OFDM symbol."""
    (frames, antennas, count), length = shape, SUBCARRIERS + PREFIX
    for_data, for_start = rng.spawn(2)
    grid = (frames, antennas, count // length + 2, len(USED))
    bits = random_bits(for_data, math.prod(grid), np.uint8).reshape(grid)
    qpsk = np.exp(0.5j * np.pi * (np.arange(4) + 0.5)) / math.sqrt(len(USED))
    spectrum = np.zeros((*grid[:3], SUBCARRIERS * rate), np.complex64)
    spectrum[..., USED] = qpsk.astype(np.complex64)[bits % 4]
    bodies = np.fft.ifft(spectrum, norm="forward")
    sent = np.concatenate([bodies[..., -PREFIX * rate :], bodies], -1).reshape(frames, antennas, -1)
    starts = random_bits(for_start, frames, np.uint32) % length * rate
    windows = np.lib.stride_tricks.sliding_window_view(sent, count * rate, axis=-1)
    return np.asarray(windows[np.arange(frames), :, starts])
