"""The steps of making frames, and how each declares its keys."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from inspect import get_annotations
from typing import Any, Self, get_args

import numpy as np

from amccore.signals.draws import Named, OneOf, Quantity, bounds, names_of, per_frame
from amccore.signals.echoes import Echoes
from amccore.streams import stream


@dataclass(frozen=True)
class Key:
    """Declares a step's field as a key of conditions."""

    low: float
    high: float
    stress: tuple[float, float]
    """The range that `amcstudy stress` searches by default."""
    position: int = 0
    """Among the impairments' keys, in labels and tables."""
    default: float = 0.0
    """Where no `needs` is given, this is the value at which it has no effect."""
    needs: tuple[str, tuple[str, ...]] | None = None
    """A key such as `noise`, and those of its names under which this one applies."""
    log: bool = False
    """Whether it is searched in its logarithm."""

    def is_default(self, value: Quantity) -> bool:
        return bounds(value) == (self.default, self.default)


@dataclass(frozen=True)
class Block:
    """What a step knows of the frames that it is given."""

    frames: int
    samples_per_symbol: int
    purpose: tuple[str | int, ...]
    echoed: Callable[[Echoes], np.ndarray] | None = None
    """The same frames as they were sent, had they arrived by these paths."""

    def stream(self, name: str) -> np.random.Generator:
        return stream(*self.purpose, name)

    def drawn(self, name: str, quantity: Quantity) -> np.ndarray:
        """Each frame's value of the key `name`."""
        return per_frame(quantity, self.frames, *self.purpose, name)

    def chosen(self, name: str, named: Named) -> Iterator[tuple[str, np.ndarray]]:
        """Each name that some frame has drawn under the key `name`, with the rows of those frames."""
        options = names_of(named)
        drawn = self.drawn(name, OneOf(values=tuple(range(len(options)))) if options[1:] else 0.0)
        names = np.array(options)[drawn.astype(int)]
        for option in dict.fromkeys(options):
            if len(rows := np.flatnonzero(names == option)):
                yield option, rows


class Step:
    """A frozen dataclass whose fields are keys of the condition.

    Those that are `Annotated[Quantity, Key(...)]` are declared here, and the others elsewhere.
    """

    @classmethod
    @cache
    def declared(cls) -> dict[str, Key]:
        notes = (
            (name, note) for name, hint in get_annotations(cls).items() for note in get_args(hint)
        )
        return {name: note for name, note in notes if isinstance(note, Key)}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{name: values[name] for name in get_annotations(cls)})

    @classmethod
    def acts_under(cls, values: Mapping[str, Any]) -> bool:
        return not all(key.is_default(values[name]) for name, key in cls.declared().items())


class Transform(Step, ABC):
    """A step that needs nothing but the frames."""

    @abstractmethod
    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        """Takes and gives complex64 (frames, rx, samples), and leaves `iq` as it is."""
