"""Another transmitter in the same channel."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from amccore.signals.draws import Named, Quantity
from amccore.signals.echoes import Echoes
from amccore.signals.modulation import MODULATIONS
from amccore.signals.noise import complex_gaussian
from amccore.signals.phasors import phasor
from amccore.signals.power import frame_power
from amccore.signals.sending import Sender
from amccore.signals.transforms import Key, Step
from amccore.streams import uniform

INTERFERERS = ("none", "tone", *MODULATIONS)
_TONE_OFFSET, _CARRIER_OFFSET = 0.5, 0.1
"""The largest, in cycles a symbol."""


@dataclass(frozen=True)
class Interference(Step):
    """A tone, or a modulation at the signal's symbol rate and with its pulse.

    Its symbols, timing, frequency offset and gain at each antenna are new in each frame.
    """

    interferer: Named
    sir_db: Annotated[
        Quantity,
        Key(-40, 100, stress=(0, 30), default=10.0, needs=("interferer", INTERFERERS[1:])),
    ]
    """The signal's mean power over the interferer's power in the frame."""

    def add_to(self, iq: np.ndarray, wanted: Sender) -> None:
        """`iq` is complex64 (frames, rx, samples), and `wanted` has sent it."""
        block, (frames, rx, samples) = wanted.block, iq.shape
        for name, rows in block.chosen("interferer", self.interferer):
            if name == "none":
                continue
            own = replace(block, purpose=(*block.purpose, "interferer", name))
            offsets, timings = (2 * uniform(own.stream("offsets"), frames, 2) - 1).T
            cycles = offsets * (_TONE_OFFSET if name == "tone" else _CARRIER_OFFSET)
            other = phasor(
                np.outer(2 * math.pi * cycles / block.samples_per_symbol, np.arange(samples))
            )[:, None]
            if name != "tone":
                sender = replace(wanted, modulation=MODULATIONS[name], antennas=1, block=own)
                other *= sender.frames(Echoes.single(timings / 2))[..., :samples]
            other = other[rows] * complex_gaussian(own.stream("gains"), frames, rx, 1)[rows]
            powers = 10 ** (-block.drawn("sir_db", self.sir_db)[rows, None, None] / 10)
            iq[rows] += other * np.sqrt(powers / np.maximum(frame_power(other), 1e-30)).astype(
                np.float32
            )
