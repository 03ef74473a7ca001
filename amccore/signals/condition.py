"""A condition: everything that decides how frames are distributed."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from amccore.signals.draws import Quantity, bounds
from amccore.signals.modulation import MODULATIONS, canonical_name

MAX_FRAME_SAMPLES = 2**20
MIN_DB = -100.0
MIN_BETA = 1e-3
"""Far below any shape in use; a smaller one has no sample that float32 can tell from zero."""

# The least and the greatest value of each impairment.
IMPAIRMENTS = {
    "phase_deg": (-360.0, 360.0),
    "cfo": (-0.5, 0.5),
    "timing": (-1.0, 1.0),
    "phase_noise_deg": (0.0, 180.0),
    "iq_gain_db": (-20.0, 20.0),
    "iq_phase_deg": (-60.0, 60.0),
    "delay_spread": (0.0, 2.0),
}
DRAWN_KEYS = ("snr_db", "ebn0_db", "beta", "rolloff", *IMPAIRMENTS)
"""Those that may be drawn for each frame."""


class ConditionError(ValueError):
    """Values that do not go together; `keys` names them."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


class Signal(BaseModel):
    """The condition under which frames are generated.

    Each of `DRAWN_KEYS` is a number, or a draw per frame: `{"values": [...]}` or
    `{"min": ..., "max": ...}`. Per sample and receive antenna,
    SNR = Eb/N0 * bits per symbol * `tx` / `samples_per_symbol`.

    >>> Signal(modulations=["BPSK"], symbols=128, snr_db=0, tx=2, rx=4).frame_shape
    (4, 64)
    """

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    modulations: Sequence[str] = Field(min_length=1)
    symbols: Annotated[int, Field(ge=1)]
    """Per frame, over all transmit antennas."""
    samples_per_symbol: Annotated[int, Field(ge=1)] = 1
    pulse: Literal["rect", "rrc"] = "rect"
    rolloff: Quantity = 0.35
    snr_db: Quantity | None = None
    ebn0_db: Quantity | None = None
    beta: Quantity = 2.0
    """Shape of the generalized Gaussian noise: 1 is Laplacian, 2 Gaussian."""
    tx: Annotated[int, Field(ge=1, le=64)] = 1
    rx: Annotated[int, Field(ge=1, le=64)] = 1
    channel: Literal["none", "fixed", "per_frame"] = "none"
    """Left out, it is `none` for one antenna and `per_frame` for more."""
    channel_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    phase_deg: Quantity = 0.0
    """The carrier's phase at the frame's first sample."""
    cfo: Quantity = 0.0
    """The carrier's frequency offset, in cycles per symbol."""
    timing: Quantity = 0.0
    """How late the signal arrives, in symbols."""
    phase_noise_deg: Quantity = 0.0
    """The standard deviation of the carrier phase's random walk over one symbol."""
    iq_gain_db: Quantity = 0.0
    """The receiver's gain on I over that on Q."""
    iq_phase_deg: Quantity = 0.0
    """How far the receiver's Q axis leans towards its I axis."""
    delay_spread: Quantity = 0.0
    """The rms width of the multipath profile, in symbols."""

    @model_validator(mode="before")
    @classmethod
    def _default_channel(cls, values: Any) -> Any:
        if isinstance(values, dict) and (values.get("tx", 1), values.get("rx", 1)) != (1, 1):
            return {"channel": "per_frame", **values}
        return values

    @field_validator("modulations")
    @classmethod
    def _spell_modulations(cls, names: Sequence[str]) -> tuple[str, ...]:
        spelled = tuple(canonical_name(name) for name in names)
        for name in spelled:
            if spelled.count(name) > 1:
                raise ValueError(f"{name} is listed twice; list it once")
        return spelled

    @field_validator("beta")
    @classmethod
    def _check_beta(cls, beta: Quantity) -> Quantity:
        low, high = bounds(beta)
        if not (low >= MIN_BETA and high < math.inf):
            raise ValueError(
                f"must be above 0 ({MIN_BETA} at least) and finite; 1 is Laplacian, 2 Gaussian"
            )
        return beta

    @field_validator("rolloff")
    @classmethod
    def _check_rolloff(cls, rolloff: Quantity) -> Quantity:
        low, high = bounds(rolloff)
        if not (low > 0 and high <= 1):
            raise ValueError("must be above 0, and 1 at most")
        return rolloff

    @field_validator(*IMPAIRMENTS)
    @classmethod
    def _check_impairment(cls, size: Quantity, info: ValidationInfo) -> Quantity:
        (least, most), (low, high) = IMPAIRMENTS[str(info.field_name)], bounds(size)
        if not (least <= low and high <= most):
            raise ValueError(f"must be from {least:g} to {most:g}")
        return size

    @field_validator("snr_db", "ebn0_db")
    @classmethod
    def _check_level(cls, level: Quantity | None) -> Quantity | None:
        if level is not None and not bounds(level)[0] >= MIN_DB:
            raise ValueError(f"must be a number of dB, {MIN_DB:g} or more")
        return level

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.snr_db is not None and self.ebn0_db is not None:
            raise ConditionError("both snr_db and ebn0_db are given; keep one", "ebn0_db", "snr_db")
        if self.snr_db is None and self.ebn0_db is None:
            raise ConditionError("the noise level is missing; give snr_db or ebn0_db")
        if self.symbols % self.tx:
            raise ConditionError(
                f"{self.symbols} symbols do not divide over {self.tx} transmit antennas; "
                f"use a multiple of {self.tx}, such as {-(-self.symbols // self.tx) * self.tx}",
                "symbols",
                "tx",
            )
        if self.channel == "none" and self.tx != self.rx:
            raise ConditionError(
                "channel none needs tx equal to rx; use fixed or per_frame", "channel", "tx", "rx"
            )
        if self.pulse == "rrc" and self.samples_per_symbol < 2:
            raise ConditionError(
                "an rrc pulse needs samples_per_symbol of 2 or more", "pulse", "samples_per_symbol"
            )
        if max(self.rx, self.tx) * self.frame_shape[1] > MAX_FRAME_SAMPLES:
            raise ConditionError(
                f"a frame may hold {MAX_FRAME_SAMPLES:,} samples at most; use fewer symbols",
                "symbols",
                "samples_per_symbol",
            )
        return self

    @property
    def frame_shape(self) -> tuple[int, int]:
        """(receive antennas, samples)."""
        return self.rx, self.symbols // self.tx * self.samples_per_symbol

    @property
    def impairments(self) -> list[str]:
        """The keys of those that are not zero."""
        return [key for key in IMPAIRMENTS if bounds(getattr(self, key)) != (0, 0)]

    @property
    def level_key(self) -> str:
        """Which of `snr_db` and `ebn0_db` is given."""
        return "snr_db" if self.ebn0_db is None else "ebn0_db"

    @property
    def level_db(self) -> Quantity:
        """The value of `level_key`."""
        level: Quantity = getattr(self, self.level_key)
        return level

    def noise_power(self, modulation: str, level_db: np.ndarray) -> np.ndarray:
        """Complex noise variance per sample at these levels, for a signal of unit power."""
        snr = 10 ** (level_db / 10)
        if self.ebn0_db is not None:
            snr = snr * MODULATIONS[modulation].bits * self.tx / self.samples_per_symbol
        return np.asarray(1 / snr)
