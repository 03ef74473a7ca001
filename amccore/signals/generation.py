"""Frames from a condition and a seed."""

from dataclasses import dataclass

import numpy as np

from amccore.signals.channel import draw_channels
from amccore.signals.condition import Signal
from amccore.signals.draws import Between, per_frame
from amccore.signals.impairments import impaired
from amccore.signals.modulation import MODULATIONS
from amccore.signals.noise import gamma_noise, tabulated_noise
from amccore.signals.pulse import GUARD, waveform
from amccore.streams import random_bits, stream

GENERATOR_VERSION = 1
"""Rises whenever any condition and seed would give other frames."""


def block_size(signal: Signal) -> int:
    """How many frames share their random streams. Any block can be made without those before it."""
    rx, samples = signal.frame_shape
    return min(max(1, 2**18 // (rx * samples)), 200)


@dataclass(frozen=True)
class Frames:
    """Labelled frames, class by class."""

    iq: np.ndarray
    """complex64 (frames, rx, samples)."""
    labels: np.ndarray
    """Indices into the condition's modulations."""
    channels: np.ndarray
    """complex64 (frames, rx, tx): the matrix that each frame went through."""
    samples_per_symbol: int | None = None


def generate(
    signal: Signal, frames_per_class: int, seed: int = 0, *, split: str = "fresh", start: int = 0
) -> Frames:
    """Frames `start` to `start + frames_per_class` of each class.

    A frame depends on its seed, split, modulation and number, and not on the other classes or on
    how many frames are asked for. A change of SNR or beta changes nothing in it but the noise.
    Studies use the splits `train`, `val` and `test`, so no model has seen frames of the default one.

    >>> signal = Signal(modulations=["qpsk", "16qam"], symbols=1000, snr_db=0, beta=1)
    >>> generate(signal, frames_per_class=200, seed=0).iq.shape
    (400, 1, 1000)
    """
    if frames_per_class < 1 or start < 0:
        raise ValueError("frames_per_class must be 1 or more, and start 0 or more")
    classes, stop = len(signal.modulations), start + frames_per_class
    block = block_size(signal)
    iq = np.empty((classes, frames_per_class, *signal.frame_shape), np.complex64)
    channels = np.empty((classes, frames_per_class, signal.rx, signal.tx), np.complex64)
    for label, name in enumerate(signal.modulations):
        for first in range(start - start % block, stop, block):
            count, skipped = min(block, stop - first), max(start - first, 0)
            purpose = (split, seed, name, first // block)
            matrices = draw_channels(signal, count, *purpose)
            clean = _receive(signal, name, matrices, *purpose)
            noise = _noise(signal, name, count, *purpose)
            rows = slice(first + skipped - start, first + count - start)
            np.add(clean[skipped:], noise[skipped:], out=iq[label, rows])
            channels[label, rows] = matrices[skipped:]
    return Frames(
        iq=iq.reshape(-1, *signal.frame_shape),
        labels=np.repeat(np.arange(classes), frames_per_class),
        channels=channels.reshape(-1, signal.rx, signal.tx),
        samples_per_symbol=signal.samples_per_symbol,
    )


def _receive(signal: Signal, name: str, matrices: np.ndarray, *purpose: str | int) -> np.ndarray:
    """Transmitter, channel and receiver, without the noise."""
    modulation, frames = MODULATIONS[name], len(matrices)
    length = signal.symbols // signal.tx + 2 * GUARD
    codes = random_bits(stream(*purpose, "symbols"), frames * signal.tx * length, np.uint8)
    symbols = np.resize(modulation.points, 256).take(codes, mode="wrap")
    symbols = symbols.reshape(frames, signal.tx, length)
    rolloff = per_frame(signal.rolloff, frames, *purpose, "rolloff")

    def arriving(delay: np.ndarray | None = None) -> np.ndarray:
        sent = waveform(
            symbols, modulation, signal.pulse, signal.samples_per_symbol, rolloff, delay
        )
        return sent if signal.channel == "none" else matrices @ sent

    return impaired(arriving, signal, *purpose) if signal.impairments else arriving()


def _noise(signal: Signal, name: str, frames: int, *purpose: str | int) -> np.ndarray:
    rx, samples = signal.frame_shape
    sampler = gamma_noise if isinstance(signal.beta, Between) else tabulated_noise
    betas = per_frame(signal.beta, frames, *purpose, "beta")
    rails = sampler(stream(*purpose, "noise"), betas, 2 * rx * samples)
    power = signal.noise_power(name, per_frame(signal.level_db, frames, *purpose, "level"))
    rails *= np.sqrt(power / 2).astype(np.float32)[:, None]
    return rails.view(np.complex64).reshape(frames, rx, samples)
