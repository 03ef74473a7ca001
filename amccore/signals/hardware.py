"""The transmitter's amplifier, and the receiver's clock, DC offset and converter."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from amccore.signals.draws import Quantity, is_zero
from amccore.signals.periodic import Periodic
from amccore.signals.phasors import phasor
from amccore.signals.power import at_power_of, frame_power
from amccore.signals.transforms import Block, Key, Step, Transform
from amccore.streams import uniform

_LOADING = 4
"""The converter's full scale, over the rms of I or Q in the frame."""


@dataclass(frozen=True)
class Amplifier(Step):
    """Rapp's model with p = 2: an amplitude r becomes r / (1 + (r / r_sat)^4)^(1/4)."""

    backoff_db: Annotated[Quantity, Key(-20, 60, stress=(-3, 15), default=math.inf)]
    """r_sat^2 over the mean power of its input."""

    def __call__(self, sent: Periodic, block: Block) -> Periodic:
        """Each frame is scaled back to its power."""
        saturation = 10 ** (block.drawn("backoff_db", self.backoff_db) / 10)
        iq = sent.samples
        load = (iq.real**2 + iq.imag**2) / saturation.astype(np.float32)[:, None, None]
        return sent.holding(at_power_of(iq, iq / np.sqrt(np.sqrt(1 + load**2))))


@dataclass(frozen=True)
class SampleClock(Step):
    """Sample n is taken at n / (1 + clock_ppm / 10^6) sample periods."""

    clock_ppm: Annotated[Quantity, Key(-10_000, 10_000, stress=(0, 2000))]
    """By how much the receiver's clock is fast."""

    def __call__(self, arrived: Periodic, block: Block) -> np.ndarray:
        """Each frame is scaled back to its power."""
        if is_zero(self.clock_ppm):
            return arrived.frames()
        steps = 1 / (1 + 1e-6 * block.drawn("clock_ppm", self.clock_ppm))
        return at_power_of(arrived.frames(), arrived.frames(steps))


@dataclass(frozen=True)
class DcOffset(Transform):
    """The spike of a zero-IF receiver: a constant, whose phase is new for each frame and antenna."""

    dc_offset_db: Annotated[Quantity, Key(-100, 40, stress=(-30, 0), default=-math.inf)]
    """Its power over the signal's."""

    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        size = 10 ** (block.drawn("dc_offset_db", self.dc_offset_db)[:, None, None] / 20)
        phases = 2 * np.pi * uniform(block.stream("dc phase"), *iq.shape[:2], 1)
        return np.asarray(iq + size.astype(np.float32) * phasor(phases))


@dataclass(frozen=True)
class Quantiser(Transform):
    """A mid-rise converter on I and on Q, after an AGC. What exceeds its full scale is clipped."""

    adc_bits: Annotated[Quantity, Key(1, 24, stress=(1, 8), default=math.inf)]
    """A fraction gives the step of that effective number of bits."""

    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        half = (2 ** (block.drawn("adc_bits", self.adc_bits) - 1)).astype(np.float32)[:, None, None]
        step = _LOADING * np.sqrt(np.maximum(frame_power(iq), 1e-30) / 2) / half
        levels = np.floor(iq.view(np.float32) / step) + 0.5
        return np.asarray(np.clip(levels, 0.5 - half, half - 0.5) * step).view(np.complex64)


AFTER_NOISE: tuple[type[Transform], ...] = (DcOffset, Quantiser)
