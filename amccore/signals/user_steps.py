"""A user's noise or impairment, as a step in making frames."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from amccore.components import Component
from amccore.parameters import Value
from amccore.signals.draws import Between, OneOf
from amccore.signals.transforms import Block

Function = Callable[..., np.ndarray]
Library = Mapping[str, Component[Function]]
"""Users' functions, by `UserStep.key`."""


class UserStep(BaseModel):
    """Names the function and its arguments. The code itself comes from a `Library`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["noise", "impairment"]
    name: str
    version: str
    arguments: tuple[tuple[str, Value | OneOf | Between], ...] = ()

    @property
    def key(self) -> str:
        return f"{self.name}@{self.version}"

    def calls(self, library: Library, block: Block) -> Iterator[tuple[np.ndarray, Function]]:
        """The rows of the block that have drawn the same arguments, and the function under those."""
        if self.key not in library:
            raise ValueError(
                f"these frames need the code of {self.name}; pass library=model.library"
            )
        component, given = library[self.key], dict(self.arguments)
        kinds = {each.name: type(each.default) for each in component.parameters}
        drawn = {
            name: block.drawn(f"own {name}", value)
            for name, value in given.items()
            if isinstance(value, OneOf | Between)
        }
        draws = np.column_stack([np.zeros(block.frames), *drawn.values()])
        _, firsts, groups = np.unique(draws, axis=0, return_index=True, return_inverse=True)
        for group, first in enumerate(firsts):
            own = {name: kinds[name](values[first]) for name, values in drawn.items()}
            yield np.flatnonzero(groups == group), component.make(**given | own)
