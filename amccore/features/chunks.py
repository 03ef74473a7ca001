"""Working on a few frames at a time, so that the steps of a feature meet in the processor's cache."""

import math
from collections.abc import Callable

import numpy as np


def in_chunks(
    function: Callable[[np.ndarray], np.ndarray], frames: np.ndarray, values: int
) -> np.ndarray:
    """Return `function(frames)`, calling it on about so many `values` at a time.

    The function must treat each frame by itself, and give one row for each.

    >>> in_chunks(lambda rows: rows.sum(1), np.arange(10).reshape(5, 2), values=4)
    array([ 1,  5,  9, 13, 17])
    """
    size = max(1, values // math.prod(frames.shape[1:]))
    if len(frames) <= size:
        return function(frames)
    first = function(frames[:size])
    results = np.empty((len(frames), *first.shape[1:]), first.dtype)
    results[:size] = first
    for start in range(size, len(frames), size):
        results[start : start + size] = function(frames[start : start + size])
    return results
