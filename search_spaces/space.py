"""The configurations that one arm's search can draw."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from search_spaces.domains import Range, Values

Value = bool | int | float | str
Requirements = dict[str, tuple[Value, ...]]
_FEW_STEPS = 8
_POINTS_OF_A_RANGE = 5


def holds(requirements: Requirements, settings: Mapping[str, Value]) -> bool:
    return all(settings.get(name) in values for name, values in requirements.items())


@dataclass(frozen=True)
class Dimension:
    """One draw, stored under each of `columns`."""

    name: str
    columns: tuple[str, ...]
    domain: Values | Range
    default: Value
    """Gives the type of the draw, and is the value where `when` does not hold."""
    needs: Requirements = field(default_factory=dict)
    """Where this does not hold, the parameter is left out."""
    when: Requirements = field(default_factory=dict)
    limits: tuple[float | None, float | None] = (None, None)
    """The least and the greatest value that the parameter allows, where it has any."""

    def ends(self) -> tuple[Value, Value]:
        """The least and the greatest value."""
        if isinstance(self.domain, Values):
            return min(self.domain.values), max(self.domain.values)
        kind = type(self.default)
        return kind(self.domain.min), kind(self.domain.max)

    def examples(self) -> tuple[Value, ...]:
        """Every value, where they are listed or few; otherwise both ends of the range."""
        domain, kind = self.domain, type(self.default)
        if isinstance(domain, Values):
            return domain.values
        step = domain.step or (1 if kind is int else None)
        if step and (domain.max - domain.min) / step < _FEW_STEPS:
            return tuple(map(kind, Range(domain.min, domain.max, step).points()))
        return self.ends()

    def spread(self) -> tuple[Value, ...]:
        """Every value, where they are listed or few; otherwise five, evenly from end to end.

        >>> Dimension("lr", ("lr",), Range(1e-4, 1e-2, log=True), 0.1).spread()
        (0.0001, 0.000316, 0.001, 0.00316, 0.01)
        """
        domain, kind = self.domain, type(self.default)
        if isinstance(domain, Values) or len(self.examples()) > 2:
            return self.examples()
        spaced = np.geomspace if domain.log else np.linspace
        inner = spaced(domain.min, domain.max, _POINTS_OF_A_RANGE)[1:-1].tolist()
        if domain.step:
            inner = [min(domain.points(), key=lambda point: abs(point - x)) for x in inner]
        else:
            digits = 3 + max(0, int(math.log10(abs(domain.max) / (domain.max - domain.min) + 1)))
            inner = [round(x) if kind is int else float(f"{x:.{digits}g}") for x in inner]
        return tuple(dict.fromkeys(map(kind, (domain.min, *inner, domain.max))))

    def value_in(self, settings: Mapping[str, Value]) -> Value:
        """A run that was recorded before its model had the parameter had the default."""
        return settings.get(self.columns[0], self.default)

    def contains(self, value: Value) -> bool:
        domain = self.domain
        if isinstance(domain, Values):
            return value in domain.values
        if domain.step:
            return value in domain.points()
        return not isinstance(value, str) and domain.min <= value <= domain.max

    @property
    def varies(self) -> bool:
        first, last = self.ends()
        return first != last


@dataclass(frozen=True)
class Space:
    """Fixed settings, and dimensions in an order in which each depends only on earlier ones."""

    fixed: dict[str, Value]
    dimensions: tuple[Dimension, ...] = ()

    @property
    def searched(self) -> tuple[Dimension, ...]:
        return tuple(dimension for dimension in self.dimensions if dimension.varies)

    def configure(self, draw: Callable[[Dimension], Value]) -> dict[str, Value]:
        """A run's settings; `draw` is asked for each dimension that applies and varies."""
        settings = dict(self.fixed)
        for dimension in self.dimensions:
            if not holds(dimension.needs, settings):
                continue
            if not holds(dimension.when, settings):
                value = dimension.default
            else:
                value = draw(dimension) if dimension.varies else dimension.ends()[0]
            settings.update(dict.fromkeys(dimension.columns, value))
        return settings

    def holding(self, columns: Collection[str], value: Value) -> "Space":
        """This space with `value` under these of its dimensions' columns."""
        dimensions = []
        for each in self.dimensions:
            free = tuple(column for column in each.columns if column not in columns)
            held = tuple(column for column in each.columns if column in columns)
            if free:
                dimensions.append(replace(each, columns=free))
            if held:
                name = held[0] if free else each.name
                dimensions.append(replace(each, name=name, columns=held, domain=Values((value,))))
        return Space(self.fixed, tuple(dimensions))

    def at_end(self, end: int, given: Mapping[str, Value] | None = None) -> dict[str, Value]:
        """The settings with each dimension that is not `given` at its least (0) or greatest (1)."""
        return self.configure(lambda each: (given or {}).get(each.name, each.ends()[end]))

    def examples(self) -> list[dict[str, Value]]:
        """Settings in which every example of every dimension occurs, and so do the largest together.

        The largest are repeated for each choice that is no number, since other dimensions may apply
        only under some of those.
        """
        found = [self.at_end(0), self.at_end(1)]
        for dimension in self.searched:
            ends = (0, 1) if isinstance(dimension.default, bool | str) else (0,)
            found += [
                self.at_end(end, self._enabling(dimension) | {dimension.name: value})
                for value in dimension.examples()
                for end in ends
            ]
        return list({tuple(settings.items()): settings for settings in found}.values())

    def _enabling(self, dimension: Dimension) -> dict[str, Value]:
        """Draws of other dimensions under which this one is drawn."""
        draws: dict[str, Value] = {}
        for other in self.dimensions:
            allowed = [r[other.name] for r in (dimension.needs, dimension.when) if other.name in r]
            fitting = [
                v for v in other.examples() if allowed and all(v in each for each in allowed)
            ]
            if fitting:
                draws |= self._enabling(other) | {other.name: fitting[0]}
        return draws

    def contains(self, settings: Mapping[str, Value]) -> bool:
        """Whether a search could draw exactly these settings."""
        drawn = self.draws(settings)
        inside = all(
            each.contains(drawn[each.name]) for each in self.searched if each.name in drawn
        )
        return inside and self.completed(settings) == settings

    def completed(self, settings: Mapping[str, Value]) -> dict[str, Value]:
        """Recorded settings, with the defaults of parameters that their model has gained since."""
        return self.configure(lambda each: each.value_in(settings))

    def draws(self, settings: Mapping[str, Value]) -> dict[str, Value]:
        """What was drawn to give `settings`, by dimension name."""
        drawn: dict[str, Value] = {}
        self.configure(lambda each: drawn.setdefault(each.name, each.value_in(settings)))
        return drawn
