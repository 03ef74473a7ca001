"""Splitting a data set within each class and SNR, by its frames' content and never their order."""

import hashlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from amccore.signals.draws import OneOf
from amccore.sources import SourceError
from amccore.sources.conditions import SPLITS
from amccore.sources.datasets import Dataset
from amccore.streams import random_bits, stream

_SAMPLES_AT_ONCE = 2**19


def fingerprints(dataset: Dataset) -> Iterator[np.ndarray]:
    """64 bits for each frame, piece by piece. Reading every frame, it finds the broken ones."""
    size = max(1, _SAMPLES_AT_ONCE // math.prod(dataset.frame_shape))
    for first in range(0, len(dataset.labels), size):
        iq = dataset.read(slice(first, first + size))
        if not (finite := np.isfinite(iq).all(axis=(1, 2))).all():
            raise SourceError(
                f"has NaN or infinite samples, first in frame {first + finite.argmin()} (from 0)"
            )
        yield np.frombuffer(b"".join(hashlib.sha256(frame).digest()[:8] for frame in iq), "<u8")


class Splits:
    """A frame that recurs exactly is used once, so that no copy of it can be in another split."""

    def __init__(
        self, dataset: Dataset, prints: np.ndarray, shares: Sequence[float], seed: int
    ) -> None:
        rows = np.unique(prints, return_index=True)[1]
        self.repeats = len(prints) - len(rows)
        levels = np.zeros(len(prints)) if dataset.levels is None else dataset.levels
        rows = rows[np.lexsort((levels[rows], dataset.labels[rows]))]
        changes = (np.diff(dataset.labels[rows]) != 0) | (np.diff(levels[rows]) != 0)
        self._strata: dict[tuple[str, float], list[np.ndarray]] = {}
        for stratum in np.split(rows, np.flatnonzero(changes) + 1):
            name, level = dataset.classes[dataset.labels[stratum[0]]], float(levels[stratum[0]])
            lots = random_bits(stream("split", seed, name, str(level)), len(stratum), np.uint64)
            cuts = np.rint(np.cumsum(shares[:2]) * len(stratum)).astype(int)
            self._strata[name, level] = np.split(stratum[np.argsort(lots, kind="stable")], cuts)

    def rows(self, name: str, snr_db: float | OneOf | None, split: str) -> np.ndarray:
        """Of one class, at these SNRs; None for a data set that has none."""
        levels = snr_db.values if isinstance(snr_db, OneOf) else (snr_db or 0.0,)
        strata = [self._strata[name, level] for level in levels if (name, level) in self._strata]
        return np.concatenate([np.empty(0, int), *(each[SPLITS.index(split)] for each in strata)])
