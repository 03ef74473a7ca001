"""What a real link does to a signal, in its order: paths, timing, carrier, and the I/Q mixer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from amccore.signals.draws import Quantity, is_zero
from amccore.signals.echoes import Echoes
from amccore.signals.noise import gaussian
from amccore.signals.phasors import phasor
from amccore.signals.power import at_power_of
from amccore.signals.transforms import Block, Key, Transform

PATH_POWERS = np.exp(-np.arange(6)) / np.exp(-np.arange(6)).sum()
_STEPS = np.arange(6) - PATH_POWERS @ np.arange(6)
PATH_DELAYS = _STEPS / np.sqrt(PATH_POWERS @ _STEPS**2)
"""Evenly spaced, and of mean 0 and rms width 1 under the paths' falling mean powers."""


@dataclass(frozen=True)
class Paths(Transform):
    """y(t) = sum_k g_k x(t - timing - delay_spread * d_k), over six Rayleigh paths."""

    timing: Annotated[Quantity, Key(-1, 1, stress=(0, 0.5), position=2)]
    """How late the signal arrives, in symbols."""
    delay_spread: Annotated[Quantity, Key(0, 2, stress=(0, 0.5), position=6)]
    """The rms width of the multipath profile, in symbols."""

    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        assert block.echoed is not None
        timing = block.drawn("timing", self.timing)
        if is_zero(self.delay_spread):
            return block.echoed(Echoes.single(timing))
        spread = block.drawn("delay_spread", self.delay_spread)
        delays = timing[:, None] + PATH_DELAYS * spread[:, None]
        return block.echoed(Echoes(delays, path_gains(block.stream("paths"), block.frames)))


@dataclass(frozen=True)
class Carrier(Transform):
    """y(t) = x(t) exp(j (phase + 2 pi cfo t + w(t))), where w is a Wiener process."""

    phase_deg: Annotated[Quantity, Key(-360, 360, stress=(0, 45), position=0)]
    """The carrier's phase at the frame's first sample."""
    cfo: Annotated[Quantity, Key(-0.5, 0.5, stress=(0, 0.01), position=1)]
    """The carrier's frequency offset, in cycles per symbol."""
    phase_noise_deg: Annotated[Quantity, Key(0, 180, stress=(0, 5), position=3)]
    """The standard deviation of the carrier phase's random walk over one symbol."""

    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        phase, cfo = block.drawn("phase_deg", self.phase_deg), block.drawn("cfo", self.cfo)
        angle = np.radians(phase)[:, None]
        per_sample = 2 * np.pi * cfo[:, None] / block.samples_per_symbol
        if not is_zero(self.phase_noise_deg):
            per_symbol = np.radians(block.drawn("phase_noise_deg", self.phase_noise_deg))
            steps = gaussian(block.stream("phase walk"), block.frames, iq.shape[2]).astype(float)
            steps *= per_symbol[:, None] / np.sqrt(block.samples_per_symbol)
            steps += per_sample
            steps[:, :1] = angle
            angle = steps.cumsum(1, out=steps)
        elif not is_zero(self.cfo):
            angle = angle + per_sample * np.arange(iq.shape[2])
        return np.asarray(iq * phasor(angle)[:, None])


@dataclass(frozen=True)
class IqImbalance(Transform):
    """I' = g I and Q' = Q cos(phi) + I sin(phi)."""

    iq_gain_db: Annotated[Quantity, Key(-20, 20, stress=(0, 3), position=4)]
    """The receiver's gain on I over that on Q."""
    iq_phase_deg: Annotated[Quantity, Key(-60, 60, stress=(0, 15), position=5)]
    """How far the receiver's Q axis leans towards its I axis."""

    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        gain = 10 ** (block.drawn("iq_gain_db", self.iq_gain_db)[:, None, None] / 20)
        lean = np.radians(block.drawn("iq_phase_deg", self.iq_phase_deg))[:, None, None]
        gain, cos, sin = (each.astype(np.float32) for each in (gain, np.cos(lean), np.sin(lean)))
        unbalanced = np.empty_like(iq)
        unbalanced.real = iq.real * gain
        unbalanced.imag = cos * iq.imag + sin * iq.real
        return unbalanced


CHAIN: tuple[type[Transform], ...] = (Paths, Carrier, IqImbalance)
"""In the order in which they act."""
IMPAIRMENTS: dict[str, Key] = dict(
    sorted(
        (item for kind in CHAIN for item in kind.declared().items()),
        key=lambda item: item[1].position,
    )
)


def transforms(
    values: Mapping[str, Any], chain: Sequence[type[Transform]] = CHAIN
) -> list[Transform]:
    """Those that have an effect under these values of a condition's keys."""
    return [kind.of(values) for kind in chain if kind.acts_under(values)]


def impaired(clean: np.ndarray, chain: Sequence[Transform], block: Block) -> np.ndarray:
    """Each frame keeps the power that it has without impairments, so its SNR is the labelled one."""
    if not chain:
        return clean
    iq = clean
    for transform in chain:
        iq = transform(iq, block)
    return at_power_of(clean, iq)


def path_gains(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Rayleigh gains, (frames, paths), rotated so that together they leave the carrier's phase."""
    gains = gaussian(rng, frames, 2 * len(PATH_POWERS)).view(np.complex64)
    gains *= np.sqrt(PATH_POWERS / 2)
    return np.asarray(gains * phasor(-np.angle(gains.sum(1, keepdims=True))))
