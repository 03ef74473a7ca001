"""A condition: everything that decides how frames are distributed."""

import math
from collections.abc import Iterable, Mapping, Sequence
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

from amccore.signals import matrices
from amccore.signals.draws import Named, OneName, Quantity, bounds, is_zero, names_of
from amccore.signals.fading import WITHOUT_LINE_OF_SIGHT
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.keys import NAMES, NEEDS, NUMBERS, need_of
from amccore.signals.modulation import (
    MODULATIONS,
    Modulation,
    Unkeyed,
    canonical_name,
    spelling_key,
)
from amccore.signals.pulse import GUARD
from amccore.signals.user_steps import UserStep

MAX_FRAME_SAMPLES = 2**20
MIN_DB = -100.0
MIN_BETA = 1e-3
"""Far below any shape in use; a smaller one has no sample that float32 can tell from zero."""

DRAWN_KEYS = ("snr_db", "ebn0_db", "beta", "rolloff", *NUMBERS, *NAMES)
"""Those that may be drawn for each frame."""
BUILT_IN = {"noise": "ggn", "impairment": "none"}
"""The keys under which a user's function may stand, with what a study file calls their default."""
_ALLOW_IDLE = "idle keys are allowed"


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


def _with_numbers(base: Any, names: Iterable[str]) -> Any:
    fields: dict[str, Any] = {name: (Quantity, NUMBERS[name].default) for name in names}
    return create_model(base.__name__, __base__=base, **fields)


# The order of the fields is that of the keys in labels.
if TYPE_CHECKING:
    _ImpairedLink = _Link
else:
    _ImpairedLink = _with_numbers(_Link, IMPAIRMENTS)


class _Named(_ImpairedLink):
    noise: Named | UserStep = "ggn"
    impairment: UserStep | None = None
    """It acts after the built-in impairments, and may change the power."""
    fading: Named = "none"
    interferer: Named = "none"
    channel_matrix: str | None = None
    """As `matrices.spelled` writes it."""


if TYPE_CHECKING:
    _Keys = _Named
else:
    _Keys = _with_numbers(_Named, [name for name in NUMBERS if name not in IMPAIRMENTS])


class Signal(_Keys):
    """The condition under which frames are generated: a link, and the keys of `signals.keys`.

    Each of `DRAWN_KEYS` is one value, or a draw per frame: `{"values": [...]}` or
    `{"min": ..., "max": ...}`. Per sample and receive antenna,
    SNR = Eb/N0 * bits per symbol * `tx` / `samples_per_symbol`.

    >>> Signal(modulations=["BPSK"], symbols=128, snr_db=0, tx=2, rx=4).frame_shape
    (4, 64)
    """

    generated: ClassVar[bool] = True
    """Each seed has frames of its own, whose signal alone has a power of 1."""
    follows_trained_level: ClassVar[bool] = True
    """As a test condition, it has an SNR that can be the one of training."""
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

    @field_validator(*NAMES, mode="before")
    @classmethod
    def _spell_names(cls, written: Any, info: ValidationInfo) -> Any:
        known = NAMES[str(info.field_name)]

        def spelled(name: Any) -> str:
            if name in known:
                return str(name)
            by_key = {spelling_key(each): each for each in known}
            if (found := by_key.get(spelling_key(str(name)))) is None:
                raise ValueError(f"must be one of {', '.join(known)}, not {name!r}")
            return found

        if isinstance(written, dict) and written.keys() & {"values", "min"}:
            names = tuple(map(spelled, written.get("values", [written.get("min")])))
            return OneName(values=names) if len(names) != 1 else names[0]
        if isinstance(written, dict | OneName | UserStep):
            return written
        return known[0] if written is None else spelled(written)

    @field_validator("channel_matrix", mode="before")
    @classmethod
    def _spell_matrix(cls, written: Any) -> str | None:
        return None if written is None else matrices.spelled(written)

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

    @field_validator(*NUMBERS)
    @classmethod
    def _check_number(cls, size: Quantity, info: ValidationInfo) -> Quantity:
        if size == (key := NUMBERS[str(info.field_name)]).default:
            return size
        low, high = bounds(size)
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

    @model_validator(mode="after")
    def _check_idle_keys(self, info: ValidationInfo) -> Self:
        for name, default in self._idle_keys.items():
            if getattr(self, name) != default and info.context != _ALLOW_IDLE:
                raise ConditionError(f"{name} applies only with {need_of(name)}", name)
        return self

    @classmethod
    def without_idle_keys(cls, values: Mapping[str, Any]) -> Self:
        """Leaves out the keys that belong to another noise, fading or interferer than it has."""
        signal = cls.model_validate(dict(values), context=_ALLOW_IDLE)
        return signal.model_copy(update=signal._idle_keys)

    @property
    def _idle_keys(self) -> dict[str, Any]:
        """With their defaults."""
        fields, chosen = Signal.model_fields, self.names
        chosen["channel"] = (self.channel,) if self._has_line_of_sight else ()
        return {
            name: fields[name].default
            for name, (other, names) in NEEDS.items()
            if not any(each in names for each in chosen[other])
        }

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
    def names(self) -> dict[str, tuple[str, ...]]:
        """The built-in noises, fadings and interferers that a frame can have, by their keys."""
        given = {key: getattr(self, key) for key in NAMES}
        return {key: () if isinstance(v, UserStep) else names_of(v) for key, v in given.items()}

    @property
    def frame_shape(self) -> tuple[int, int]:
        """(receive antennas, samples)."""
        return self.rx, self.symbols // self.tx * self.samples_per_symbol

    @property
    def impairments(self) -> list[str]:
        """The keys that have an effect, of those that have none by default."""
        free = ((name, key) for name, key in NUMBERS.items() if key.needs is None)
        found = [name for name, key in free if not key.is_default(getattr(self, name))]
        return found + [key for key in ("fading", "interferer") if getattr(self, key) != "none"]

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
        return [step for step in (self.noise, self.impairment) if isinstance(step, UserStep)]

    @property
    def study_keys(self) -> dict[str, Any]:
        """The condition as the flat keys of a study file, without those that do not reach it."""
        left_out = {"constellations", *self._idle_keys}
        given = vars(self) | {"impairment": BUILT_IN["impairment"]}
        keys = {name: v for name, v in given.items() if v is not None and name not in left_out}
        for step in self.user_steps:
            keys |= {step.kind: step.name, **dict(step.arguments)}
        return keys

    def with_keys(self, changes: Mapping[str, float]) -> Self:
        """With other numbers under some of `study_keys`."""
        if unknown := changes.keys() - self.study_keys.keys():
            raise ValueError(f"this condition has no key {min(unknown)}")
        update: dict[str, Any] = {k: v for k, v in changes.items() if k in Signal.model_fields}
        for field in BUILT_IN:
            if isinstance(step := getattr(self, field), UserStep):
                arguments = tuple((k, changes.get(k, v)) for k, v in step.arguments)
                update[field] = step.model_copy(update={"arguments": arguments})
        return self.model_copy(update=update)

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
