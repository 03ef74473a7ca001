"""Frames from a condition and a seed."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from amccore.signals.channel import draw_channels
from amccore.signals.condition import Signal
from amccore.signals.distortions import Distortions
from amccore.signals.echoes import Echoes
from amccore.signals.fading import Fading
from amccore.signals.hardware import AFTER_NOISE, Amplifier, SampleClock
from amccore.signals.impairments import CHAIN, impaired, transforms
from amccore.signals.interference import Interference
from amccore.signals.noising import Noise
from amccore.signals.periodic import Periodic
from amccore.signals.sending import Sender
from amccore.signals.transforms import Block
from amccore.signals.user_steps import Library

GENERATOR_VERSION = 1
"""Rises whenever any condition and seed would give other frames."""
_NO_LIBRARY: Library = {}


def block_size(frame_shape: tuple[int, int]) -> int:
    """How many frames share their random streams. Any block can be made without those before it."""
    rx, samples = frame_shape
    return min(max(1, 2**18 // (rx * samples)), 200)


@dataclass(frozen=True)
class Frames:
    """Labelled frames, class by class."""

    iq: np.ndarray
    """complex64 (frames, rx, samples)."""
    labels: np.ndarray
    """Indices into the condition's modulations."""
    channels: np.ndarray
    """complex64 (frames, rx, tx): the matrix that each frame went through, or its line of sight."""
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
    how many frames are asked for. Another SNR or noise changes nothing in it but the noise.
    Studies use the splits `train`, `val` and `test`, so no model has seen frames of the default one.
    `library` holds the code of the condition's own noise and impairment, if it has any.

    >>> signal = Signal(modulations=["qpsk", "16qam"], symbols=1000, snr_db=0, beta=1)
    >>> generate(signal, frames_per_class=200, seed=0).iq.shape
    (400, 1, 1000)
    """
    if frames_per_class < 1 or start < 0:
        raise ValueError("frames_per_class must be 1 or more, and start 0 or more")
    if signal.attack != "none":
        raise ValueError("an attack needs a classifier; give it in an entry of a study's test")
    classes, stop = len(signal.modulations), start + frames_per_class
    block = block_size(signal.frame_shape)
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
    block = Block(len(matrices), signal.samples_per_symbol, purpose)
    rolloff = block.drawn("rolloff", signal.rolloff)
    modulation, symbols = signal.modulation(name), signal.symbols // signal.tx
    sender = Sender(modulation, signal.tx, symbols, signal.pulse, rolloff, block)
    (first, _), *others = block.chosen("fading", signal.fading)
    iq = _arrived(signal, first, sender, matrices)
    for fading, rows in others:
        iq[rows] = _arrived(signal, fading, sender, matrices)[rows]
    power = signal.noise_power(name, block.drawn("level", signal.level_db))
    receive(out, iq, signal, power, sender, library)


def receive(
    out: np.ndarray,
    iq: np.ndarray,
    distortions: Distortions,
    power: np.ndarray,
    sender: Sender,
    library: Library,
) -> None:
    """Write `iq` to `out` with the user's impairment, noise of `power`, and all that follows them."""
    block, keys = sender.block, vars(distortions)
    if distortions.impairment is not None:
        rng = block.stream("own impairment")
        for rows, function in distortions.impairment.calls(library, block):
            iq[rows] = function(iq[rows], rng)
    Noise.of(keys).fill(out, power, block, keys, library)
    out += iq
    Interference.of(keys).add_to(out, sender)
    for transform in transforms(keys, AFTER_NOISE):
        out[:] = transform(out, block)


def _arrived(signal: Signal, fading: str, sender: Sender, matrices: np.ndarray) -> np.ndarray:
    """The block's frames under one of the fadings, with the built-in impairments and no noise."""
    keys, block = vars(signal), sender.block
    is_amplified, clock = Amplifier.acts_under(keys), SampleClock.of(keys)

    def mixed(sent: np.ndarray) -> np.ndarray:
        return sent if signal.channel == "none" else matrices @ sent

    def arriving(echoes: Echoes | None = None) -> np.ndarray:
        if not (is_amplified or clock.acts_under(keys)):
            return mixed(sender.frames(echoes))
        return mixed(clock(amplified() if echoes is None else amplified().echoed(echoes), block))

    @cache
    def amplified() -> Periodic:
        return Amplifier.of(keys)(sender.periodic, block) if is_amplified else sender.periodic

    if fading == "none":
        return impaired(arriving(), transforms(keys), replace(block, echoed=arriving))
    # Its paths take the place of the first impairment's.
    faded = clock(Fading.of(keys)(fading, amplified(), matrices, block), block)
    return impaired(faded, transforms(keys, CHAIN[1:]), block)
