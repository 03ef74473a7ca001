"""Splitting a data set within each class and SNR, by its frames' content and never their order."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.signals.draws import OneOf
from amccore.sources import SourceError
from amccore.sources.conditions import SPLITS, unit_power
from amccore.sources.datasets import Dataset
from amccore.streams import random_bits, stream

SPLIT_VERSION = 2
"""Rises whenever the same file, fractions and seed would put a frame in another split."""
PROJECTIONS = 4
_TOLERANCE = 1e-4
"""Between the projections of two copies. Those of two other frames differ by about 1."""
_LOT_SCALE = 32
_MOST_NAMED = 3


def fingerprints(dataset: Dataset) -> Iterator[np.ndarray]:
    """complex64 (frames, PROJECTIONS), piece by piece. Reading every frame, it finds the broken ones.

    These are fixed random projections of each frame at unit power. Unlike a hash, they survive the
    rounding that a change of gain brings. The weights are real, so their magnitudes also survive a
    phase rotation and a mirroring of I or Q.
    """
    size = math.prod(dataset.frame_shape)
    weights = (2 * _uniform(size * PROJECTIONS, "projections") - 1) * math.sqrt(3 / size)
    first = 0
    for iq in dataset.pieces():
        if not (finite := np.isfinite(iq).all(axis=(1, 2))).all():
            place = dataset.place_of(first + int(finite.argmin()))
            raise SourceError(f"has NaN or infinite samples, first in frame {place} (from 0)")
        first += len(iq)
        frames = unit_power(iq).reshape(len(iq), size)
        yield (frames @ weights.reshape(size, PROJECTIONS)).astype(np.complex64)


class Splits:
    """No model is tested on a frame that it was trained on, nor on a simple augmentation of one.

    A frame that recurs at any gain is used once. Frames that are phase rotations or mirror images of
    each other form a family, which goes to one split as a whole.

    Of the user's own splits, test is kept exactly. Any other frame is left out if its family reaches
    into a later split. Without a val split, the first two `fractions` divide the training frames.
    """

    def __init__(
        self, dataset: Dataset, prints: np.ndarray, fractions: Sequence[float], seed: int
    ) -> None:
        levels = np.zeros(len(prints)) if dataset.levels is None else dataset.levels
        labels = np.argsort(np.argsort(dataset.classes))[dataset.labels]
        names, sizes = sorted(dataset.classes), np.abs(prints).astype(float)
        lots = sizes @ (_LOT_SCALE * (1 + _uniform(PROJECTIONS, "split", seed))) % 1
        order = np.lexsort((lots, levels, labels))
        families = _groups(sizes)
        copies = _copies(prints, families)
        distinct = _first_of_each(copies, order)
        _check_one_label(dataset, copies, distinct)

        split_of = dataset.split_of_frame.copy()
        last = np.zeros(families.max() + 1, int)
        np.maximum.at(last, families, split_of)
        leaks = split_of < last[families]
        # Of a set of copies, the first in `order` is kept, which has the lowest SNR.
        is_drawn = np.zeros(len(prints), bool)
        is_drawn[distinct] = last[families[distinct]] == 0
        rows = order[(is_drawn | ((split_of > 0) & ~leaks))[order]]
        self.leaks = int(leaks.sum())
        """Frames that are left out, since their family reaches into a later one of the user's splits."""
        self.repeats = len(prints) - len(rows) - self.leaks
        """Other frames that are left out as copies."""
        tested = copies[split_of == SPLITS.index("test")]
        self.test_repeats = len(tested) - len(np.unique(tested))
        """Copies within the user's test split, which stay in it."""

        if "val" not in dataset.own_splits and is_drawn.any():
            open_fractions = fractions[:2] if dataset.own_splits else fractions
            leaders = _first_of_each(families, order[is_drawn[order]])
            split_of_family = np.empty(families.max() + 1, int)
            for of_class in _runs(leaders, labels):
                turns = _turns(open_fractions, len(of_class))
                for stratum in _runs(np.arange(len(of_class)), levels[of_class]):
                    split_of_family[families[of_class[stratum]]] = np.sort(turns[stratum])
            split_of[is_drawn] = split_of_family[families[is_drawn]]
        self._prints = prints
        self._strata: dict[tuple[str, float], list[np.ndarray]] = {}
        for stratum in _runs(rows, labels, levels):
            splits = split_of[stratum]
            key = names[labels[stratum[0]]], float(levels[stratum[0]])
            self._strata[key] = [stratum[splits == n] for n in range(len(SPLITS))]

    def rows(self, name: str, snr_db: float | OneOf | None, split: str) -> np.ndarray:
        """Of one class, at these SNRs; None for a data set that has none."""
        levels = snr_db.values if isinstance(snr_db, OneOf) else (snr_db or 0.0,)
        strata = [self._strata[name, level] for level in levels if (name, level) in self._strata]
        return np.concatenate([np.empty(0, int), *(each[SPLITS.index(split)] for each in strata)])

    def tested_among(self, other: "Splits") -> int:
        """How many of its test frames are in the family of a training or validation frame of `other`."""
        ours, theirs = self._sizes("test"), other._sizes("train", "val")
        families = _groups(np.concatenate([ours, theirs]))
        return int(np.isin(families[: len(ours)], families[len(ours) :]).sum())

    def _sizes(self, *splits: str) -> np.ndarray:
        rows = [each[SPLITS.index(split)] for each in self._strata.values() for split in splits]
        return np.asarray(np.abs(self._prints[np.concatenate(rows)]), float)


def _uniform(count: int, *purpose: str | int) -> np.ndarray:
    return np.asarray(random_bits(stream(*purpose), count, np.uint32) / 2**32)


def _turns(fractions: Sequence[float], count: int) -> np.ndarray:
    """The splits in the order in which they get a class's frames, each at its fraction all along.

    Rounding each SNR by itself would leave a split empty where all have few frames.

    >>> _turns([0.5, 0.25, 0.25], 8).tolist()
    [0, 1, 2, 0, 0, 1, 2, 0]
    """
    with np.errstate(divide="ignore"):
        due = (np.arange(count) + 0.5) / np.array(fractions)[:, None]
    return np.argsort(due.ravel(), kind="stable")[:count] // count


def _runs(rows: np.ndarray, *keys: np.ndarray) -> list[np.ndarray]:
    """`rows`, cut wherever one of the keys changes."""
    changes = np.any([np.diff(key[rows]) != 0 for key in keys], axis=0)
    return np.split(rows, np.flatnonzero(changes) + 1)


def _first_of_each(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def _groups(points: np.ndarray) -> np.ndarray:
    """A number for each point, which those within the tolerance of each other share."""
    # Rounded first, since a thousand equal points would make half a million pairs.
    cells = np.ascontiguousarray(np.rint(points / (_TOLERANCE / 10)), np.int64)
    as_bytes = cells.view(f"V{cells.strides[0]}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    pairs = scipy.spatial.KDTree(points[first]).query_pairs(
        _TOLERANCE, p=np.inf, output_type="ndarray"
    )
    links = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(first),) * 2)
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1][inverse])


def _copies(prints: np.ndarray, families: np.ndarray) -> np.ndarray:
    """A number for each frame, which is the same for its copies at any gain."""
    copies = np.arange(len(prints))
    if len(related := np.flatnonzero(np.bincount(families)[families] > 1)):
        copies[related] = len(prints) + _groups(prints[related].view(np.float32))
    return copies


def _check_one_label(dataset: Dataset, copies: np.ndarray, kept: np.ndarray) -> None:
    original = np.empty(copies.max() + 1, int)
    original[copies[kept]] = kept
    if len(wrong := np.flatnonzero(dataset.labels != dataset.labels[original[copies]])):
        pairs = [sorted((row, original[copies[row]])) for row in wrong[:_MOST_NAMED]]
        named = "; ".join(
            " and ".join(
                f"{dataset.place_of(row)} ({dataset.classes[dataset.labels[row]]})" for row in pair
            )
            for pair in pairs
        )
        raise SourceError(
            f"has {len(wrong):,} frames that recur under another label, such as frames {named} "
            "(from 0); correct the labels, or remove those frames"
        )
