"""Transforms: frames and random streams in, frames out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amccore.signals.draws import Quantity, per_frame
from amccore.signals.echoes import Echoes
from amccore.streams import stream


@dataclass(frozen=True)
class Key:
    """Declares a transform's field as a key of conditions, which is 0 where it has no effect."""

    low: float
    high: float
    stress: tuple[float, float]
    """The range that `amcstudy stress` searches by default."""
    position: int
    """Among all such keys, in labels and tables."""


@dataclass(frozen=True)
class Block:
    """What a transform knows of the frames that it is given."""

    frames: int
    samples_per_symbol: int
    purpose: tuple[str | int, ...]
    echoed: Callable[[Echoes], np.ndarray]
    """The same frames as they were sent, had they arrived by these paths."""

    def stream(self, name: str) -> np.random.Generator:
        return stream(*self.purpose, name)

    def drawn(self, name: str, quantity: Quantity) -> np.ndarray:
        """Each frame's value of the key `name`."""
        return per_frame(quantity, self.frames, *self.purpose, name)


class Transform(ABC):
    """A frozen dataclass whose fields are each `Annotated[Quantity, Key(...)]`."""

    @abstractmethod
    def __call__(self, iq: np.ndarray, block: Block) -> np.ndarray:
        """Takes and gives complex64 (frames, rx, samples), and leaves `iq` as it is."""
