"""A condition: everything that decides how frames are distributed."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from amccore.signals.draws import Quantity, bounds, is_zero
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.modulation import MODULATIONS, Modulation, canonical_name
from amccore.signals.user_steps import UserStep

MAX_FRAME_SAMPLES = 2**20
MIN_DB = -100.0
MIN_BETA = 1e-3
"""Far below any shape in use; a smaller one has no sample that float32 can tell from zero."""

DRAWN_KEYS = ("snr_db", "ebn0_db", "beta", "rolloff", *IMPAIRMENTS)
"""Those that may be drawn for each frame."""
BUILT_IN = {"noise": "ggn", "impairment": "none"}
"""The keys under which a user's function may stand, with what a study file calls their default."""


class ConditionError(ValueError):
    """Values that do not go together; `keys` names them."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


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
    beta: Quantity = 2.0
    """Shape of the generalized Gaussian noise: 1 is Laplacian, 2 Gaussian."""
    tx: Annotated[int, Field(ge=1, le=64)] = 1
    rx: Annotated[int, Field(ge=1, le=64)] = 1
    channel: Literal["none", "fixed", "per_frame"] = "none"
    """Left out, it is `none` for one antenna and `per_frame` for more."""
    channel_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


if TYPE_CHECKING:
    _ImpairedLink = _Link
else:
    _ImpairedLink = create_model(
        "_ImpairedLink", __base__=_Link, **dict.fromkeys(IMPAIRMENTS, (Quantity, 0.0))
    )


class Signal(_ImpairedLink):
    """The condition under which frames are generated: a link, and the keys of `IMPAIRMENTS`.

    Each of `DRAWN_KEYS` is a number, or a draw per frame: `{"values": [...]}` or
    `{"min": ..., "max": ...}`. Per sample and receive antenna,
    SNR = Eb/N0 * bits per symbol * `tx` / `samples_per_symbol`.

    >>> Signal(modulations=["BPSK"], symbols=128, snr_db=0, tx=2, rx=4).frame_shape
    (4, 64)
    """

    noise: UserStep | None = None
    """In place of the generalized Gaussian noise."""
    impairment: UserStep | None = None
    """It acts after the built-in impairments, and may change the power."""

    generated: ClassVar[bool] = True
    """Each seed has frames of its own, whose signal alone has a power of 1."""
    follows_trained_level: ClassVar[bool] = True
    """As a test condition, it has an SNR that can be the one of training."""
    receiver: ClassVar[None] = None
    """Only a recording needs one."""

    @model_validator(mode="before")
    @classmethod
    def _default_channel(cls, values: Any) -> Any:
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
        key, (low, high) = IMPAIRMENTS[str(info.field_name)], bounds(size)
        if not (key.low <= low and high <= key.high):
            raise ValueError(f"must be from {key.low:g} to {key.high:g}")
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
        return [key for key in IMPAIRMENTS if not is_zero(getattr(self, key))]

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
    def user_steps(self) -> list[UserStep]:
        return [step for step in (self.noise, self.impairment) if step is not None]

    @property
    def study_keys(self) -> dict[str, Any]:
        """The condition as the flat keys of a study file, without those that do not reach it."""
        keys = {name: value for name, value in self if value is not None}
        del keys["constellations"]
        keys["noise"] = self.noise.name if self.noise else BUILT_IN["noise"]
        keys["impairment"] = self.impairment.name if self.impairment else BUILT_IN["impairment"]
        if self.noise:
            del keys["beta"]
        return keys | {name: value for step in self.user_steps for name, value in step.arguments}

    def with_keys(self, changes: Mapping[str, float]) -> Self:
        """With other numbers under some of `study_keys`."""
        if unknown := changes.keys() - self.study_keys.keys():
            raise ValueError(f"this condition has no key {min(unknown)}")
        update: dict[str, Any] = {k: v for k, v in changes.items() if k in Signal.model_fields}
        for field in BUILT_IN:
            if step := getattr(self, field):
                arguments = tuple((k, changes.get(k, v)) for k, v in step.arguments)
                update[field] = step.model_copy(update={"arguments": arguments})
        return self.model_copy(update=update)

    @property
    def columns(self) -> dict[str, Any]:
        """As `study_keys`, with the SNR given both ways if all classes agree on it."""
        bits = {self.modulation(name).bits for name in self.modulations}
        if len(bits) > 1 or not isinstance(self.level_db, float):
            return self.study_keys
        gain = 10 * math.log10(bits.pop() * self.tx / self.samples_per_symbol)
        other, sign = ("snr_db", 1) if self.snr_db is None else ("ebn0_db", -1)
        return self.study_keys | {other: self.level_db + sign * gain}

    def in_effect(self) -> Self:
        """With the keys that do not touch its frames at their defaults."""
        idle = {"channel_seed": self.channel != "fixed", "rolloff": self.pulse != "rrc"}
        return self.model_copy(update={k: Signal.model_fields[k].default for k in idle if idle[k]})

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
        return low == high and self.channel != "per_frame" and not (drifts or self.impairment)

    @property
    def may_hold_carrier(self) -> bool:
        """Whether a class may have a spectral line at its carrier, as OOK has."""
        return any(abs(self.modulation(name).points.mean()) > 0.01 for name in self.modulations)

    @property
    def most_noise_power(self) -> float:
        level = np.array(bounds(self.level_db)[0])
        return max(float(self.noise_power(name, level)) for name in self.modulations)

    def modulation(self, name: str) -> Modulation:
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
