"""Frames that a worker reads from users' files."""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from amccore.contract import Examples
from amccore.inputs import in_pieces
from amccore.signals.generation import block_size
from amccore.sources.conditions import Recorded, Stored, Subset, unit_power
from amccore.sources.datasets import Dataset
from amccore.sources.splits import Splits
from amccore.streams import random_bits, stream
from study.storage.plan import digest, signal_values
from study.system.version import FINGERPRINT
from study.worker.cache import Cache, joined
from study.worker.holdings import has_hash
from study.worker.sources import Context, FrameSource, Reader
from study.worker.user_data import dataset_at, labelled_frames, splits_of


class DatasetFrames(FrameSource):
    """Inputs that are cheap to make are never held together."""

    def __init__(self, subset: Subset, context: Context) -> None:
        self._subset, self._context = subset, context
        self._dataset, self._splits = _opened(subset, context.files)

    @classmethod
    def preload(cls, condition: Subset, files: Mapping[str, Path]) -> None:
        _opened(condition, files)

    def examples(self, split: str, per_class: int, turn: int = 0) -> Examples:
        subset, context = self._subset, self._context
        labels = context.labels(subset.modulations, list(map(len, self._rows(split))))
        inputs = context.inputs(len(labels), self.reader(split))
        if not context.extractor.feature.costly:
            return Examples(inputs, labels)
        if subset.in_effect().changes is not None:
            # They differ from seed to seed, and only validation reads them more than once.
            pieces = partial(in_pieces, inputs)
            return Examples(joined(len(labels), pieces) if split == "val" else inputs, labels)
        drawn_by = context.seed if subset.train_limit and split == "train" else None
        what = [signal_values(subset), context.recipe, split, drawn_by]
        key, pieces = digest([FINGERPRINT, *what], 32), partial(in_pieces, inputs)
        return Examples(Cache().array(key, len(labels), context.input_bytes, pieces), labels)

    def test_batches(self, per_class: int) -> Iterator[Examples]:
        split = self._context.sampled_split
        yield self.examples("test", per_class) if split is None else self.sample(split, per_class)

    def sample(self, split: str, per_class: int) -> Examples:
        """A class with fewer frames gives all that it has."""
        names, context = self._subset.modulations, self._context
        pairs = zip(names, self._rows(split), strict=True)
        rows = [self._sampled(name, own, per_class) for name, own in pairs]
        labels = context.labels(names, list(map(len, rows)))
        return Examples(context.inputs(len(labels), self._reader(np.concatenate(rows))), labels)

    def clearest(self) -> np.ndarray:
        rows = np.array([each[-1] for each in self._rows("train")])
        return self._context.inputs(len(rows), self._reader(rows))[:]

    def reader(self, split: str) -> Reader:
        return self._reader(np.concatenate(self._rows(split)))

    def _reader(self, rows: np.ndarray) -> Reader:
        def read(wanted: np.ndarray) -> np.ndarray:
            return unit_power(self._dataset.read(rows[wanted]))

        return _changing(read, rows, self._subset, self._context)

    def _rows(self, split: str) -> list[np.ndarray]:
        """For each class, in the order of their SNR."""
        subset = self._subset
        by_class = {n: self._splits.rows(n, subset.snr_db, split) for n in subset.modulations}
        if split != "train" or subset.train_limit is None:
            return list(by_class.values())
        return [self._sampled(name, rows, subset.train_limit) for name, rows in by_class.items()]

    def _sampled(self, name: str, rows: np.ndarray, count: int) -> np.ndarray:
        """Each SNR gives its fraction of the frames, and a smaller sample lies within a larger one."""
        levels = np.zeros(len(rows)) if self._dataset.levels is None else self._dataset.levels[rows]
        lots = random_bits(stream("sample", self._context.seed, name), len(rows), np.uint32) / 2**32
        due = np.empty(len(rows))
        for level in np.unique(levels):
            (members,) = np.nonzero(levels == level)
            ranks = lots[members].argsort().argsort()
            due[members] = (ranks + lots[members[0]]) / len(members)
        return np.asarray(rows[np.sort(due.argsort(kind="stable")[:count])])


class RecordedFrames(FrameSource):
    def __init__(self, recorded: Recorded, context: Context) -> None:
        path = _checked(recorded.sha256, context.files)
        trained = context.trained
        row = np.dtype([("label", np.int64), ("iq", np.complex64, trained.frame_shape)])

        def by_class() -> Iterator[np.ndarray]:
            frames = labelled_frames(path, recorded.receiver, recorded.label, trained)
            if (count := sum(len(frames[n]) for n in recorded.modulations)) != recorded.sizes[-1]:
                raise RuntimeError(f"it gives {count} frames here, not {recorded.sizes[-1]}")
            for name in recorded.modulations:
                rows = np.empty(len(frames[name]), row)
                rows["label"], rows["iq"] = trained.modulations.index(name), frames[name]
                yield rows

        # All seeds are tested on the same frames, so the receiver runs once on a node.
        key = digest([FINGERPRINT, signal_values(recorded.unchanged), signal_values(trained)], 32)
        rows = Cache().array(key, recorded.sizes[-1], row.itemsize, by_class)
        self._labels, self._context = np.array(rows["label"]), context
        self._read = _changing(rows["iq"].__getitem__, np.arange(len(rows)), recorded, context)

    def examples(self, split: str, per_class: int, turn: int = 0) -> Examples:
        return Examples(self._context.inputs(len(self._labels), self._read), self._labels)

    def clearest(self) -> np.ndarray:
        return self.examples("test", 0).inputs[np.unique(self._labels, return_index=True)[1]]


def _changing(read: Reader, rows: np.ndarray, condition: Stored, context: Context) -> Reader:
    """With the condition's changes. `rows` are the frames' numbers in their file.

    They are drawn block by block, so a frame is the same for every model, in whatever batches it is
    read. Reading out of order is therefore slow.
    """
    if (changes := condition.in_effect().changes) is None:
        return read
    size = block_size(condition.frame_shape)

    @lru_cache(maxsize=1)
    def block(first: int) -> np.ndarray:
        purpose = ("changes", context.seed, condition.sha256, int(rows[first]))
        stored = read(np.arange(first, min(first + size, len(rows))))
        return context.scaled(changes.applied(stored, purpose, context.library))

    return lambda wanted: np.stack([block(n - n % size)[n % size] for n in wanted.tolist()])


def _opened(subset: Subset, files: Mapping[str, Path]) -> tuple[Dataset, Splits]:
    hashed = subset.arrays
    paths = {sha256: str(_checked(sha256, files)) for sha256 in hashed.files}
    layout = hashed.with_files(paths.__getitem__)
    splits = splits_of(layout, subset.sha256, subset.split, subset.split_seed)
    return dataset_at(layout, subset.sha256), splits


def _checked(sha256: str, files: Mapping[str, Path]) -> Path:
    path = files[sha256]
    if not has_hash(path, sha256):
        raise RuntimeError(f"{path} on this node is not the file that the study was planned with")
    return path
