"""The forms that a value takes in a study file: a literal, a grid, values or a range."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

MAX_POINTS = 10_000


class DomainError(ValueError):
    """`key` is the part of the domain that is at fault, if one is."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True)
class Fixed:
    value: Any


@dataclass(frozen=True)
class Grid:
    """Every point is run, and the points are compared."""

    points: tuple[Any, ...]


@dataclass(frozen=True)
class Values:
    """One is drawn."""

    values: tuple[bool | int | float | str, ...]


@dataclass(frozen=True)
class Range:
    """A number is drawn from `min` to `max`, both included."""

    min: float
    max: float
    step: float | None = None
    log: bool = False

    def points(self) -> tuple[float, ...]:
        """The steps, free of binary rounding.

        >>> Range(0, 0.3, step=0.1).points()
        (0.0, 0.1, 0.2, 0.3)
        """
        first, last, step = (Decimal(str(x)) for x in (self.min, self.max, self.step))
        steps = (last - first) / step
        if steps >= MAX_POINTS:
            raise DomainError(f"has more than {MAX_POINTS:,} points; take a larger step", "step")
        if steps != int(steps):
            raise DomainError(
                f"steps of {self.step:g} from {self.min:g} do not land on {self.max:g}; "
                f"set max to {float(first + int(steps) * step):g}, or change the step",
                "step",
            )
        return tuple(float(first + n * step) for n in range(int(steps) + 1))


Domain = Fixed | Grid | Values | Range
When = dict[str, tuple[Any, ...]]

_FORMS = ("value", "grid", "values", "min")
_RANGE_KEYS = ("min", "max", "step", "log")


def split_when(written: Any) -> tuple[Any, When]:
    """A domain as written, without its `when`; and the values that `when` asks for."""
    if not isinstance(written, dict) or "when" not in written:
        return written, {}
    when = written["when"]
    if not isinstance(when, dict) or not when:
        raise DomainError("must name parameters and their values, as in {loss: pse}", "when")
    rest = {key: value for key, value in written.items() if key != "when"}
    return rest, {key: tuple(v) if isinstance(v, list) else (v,) for key, v in when.items()}


def parse(written: Any) -> Domain:
    """The domain that a YAML value stands for."""
    if not isinstance(written, dict):
        return Fixed(written)
    form = next((key for key in _FORMS if key in written), "min")
    for key in written:
        if key not in (_RANGE_KEYS if form == "min" else (form,)):
            raise DomainError(
                "does not belong here; write one of {grid: [...]}, {values: [...]}, {value: ...} "
                "and {min: ..., max: ...}, the last with step or log if you like",
                key,
            )
    if form == "value":
        return Fixed(written["value"])
    if form == "values":
        return Values(_distinct(written["values"], "values"))
    if form == "min":
        return _range(written)
    if not isinstance(written["grid"], dict):
        return Grid(_distinct(written["grid"], "grid"))
    steps = parse(written["grid"])
    if not isinstance(steps, Range) or steps.step is None:
        raise DomainError("must be a list, or {min: ..., max: ..., step: ...}", "grid")
    return Grid(steps.points())


def _distinct(items: Any, key: str) -> tuple[Any, ...]:
    if not isinstance(items, list) or not 0 < len(items) <= MAX_POINTS:
        raise DomainError(f"must be a list of 1 to {MAX_POINTS:,} values, as in [1, 2, 5]", key)
    for number, item in enumerate(items):
        if items.index(item) < number:
            raise DomainError(f"lists {item!r} twice; list it once", key)
    return tuple(items)


def _range(written: dict[str, Any]) -> Range:
    for key in ("min", "max", *({"step"} & set(written))):
        if key not in written:
            raise DomainError(f"a range needs min and max; add {key}")
        value = written[key]
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not abs(value) < math.inf
        ):
            raise DomainError(f"must be a finite number, not {value!r}", key)
    domain = Range(**written)
    if not isinstance(domain.log, bool):
        raise DomainError("must be true or false", "log")
    if domain.min > domain.max:
        raise DomainError("is above max; swap them", "min")
    if domain.log and domain.min <= 0:
        raise DomainError("must be above 0 in a log range", "min")
    if domain.step is not None:
        if domain.log or domain.step <= 0:
            raise DomainError("must be above 0, and cannot go with log", "step")
        domain.points()
    return domain
