"""Frame sources: where a run's frames come from, behind one interface."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from amccore.contract import Examples
from amccore.features import Extractor
from amccore.inputs import LazyInputs
from amccore.signals.user_steps import Library
from amccore.sources.conditions import Trainable, class_index, dummy_frames, received, unit_power

Reader = Callable[[np.ndarray], np.ndarray]
"""From row numbers to those frames, as complex64 (frames, rx, samples)."""


@dataclass(frozen=True)
class Context:
    """What the sources of one run have in common."""

    trained: Trainable
    extractor: Extractor
    seed: int
    files: Mapping[str, Path]
    library: Library
    test_frames: int = 0
    """Of all the run's cells together."""
    sampled_split: str | None = None
    """As in `Job`."""
    before_gain_control: bool = False
    """An attack is added to frames whose signal still has its own power, and they are scaled after it."""

    @property
    def is_rescaled(self) -> bool:
        """A model of a data set has seen each frame at unit power, with its noise."""
        return not (self.trained.generated or self.before_gain_control)

    @cached_property
    def input_bytes(self) -> int:
        """Of one frame's input."""
        return int(self.extractor(dummy_frames(self.trained, 1)).nbytes)

    @cached_property
    def recipe(self) -> list[Any]:
        """All that decides the inputs of given frames, for the keys of the cache.

        A user's function may read a file or a library, so what it gives for a few frames is part of it.
        """
        if not self.extractor.feature.version:
            return [self.extractor.recipe]
        return [
            self.extractor.recipe,
            zlib.crc32(self.extractor(dummy_frames(self.trained, 4)).data),
        ]

    def inputs(self, count: int, read: Reader, *, is_random: bool = False) -> LazyInputs:
        """Of the frames that `read` gives, made only when they are asked for."""
        return LazyInputs(
            count,
            lambda rows: self.extractor(received(read(rows), self.trained)),
            is_random=is_random,
        )

    def scaled(self, iq: np.ndarray) -> np.ndarray:
        return unit_power(iq) if self.is_rescaled else iq

    def labels(self, names: tuple[str, ...], counts: list[int] | int) -> np.ndarray:
        """Indices into the trained classes, for so many frames of each of these; -1 for another."""
        places = (class_index(self.trained, name) for name in names)
        return np.repeat([-1 if place is None else place for place in places], counts)


class FrameSource(ABC):
    """The frames of one condition, class by class. A file has its own sizes, whatever `per_class`."""

    @abstractmethod
    def examples(self, split: str, per_class: int, turn: int = 0) -> Examples:
        """A generator gives other frames at each `turn`."""

    def test_batches(self, per_class: int) -> Iterator[Examples]:
        """Only one batch is held in memory at a time."""
        yield self.examples("test", per_class)

    def sample(self, split: str, per_class: int) -> Examples:
        """At most so many frames of each class, also where they come from a data set."""
        return self.examples(split, per_class)

    @abstractmethod
    def clearest(self) -> np.ndarray:
        """One input of each class, at the highest SNR that the class has."""

    @classmethod
    def preload(cls, condition: Any, files: Mapping[str, Path]) -> None:
        """Do in this process what no fork of it should have to do again."""
        return
