"""Distortions of frames that come from a file, and so already have a channel and noise of their own."""

import math
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from amccore.signals.distortions import ConditionError, Distortions, checked_level
from amccore.signals.draws import Quantity
from amccore.signals.echoes import Echoes
from amccore.signals.fading import Fading
from amccore.signals.generation import receive
from amccore.signals.hardware import Amplifier, SampleClock
from amccore.signals.impairments import CHAIN, impaired, transforms
from amccore.signals.keys import NEEDS
from amccore.signals.modulation import MODULATIONS
from amccore.signals.periodic import Periodic
from amccore.signals.power import frame_power
from amccore.signals.sending import Sender
from amccore.signals.transforms import Block
from amccore.signals.user_steps import Library

OF_THE_NOISE = (
    "noise",
    "noise_correlation",
    *(name for name, (other, _) in NEEDS.items() if other == "noise"),
)
IN_SYMBOLS = ("cfo", "timing", "phase_noise_deg", "delay_spread", "doppler", "interferer")
"""The keys whose units are symbols, or cycles a symbol."""
_INTERFERER_ROLLOFF = 0.35


class Changes(Distortions):
    """Each power is against that of the stored frame, with the noise that it already has.

    Nothing is known of the samples before and after a frame, so delays wrap around its ends.
    """

    added_snr_db: Quantity = math.inf
    samples_per_symbol: Annotated[int, Field(ge=1, le=1024)] | None = None

    _check_level = field_validator("added_snr_db")(checked_level)

    @model_validator(mode="after")
    def _check_rate(self) -> Self:
        if self._in_symbols and self.samples_per_symbol is None:
            message = (
                "counts in symbols, and a file does not say how long one is; give "
                "samples_per_symbol beside it"
            )
            raise ConditionError(message, self._in_symbols[0])
        for name in MODULATIONS.keys() & self.names["interferer"]:
            if (self.samples_per_symbol or 1) < (least := MODULATIONS[name].least_samples):
                message = f"{name} needs samples_per_symbol of {least} or more"
                raise ConditionError(message, "interferer")
        return self

    @property
    def _in_symbols(self) -> list[str]:
        idle = self._idle_keys
        defaults = {name: Changes.model_fields[name].default for name in IN_SYMBOLS}
        return [k for k in IN_SYMBOLS if k not in idle and getattr(self, k) != defaults[k]]

    @property
    def _idle_keys(self) -> dict[str, Any]:
        idle = OF_THE_NOISE if self.added_snr_db == math.inf else ()
        return super()._idle_keys | {name: Changes.model_fields[name].default for name in idle}

    def in_effect(self) -> Self | None:
        """Without a rate that nothing needs; None if the frames stay as they are."""
        own = self if self._in_symbols else self.model_copy(update={"samples_per_symbol": None})
        return own if own.model_dump(exclude_defaults=True) else None

    def applied(
        self, iq: np.ndarray, purpose: tuple[str | int, ...], library: Library
    ) -> np.ndarray:
        """Takes and gives complex64 (frames, rx, samples). The stored part keeps its mean power."""
        rate, size = self.samples_per_symbol or 1, np.sqrt(np.maximum(frame_power(iq), 1e-30))
        block, stored = Block(len(iq), rate, purpose), Periodic(iq / size, 0, rate)
        if Amplifier.acts_under(vars(self)):
            stored = Amplifier.of(vars(self))(stored, block)
        arrived = np.empty_like(stored.samples)
        for fading, rows in block.chosen("fading", self.fading):
            arrived[rows] = self._arrived(fading, stored, block)[rows]
        # The file's pulse is not known, so an interferer gets a usual one.
        pulse, rolloff = "rrc" if rate > 1 else "rect", np.full(len(iq), _INTERFERER_ROLLOFF)
        sender = Sender(MODULATIONS["bpsk"], 1, -(-iq.shape[2] // rate), pulse, rolloff, block)
        power = 10 ** (-block.drawn("level", self.added_snr_db) / 10)
        receive(out := np.empty_like(arrived), arrived, self, power, sender, library)
        return np.asarray(out * size)

    def _arrived(self, fading: str, stored: Periodic, block: Block) -> np.ndarray:
        keys, (frames, rx, _) = vars(self), stored.samples.shape
        clock = SampleClock.of(keys)
        if fading != "none":
            direct = np.broadcast_to(np.eye(rx, dtype=np.complex64), (frames, rx, rx))
            faded = clock(Fading.of(keys)(fading, stored, direct, block), block)
            return impaired(faded, transforms(keys, CHAIN[1:]), block)

        def echoed(echoes: Echoes) -> np.ndarray:
            return clock(stored.echoed(echoes), block)

        return impaired(clock(stored, block), transforms(keys), replace(block, echoed=echoed))
