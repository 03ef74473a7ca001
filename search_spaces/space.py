"""The configurations that one arm's search can draw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from search_spaces.domains import Range, Values

Value = bool | int | float | str
Requirements = dict[str, tuple[Value, ...]]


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

    def ends(self) -> tuple[Value, Value]:
        """The first and the last value."""
        if isinstance(self.domain, Values):
            return self.domain.values[0], self.domain.values[-1]
        kind = type(self.default)
        return kind(self.domain.min), kind(self.domain.max)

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

    def at_end(self, end: int) -> dict[str, Value]:
        """The settings with every dimension at its first (0) or its last (1) value."""
        return self.configure(lambda dimension: dimension.ends()[end])

    def completed(self, settings: Mapping[str, Value]) -> dict[str, Value]:
        """Recorded settings, with the defaults of parameters that their model has gained since."""
        return self.configure(lambda dimension: settings[dimension.columns[0]])

    def draws(self, settings: Mapping[str, Value]) -> dict[str, Value]:
        """What was drawn to give `settings`, by dimension name."""
        drawn: dict[str, Value] = {}
        self.configure(lambda each: drawn.setdefault(each.name, settings[each.columns[0]]))
        return drawn
