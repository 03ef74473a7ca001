"""A model's inputs, which may be made only when they are needed."""

import math
from collections.abc import Callable, Iterator

import numpy as np

_VALUES_AT_ONCE = 2**22
_LAZY_ROWS_AT_ONCE = 512


class LazyInputs:
    """Stands in for an array too large to hold: `make` gives the inputs of some of its rows."""

    def __init__(
        self, rows: int, make: Callable[[np.ndarray], np.ndarray], *, is_random: bool = False
    ) -> None:
        """Rows that are made at random must be asked for batch by batch, as they are trained on."""
        self.is_random = is_random
        self._make, first = make, make(np.arange(1))
        self.shape, self.nbytes = (rows, *first.shape[1:]), rows * first.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._make(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)


Inputs = np.ndarray | LazyInputs


def in_pieces(inputs: Inputs) -> Iterator[np.ndarray]:
    """Successive rows, a bounded number at a time."""
    size = max(1, _VALUES_AT_ONCE // math.prod(inputs.shape[1:]))
    if isinstance(inputs, LazyInputs):
        # Small inputs may be made from long frames.
        size = min(size, _LAZY_ROWS_AT_ONCE)
    return (inputs[n : n + size] for n in range(0, len(inputs), size))
