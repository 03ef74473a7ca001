"""The keys of a condition that act on samples, whether those are generated or come from a file."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from amccore.signals.draws import Named, OneName, Quantity, bounds, names_of
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.keys import NAMES, NEEDS, NUMBERS, need_of
from amccore.signals.modulation import spelling_key
from amccore.signals.user_steps import UserStep

MIN_DB = -100.0
MIN_BETA = 1e-3
"""Far below any shape in use; a smaller one has no sample that float32 can tell from zero."""

DRAWN_KEYS = ("snr_db", "ebn0_db", "added_snr_db", "beta", "rolloff", *NUMBERS, *NAMES)
"""Those that may be drawn for each frame."""
BUILT_IN = {"noise": "ggn", "impairment": "none"}
"""The keys under which a user's function may stand, with what a study file calls their default."""
_ALLOW_IDLE = "idle keys are allowed"


class ConditionError(ValueError):
    """Values that do not go together; `keys` names them."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def checked_level(level: Quantity) -> Quantity:
    """An SNR or Eb/N0. Raises ValueError."""
    if not bounds(level)[0] >= MIN_DB:
        raise ValueError(f"must be a number of dB, {MIN_DB:g} or more")
    return level


def _with_numbers(base: Any, names: Iterable[str]) -> Any:
    fields: dict[str, Any] = {name: (Quantity, NUMBERS[name].default) for name in names}
    return create_model(base.__name__, __base__=base, **fields)


class _Shaped(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")

    beta: Quantity = 2.0
    """Shape of the generalized Gaussian noise: 1 is Laplacian, 2 Gaussian."""


# The order of the fields is that of the keys in labels.
if TYPE_CHECKING:
    _Impaired = _Shaped
else:
    _Impaired = _with_numbers(_Shaped, IMPAIRMENTS)


class _Named(_Impaired):
    noise: Named | UserStep = "ggn"
    impairment: UserStep | None = None
    """It acts after the built-in impairments, and may change the power."""
    fading: Named = "none"
    interferer: Named = "none"
    attack: Named = "none"


if TYPE_CHECKING:
    _Keys = _Named
else:
    _Keys = _with_numbers(_Named, [name for name in NUMBERS if name not in IMPAIRMENTS])


class Distortions(_Keys):
    """Noise, impairments, fading, interference and hardware: the keys of `signals.keys`."""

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

    @field_validator("attack")
    @classmethod
    def _check_attack(cls, attack: Named) -> Named:
        if isinstance(attack, OneName):
            raise ValueError("cannot be drawn per frame; give one attack, or {grid: [...]}")
        return attack

    @field_validator("beta")
    @classmethod
    def _check_beta(cls, beta: Quantity) -> Quantity:
        low, high = bounds(beta)
        if not (low >= MIN_BETA and high < math.inf):
            raise ValueError(
                f"must be above 0 ({MIN_BETA} at least) and finite; 1 is Laplacian, 2 Gaussian"
            )
        return beta

    @field_validator(*NUMBERS)
    @classmethod
    def _check_number(cls, size: Quantity, info: ValidationInfo) -> Quantity:
        if size == (key := NUMBERS[str(info.field_name)]).default:
            return size
        low, high = bounds(size)
        if not (key.low <= low and high <= key.high):
            raise ValueError(f"must be from {key.low:g} to {key.high:g}")
        return size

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
        fields, chosen = type(self).model_fields, self._chosen
        return {
            name: fields[name].default
            for name, (other, names) in NEEDS.items()
            if name in fields and not any(each in names for each in chosen[other])
        }

    @property
    def _chosen(self) -> dict[str, tuple[str, ...]]:
        """What a frame can have under each key that another key needs."""
        return self.names

    @property
    def names(self) -> dict[str, tuple[str, ...]]:
        """The built-in noises, fadings, interferers and attacks that a frame can have, by their keys."""
        given = {key: getattr(self, key) for key in NAMES}
        return {key: () if isinstance(v, UserStep) else names_of(v) for key, v in given.items()}

    @property
    def impairments(self) -> list[str]:
        """The keys that have an effect, of those that have none by default."""
        free = ((name, key) for name, key in NUMBERS.items() if key.needs is None)
        found = [name for name, key in free if not key.is_default(getattr(self, name))]
        return found + [key for key in ("fading", "interferer") if getattr(self, key) != "none"]

    @property
    def unattacked(self) -> Self:
        fields = Distortions.model_fields
        return self.model_copy(update={key: fields[key].default for key in ("attack", "psr_db")})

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
        update: dict[str, Any] = {k: v for k, v in changes.items() if k in type(self).model_fields}
        for field in BUILT_IN:
            if isinstance(step := getattr(self, field), UserStep):
                arguments = tuple((k, changes.get(k, v)) for k, v in step.arguments)
                update[field] = step.model_copy(update={"arguments": arguments})
        return self.model_copy(update=update)
