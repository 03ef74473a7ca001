"""Frames from a condition and a seed."""

import math
from dataclasses import dataclass

import numpy as np

from amccore.signals.channel import draw_channels
from amccore.signals.condition import Signal
from amccore.signals.draws import Between, per_frame
from amccore.signals.echoes import Echoes
from amccore.signals.impairments import impaired, transforms
from amccore.signals.noise import gamma_noise, tabulated_noise
from amccore.signals.pulse import GUARD, waveform
from amccore.signals.transforms import Block
from amccore.signals.user_steps import Library
from amccore.streams import random_bits, stream

GENERATOR_VERSION = 1
"""Rises whenever any condition and seed would give other frames."""
_NO_LIBRARY: Library = {}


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
    signal: Signal,
    frames_per_class: int,
    seed: int = 0,
    *,
    split: str = "fresh",
    start: int = 0,
    library: Library = _NO_LIBRARY,
) -> Frames:
    """Frames `start` to `start + frames_per_class` of each class.

    A frame depends on its seed, split, modulation and number, and not on the other classes or on
    how many frames are asked for. A change of SNR or beta changes nothing in it but the noise.
    Studies use the splits `train`, `val` and `test`, so no model has seen frames of the default one.
    `library` holds the code of the condition's own noise and impairment, if it has any.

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
            # What a user's function draws for a frame may depend on how many frames it is given.
            matrices = draw_channels(signal, block if signal.user_steps else count, *purpose)
            rows = slice(first + skipped - start, first + count - start)
            if len(matrices) == count - skipped:
                _fill(iq[label, rows], signal, name, matrices, purpose, library)
            else:
                whole = np.empty((len(matrices), *signal.frame_shape), np.complex64)
                _fill(whole, signal, name, matrices, purpose, library)
                iq[label, rows] = whole[skipped:count]
            channels[label, rows] = matrices[skipped:count]
    return Frames(
        iq=iq.reshape(-1, *signal.frame_shape),
        labels=np.repeat(np.arange(classes), frames_per_class),
        channels=channels.reshape(-1, signal.rx, signal.tx),
        samples_per_symbol=signal.samples_per_symbol,
    )


def _fill(
    out: np.ndarray,
    signal: Signal,
    name: str,
    matrices: np.ndarray,
    purpose: tuple[str | int, ...],
    library: Library,
) -> None:
    """Write the first frames of a block to `out`, one for each of the channel's `matrices`."""
    modulation, frames = signal.modulation(name), len(matrices)
    shape = (frames, signal.tx, signal.symbols // signal.tx + 2 * GUARD)
    symbols = _symbols(stream(*purpose, "symbols"), modulation.points, math.prod(shape))
    rolloff = per_frame(signal.rolloff, frames, *purpose, "rolloff")

    def arriving(echoes: Echoes | None = None) -> np.ndarray:
        sent = waveform(
            symbols.reshape(shape),
            modulation,
            signal.pulse,
            signal.samples_per_symbol,
            rolloff,
            echoes,
        )
        return sent if signal.channel == "none" else matrices @ sent

    block = Block(frames, signal.samples_per_symbol, purpose, arriving)
    iq = impaired(arriving(), transforms(vars(signal)), block)
    if signal.impairment is not None:
        rng = block.stream("own impairment")
        for rows, function in signal.impairment.calls(library, block):
            iq[rows] = function(iq[rows], rng)
    _fill_with_noise(out, signal, name, block, library)
    out += iq


def _symbols(rng: np.random.Generator, points: np.ndarray, count: int) -> np.ndarray:
    # A byte is enough only where it gives every point the same chance.
    if 256 % len(points) == 0:
        return np.asarray(
            np.resize(points, 256).take(random_bits(rng, count, np.uint8), mode="wrap")
        )
    return np.asarray(points[random_bits(rng, count, np.uint32) % len(points)])


def _fill_with_noise(
    out: np.ndarray, signal: Signal, name: str, block: Block, library: Library
) -> None:
    rng = block.stream("noise")
    power = signal.noise_power(name, block.drawn("level", signal.level_db))
    if signal.noise is not None:
        for rows, function in signal.noise.calls(library, block):
            out[rows] = function(rng, (len(rows), *signal.frame_shape))
        out *= np.sqrt(power).astype(np.float32)[:, None, None]
        return
    sampler = gamma_noise if isinstance(signal.beta, Between) else tabulated_noise
    components = out.view(np.float32).reshape(block.frames, -1)
    sampler(rng, block.drawn("beta", signal.beta), components.shape[1], components)
    components *= np.sqrt(power / 2).astype(np.float32)[:, None]
