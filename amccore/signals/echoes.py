"""Sums of delayed copies of a frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Echoes:
    """The paths that a frame x arrives by: y(t) = sum_k gains_k x(t - delays_k)."""

    delays: np.ndarray
    """(frames, paths), in symbols."""
    gains: np.ndarray
    """complex64 (frames, paths)."""

    @classmethod
    def single(cls, delays: np.ndarray) -> Self:
        """Return one path of gain 1, with one delay a frame."""
        return cls(delays[:, None], np.ones((len(delays), 1), np.complex64))

    def in_samples(self, samples_per_symbol: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield how far ahead each path reads, in whole samples and a fraction of one, and its gain."""
        ahead = -self.delays.T * samples_per_symbol
        whole = np.floor(ahead)
        return zip(whole.astype(np.intp), ahead - whole, self.gains.T, strict=True)


def sum_of_windows(terms: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return complex64 (frames, tx, samples), the sum of one scaled window from each term.

    A term has complex64 windows (frames, tx, starts, samples), and a start and a gain for each frame.
    """
    total = None
    for windows, starts, gains in terms:
        term = windows[np.arange(len(starts)), :, starts]
        term *= gains.astype(np.complex64)[:, None, None]
        total = term if total is None else np.add(total, term, out=total)
    return np.asarray(total)
