"""What a transmitter sends in a block of frames."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amccore.signals.echoes import Echoes
from amccore.signals.modulation import Modulation, Unkeyed
from amccore.signals.periodic import Periodic
from amccore.signals.pulse import GUARD, waveform
from amccore.signals.transforms import Block
from amccore.streams import random_bits

_LEAST_FSK_RATE = 8
"""Samples a symbol, from which FSK is as good as band-limited."""
_EIGHTH_TURN = np.complex64(np.exp(0.25j * np.pi))


@dataclass(frozen=True)
class Sender:
    modulation: Modulation | Unkeyed
    antennas: int
    symbols: int
    """Of a frame, at each antenna."""
    pulse: str
    rolloff: np.ndarray
    """One for each frame."""
    block: Block

    @property
    def _shape(self) -> tuple[int, int, int]:
        return self.block.frames, self.antennas, self.symbols + 2 * GUARD

    @cached_property
    def _sent(self) -> np.ndarray:
        """The symbols, with the guards."""
        assert isinstance(self.modulation, Modulation)
        rng, points = self.block.stream("symbols"), self.modulation.points
        symbols = _any_of(points, rng, math.prod(self._shape)).reshape(self._shape)
        if self.modulation.alternates:
            is_odd = random_bits(self.block.stream("parity"), len(symbols), np.uint8) % 2 == 1
            symbols[is_odd, :, 1::2] *= _EIGHTH_TURN
            symbols[~is_odd, :, ::2] *= _EIGHTH_TURN
        return symbols

    def frames(self, echoes: Echoes | None = None) -> np.ndarray:
        """complex64 (frames, antennas, samples), as they would arrive by these paths."""
        if isinstance(self.modulation, Unkeyed):
            return (self.periodic if echoes is None else self.periodic.echoed(echoes)).frames()
        rate = self.block.samples_per_symbol
        return waveform(self._sent, self.modulation, self.pulse, rate, self.rolloff, echoes)

    @cached_property
    def periodic(self) -> Periodic:
        """The same frames with their guards. FSK may begin at another multiple of 90 degrees."""
        modulation, rate = self.modulation, self.block.samples_per_symbol
        if isinstance(modulation, Unkeyed):
            return Periodic(
                modulation.make(self.block.stream("symbols"), self._shape, rate), GUARD, rate
            )
        is_held, finer = self.pulse == "rect" and modulation.bandwidth_time is None, 1
        if modulation.bandwidth_time is not None:
            finer = math.ceil(_LEAST_FSK_RATE / rate)
        elif is_held and modulation.offset:
            finer = 1 + rate % 2
        elif is_held:
            held = np.repeat(self._sent, rate, -1) if rate > 1 else self._sent
            return Periodic(held, GUARD, rate, is_held=True)
        symbols = np.pad(self._sent, ((0, 0), (0, 0), (GUARD, GUARD)), "wrap")
        samples = waveform(symbols, modulation, self.pulse, rate * finer, self.rolloff)
        return Periodic(samples, GUARD, rate * finer, finer, is_held)


def _any_of(points: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    # A byte is enough only where it gives every point the same chance.
    if 256 % len(points) == 0:
        return np.asarray(
            np.resize(points, 256).take(random_bits(rng, count, np.uint8), mode="wrap")
        )
    return np.asarray(points[random_bits(rng, count, np.uint32) % len(points)])
