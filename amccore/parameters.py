"""How a component declares what can be set or searched: by its annotated keyword arguments.

    def focal(output, labels, gamma: Annotated[float, Field(ge=0, description="focusing")] = 2.0): ...

An argument without an annotation has the type of its default.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

Value = bool | int | float | str
Settings = Mapping[str, Any]
"""The value of each parameter that a run takes."""


@dataclass(frozen=True)
class Odd:
    """Marks a whole number that must be odd."""


@dataclass(frozen=True)
class PerLayer:
    """Marks an argument that takes a tuple, with one number for each layer."""


@dataclass(frozen=True)
class Needs:
    """Marks an argument that applies only where the parameter `name` has one of `values`."""

    name: str
    values: tuple[str, ...]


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
    constraints: tuple[Any, ...] = ()
    """Further ones for pydantic, such as an open bound."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{n + 1}" for n in range(self.layers)) or (self.name,)

    def checked(self, value: object) -> Value:
        """`value` in this parameter's type, or a ValueError that says what is allowed."""
        if self.choices and value not in self.choices:
            value = {each.lower(): each for each in self.choices}.get(str(value).lower(), value)
        try:
            valid: Value = self._validator.validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(self._refusal(problem["type"], problem["msg"], value)) from None
        if type(self.default) is not int:
            return valid
        assert isinstance(value, int | float)
        if value != int(value):
            # Every built-in parameter is described.
            why = (
                "" if self.about else f"; to allow fractions, write its default as {self.default}.0"
            )
            raise ValueError(f"must be a whole number, not {value:g}{why}")
        if self.odd and value % 2 == 0:
            raise ValueError(f"must be odd, not {value:g}; use {value - 1:g} or {value + 1:g}")
        return int(value)

    @cached_property
    def _validator(self) -> TypeAdapter[Any]:
        kind: Any = Annotated[type(self.default), Field(strict=True)]
        if self.choices:
            kind = Literal[self.choices]
        elif not isinstance(self.default, bool | str):
            limits = Field(strict=True, ge=max(self.low, -(2.0**62)), le=min(self.high, 2.0**62))
            kind = Annotated[float, limits, *self.constraints]
        return TypeAdapter(kind)

    def _refusal(self, kind: str, message: str, value: object) -> str:
        if isinstance(self.default, bool):
            return f"must be true or false, not {value!r}"
        if isinstance(self.default, str):
            allowed = f"one of {', '.join(self.choices)}" if self.choices else "text"
            return f"must be {allowed}, not {value!r}"
        if isinstance(value, str):
            return f"must be a number such as 0.5, without quotes, not {value!r}"
        if kind == "float_type" or not isinstance(value, int | float) or not abs(value) <= 2**62:
            return f"must be a finite number, not {value!r}"
        if not self.low <= value <= self.high:
            return f"must be from {self.low:g} to {self.high:g}, not {value:g}"
        return f"{message.replace('Input should', 'must')}, not {value:g}"


def arguments_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Its named arguments, with annotations that are written as text evaluated where they can be."""
    signature = inspect.signature(function)
    # Names that only a type checker imports do not exist here.
    with suppress(NameError, AttributeError, SyntaxError, TypeError):
        signature = inspect.signature(function, eval_str=True)
    arguments = signature.parameters.values()
    return [each for each in arguments if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]


def parameters_in(arguments: Iterable[inspect.Parameter]) -> tuple[Parameter, ...]:
    """Of the arguments whose default is a finite number, a bool or text. Others keep their default."""
    return tuple(filter(None, map(_declared, arguments)))


def parameters_of(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    """
    >>> def dropout(x, rate: Annotated[float, Field(ge=0, le=1)] = 0, mask=None): ...
    >>> [(each.name, each.default, each.high) for each in parameters_of(dropout)]
    [('rate', 0.0, 1)]
    """
    return parameters_in(arguments_of(function))


def _declared(argument: inspect.Parameter) -> Parameter | None:
    kind, default, notes = argument.annotation, argument.default, []
    if get_origin(kind) is Annotated:
        kind, *notes = get_args(kind)
    layers = len(default) if PerLayer() in notes else 0
    default = default[0] if layers else default
    if isinstance(default, float) or (kind in (float, "float") and type(default) is int):
        default = float(default)
    if type(default) not in get_args(Value) or default in (math.inf, -math.inf):
        return None
    # A Field holds its constraints; those of annotated_types stand alone.
    marks = [mark for note in notes for mark in getattr(note, "metadata", [note])]
    listed = get_args(kind) if get_origin(kind) is Literal and isinstance(default, str) else ()
    return Parameter(
        argument.name,
        default,
        about=next((n.description for n in notes if getattr(n, "description", None)), ""),
        low=next((mark.ge for mark in marks if hasattr(mark, "ge")), -math.inf),
        high=next((mark.le for mark in marks if hasattr(mark, "le")), math.inf),
        choices=tuple(each for each in listed if isinstance(each, str)),
        odd=Odd() in marks,
        layers=layers,
        needs=next(((m.name, m.values) for m in marks if isinstance(m, Needs)), None),
        constraints=tuple(m for m in marks if not isinstance(m, Odd | PerLayer | Needs)),
    )


def keywords(parameters: Iterable[Parameter], settings: Settings) -> dict[str, Any]:
    """The keyword arguments that `settings` give these parameters."""
    return {
        each.name: tuple(settings[c] for c in each.columns) if each.layers else settings[each.name]
        for each in parameters
        if each.columns[0] in settings
    }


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
