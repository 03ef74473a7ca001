"""A condition: everything that decides how frames are distributed."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from amccore.signals import matrices
from amccore.signals.distortions import ConditionError, Distortions, checked_level
from amccore.signals.draws import Quantity, bounds, is_zero, names_of
from amccore.signals.fading import WITHOUT_LINE_OF_SIGHT
from amccore.signals.modulation import (
    MODULATIONS,
    Modulation,
    Unkeyed,
    canonical_name,
)
from amccore.signals.pulse import GUARD

MAX_FRAME_SAMPLES = 2**20


class Constellation(BaseModel):
    """A user's modulation: its equally likely points as (I, Q), at a mean power of 1."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    points: tuple[tuple[float, float], ...]


class _Link(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    constellations: tuple[Constellation, ...] = ()
    """Of those of the modulations that are a user's own."""
    modulations: Sequence[str] = Field(min_length=1)
    symbols: Annotated[int, Field(ge=1)]
    """Per frame, over all transmit antennas."""
    samples_per_symbol: Annotated[int, Field(ge=1)] = 1
    pulse: Literal["rect", "rrc"] = "rect"
    rolloff: Quantity = 0.35
    snr_db: Quantity | None = None
    ebn0_db: Quantity | None = None
    beta: Quantity = Distortions.model_fields["beta"].default
    """It stands here for its place in labels, whose keys are in the order of the fields."""
    tx: Annotated[int, Field(ge=1, le=64)] = 1
    rx: Annotated[int, Field(ge=1, le=64)] = 1
    channel: Literal["none", "fixed", "per_frame"] = "none"
    """Left out, it is `none` for one antenna and `per_frame` for more."""
    channel_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    channel_matrix: str | None = None
    """As `matrices.spelled` writes it."""


class Signal(Distortions, _Link):
    """The condition under which frames are generated: a link, and its distortions.

    Each of `distortions.DRAWN_KEYS` is one value, or a draw per frame: `{"values": [...]}` or
    `{"min": ..., "max": ...}`. Per sample and receive antenna,
    SNR = Eb/N0 * bits per symbol * `tx` / `samples_per_symbol`.

    >>> Signal(modulations=["BPSK"], symbols=128, snr_db=0, tx=2, rx=4).frame_shape
    (4, 64)
    """

    generated: ClassVar[bool] = True
    """Each seed has frames of its own, whose signal alone has a power of 1."""
    receiver: ClassVar[None] = None
    """Only a recording needs one."""

    @model_validator(mode="before")
    @classmethod
    def _default_channel(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("channel_matrix") is not None:
            return {"channel": "fixed", **values}
        if isinstance(values, dict) and (values.get("tx", 1), values.get("rx", 1)) != (1, 1):
            return {"channel": "per_frame", **values}
        return values

    @field_validator("modulations")
    @classmethod
    def _spell_modulations(cls, names: Sequence[str], info: ValidationInfo) -> tuple[str, ...]:
        own = {each.name for each in info.data.get("constellations", ())}
        spelled = tuple(name if name in own else canonical_name(name) for name in names)
        for name in spelled:
            if spelled.count(name) > 1:
                raise ValueError(f"{name} is listed twice; list it once")
        return spelled

    @field_validator("channel_matrix", mode="before")
    @classmethod
    def _spell_matrix(cls, written: Any) -> str | None:
        return None if written is None else matrices.spelled(written)

    @field_validator("rolloff")
    @classmethod
    def _check_rolloff(cls, rolloff: Quantity) -> Quantity:
        low, high = bounds(rolloff)
        if not (low > 0 and high <= 1):
            raise ValueError("must be above 0, and 1 at most")
        return rolloff

    @field_validator("snr_db", "ebn0_db")
    @classmethod
    def _check_level(cls, level: Quantity | None) -> Quantity | None:
        return None if level is None else checked_level(level)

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

    @model_validator(mode="after")
    def _check_modulations(self) -> Self:
        others = (name for name in names_of(self.interferer) if name in MODULATIONS)
        for name in (*self.modulations, *others):
            if self.samples_per_symbol < (least := self.modulation(name).least_samples):
                message = f"{name} needs samples_per_symbol of {least} or more"
                raise ConditionError(message, "samples_per_symbol", "modulations")
        analog = [name for name in self.modulations if not self.modulation(name).bits]
        if analog and self.ebn0_db is not None:
            raise ConditionError(f"{analog[0]} carries no bits; give snr_db", "ebn0_db")
        if {"msk", "cpfsk"} <= set(self.modulations):
            raise ConditionError("msk and cpfsk are the same signal; list one", "modulations")
        return self

    @model_validator(mode="after")
    def _check_channel(self) -> Self:
        shape, keys = (self.rx, self.tx), vars(self)
        own = self.channel_matrix if self.channel == "fixed" else None
        if own is not None and (given := matrices.entries(own).shape) != shape:
            message = "has {} rows of {}, so it needs rx: {} and tx: {}".format(*given, *given)
            raise ConditionError(message, "channel_matrix")
        if not self.takes_correlation and not is_zero(keys["antenna_correlation"]):
            message = "needs several antennas, and fading or a channel matrix that is drawn"
            raise ConditionError(message, "antenna_correlation")
        slowest = max(0, -bounds(keys["clock_ppm"])[0]) * 1e-6
        if slowest * self.symbols / self.tx > GUARD:
            message = f"would let a slow clock run more than {GUARD} symbols past the frame's end"
            raise ConditionError(message, "clock_ppm", "symbols")
        return self

    @property
    def _chosen(self) -> dict[str, tuple[str, ...]]:
        return self.names | {"channel": (self.channel,) if self._has_line_of_sight else ()}

    @property
    def _has_line_of_sight(self) -> bool:
        """Whether any frame goes through the channel matrix."""
        return any(each not in WITHOUT_LINE_OF_SIGHT for each in self.names["fading"])

    @property
    def takes_correlation(self) -> bool:
        """Whether `antenna_correlation` may be other than 0."""
        is_drawn = self.channel != "none" or self.fading != "none"
        is_own = self.channel == "fixed" and self.channel_matrix is not None
        return is_drawn and not is_own and (self.rx, self.tx) != (1, 1)

    @property
    def frame_shape(self) -> tuple[int, int]:
        """(receive antennas, samples)."""
        return self.rx, self.symbols // self.tx * self.samples_per_symbol

    @property
    def level_key(self) -> str:
        """Which of `snr_db` and `ebn0_db` is given."""
        return "snr_db" if self.ebn0_db is None else "ebn0_db"

    @property
    def level_db(self) -> Quantity:
        """The value of `level_key`."""
        level: Quantity = getattr(self, self.level_key)
        return level

    @property
    def columns(self) -> dict[str, Any]:
        """As `study_keys`, with the SNR given both ways if all classes agree on it."""
        bits = {self.modulation(name).bits for name in self.modulations}
        if len(bits) > 1 or 0 in bits or not isinstance(self.level_db, float):
            return self.study_keys
        gain = 10 * math.log10(bits.pop() * self.tx / self.samples_per_symbol)
        other, sign = ("snr_db", 1) if self.snr_db is None else ("ebn0_db", -1)
        return self.study_keys | {other: self.level_db + sign * gain}

    def in_effect(self) -> Self:
        """With the keys that do not touch its frames at their defaults."""
        channel = self.channel if self._has_line_of_sight else "per_frame"
        is_seeded = channel == "fixed" and self.channel_matrix is None
        idle = {"channel_seed": not is_seeded, "rolloff": self.pulse != "rrc"}
        defaults = {key: Signal.model_fields[key].default for key in idle if idle[key]}
        return self.model_copy(update={"channel": channel, **defaults})

    def frame_count(self, split: str, per_class: int) -> int:
        """Over all classes."""
        return per_class * len(self.modulations)

    def frame_files(self, *splits: str) -> set[str]:
        return set()

    def training_size(self, per_class: int) -> int | None:
        """The training frames of a class, where the study has chosen how many."""
        return per_class

    @property
    def majority_fraction(self) -> float:
        """The validation accuracy of always guessing the majority class."""
        return 1 / len(self.modulations)

    @property
    def has_one_carrier_phase(self) -> bool:
        low, high = bounds(self.study_keys["phase_deg"])
        drifts = {"cfo", "phase_noise_deg"} & set(self.impairments)
        fades = any(each in WITHOUT_LINE_OF_SIGHT for each in self.names["fading"])
        return low == high and not (
            self.channel == "per_frame" or fades or drifts or self.impairment
        )

    @property
    def may_hold_carrier(self) -> bool:
        """Whether a class may have a spectral line at its carrier, as OOK has."""
        return any(self.modulation(name).has_carrier for name in self.modulations)

    @property
    def usual_powers(self) -> tuple[float, float]:
        """The least and the greatest mean power that its frames are made at."""
        keys, level = self.study_keys, np.array(bounds(self.level_db)[0])
        most = 1 + max(float(self.noise_power(name, level)) for name in self.modulations)
        most += 10 ** (-bounds(keys.get("sir_db", math.inf))[0] / 10)
        most += 10 ** (bounds(keys["dc_offset_db"])[1] / 10)
        is_unbounded = "stable" in self.names["noise"]
        return 1 if self.fading == "none" else 0, math.inf if is_unbounded else most

    def modulation(self, name: str) -> Modulation | Unkeyed:
        for each in self.constellations:
            if each.name == name:
                return Modulation(np.array(each.points, np.float32).view(np.complex64)[:, 0])
        return MODULATIONS[name]

    def noise_power(self, modulation: str, level_db: np.ndarray) -> np.ndarray:
        """Complex noise variance per sample at these levels, for a signal of unit power."""
        snr = 10 ** (level_db / 10)
        if self.ebn0_db is not None:
            snr = snr * self.modulation(modulation).bits * self.tx / self.samples_per_symbol
        return np.asarray(1 / snr)
