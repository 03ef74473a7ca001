"""How models, features and losses declare what can be set or searched."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Value = bool | int | float | str
Settings = Mapping[str, Any]
"""The value of each parameter that a run takes."""


@dataclass(frozen=True)
class Parameter:
    """One setting, of the type of its `default`."""

    name: str
    default: Value
    about: str = ""
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    odd: bool = False
    layers: int = 0
    """If above 0, there is one value a layer, stored as `name_1`, `name_2`, ..."""
    needs: tuple[str, tuple[str, ...]] | None = None
    """An earlier parameter, and those of its values under which this one applies."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{n + 1}" for n in range(self.layers)) or (self.name,)

    def checked(self, value: object) -> Value:
        """`value` in this parameter's type, or a ValueError that says what is allowed."""
        if isinstance(self.default, bool):
            if not isinstance(value, bool):
                raise ValueError(f"must be true or false, not {value!r}")
            return value
        if isinstance(self.default, str):
            if self.choices and str(value).lower() in self.choices:
                return str(value).lower()
            if self.choices or not isinstance(value, str):
                allowed = f"one of {', '.join(self.choices)}" if self.choices else "text"
                raise ValueError(f"must be {allowed}, not {value!r}")
            return value
        if isinstance(value, str):
            raise ValueError(f"must be a number such as 0.5, without quotes, not {value!r}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 2**63:
            raise ValueError(f"must be a finite number, not {value!r}")
        if not self.low <= value <= self.high:
            raise ValueError(f"must be from {self.low:g} to {self.high:g}, not {value:g}")
        if isinstance(self.default, float):
            return float(value)
        if value != int(value):
            raise ValueError(f"must be a whole number, not {value:g}")
        if self.odd and value % 2 == 0:
            raise ValueError(f"must be odd, not {value:g}; use {value - 1:g} or {value + 1:g}")
        return int(value)


def with_defaults(parameters: tuple[Parameter, ...], given: Settings) -> dict[str, Value]:
    """The full settings: `given` where it speaks, defaults elsewhere, and only what applies."""
    known = {name for parameter in parameters for name in (parameter.name, *parameter.columns)}
    if unknown := sorted(set(given) - known):
        raise ValueError(f"unknown parameter {unknown[0]}; choose from {', '.join(sorted(known))}")
    settings: dict[str, Value] = {}
    for parameter in parameters:
        if parameter.needs is None or settings.get(parameter.needs[0]) in parameter.needs[1]:
            shared = given.get(parameter.name, parameter.default)
            for column in parameter.columns:
                try:
                    settings[column] = parameter.checked(given.get(column, shared))
                except ValueError as error:
                    raise ValueError(f"{column} {error}") from None
    return settings
