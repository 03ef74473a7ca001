"""Users' data files on this node: each is read through once, and known by its hash from then on."""

import hashlib
import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from amccore.signals.modulation import spelling_key
from amccore.sources import SourceError
from amccore.sources.conditions import ReceiverSettings, Trainable
from amccore.sources.datasets import Dataset
from amccore.sources.layout import Layout
from amccore.sources.receiver import annotated_frames, frames_of
from amccore.sources.recordings import open_recording
from amccore.sources.splits import PROJECTIONS, Splits, fingerprints
from study.storage.plan import digest
from study.system.limits import usable_memory
from study.system.version import FINGERPRINT
from study.worker.cache import Cache

_OPEN_AT_ONCE = 2
"""The data set that is trained on, and one that is tested on."""


def sha256_of(*paths: Path) -> str:
    """Of the files, one after the other."""

    def read() -> Iterator[np.ndarray]:
        found = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: found)
        yield np.frombuffer(found.digest(), np.uint8)

    stats = [(str(path.resolve()), path.stat()) for path in paths]
    version = [[name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats]
    return Cache().array(digest(version, 32), 32, 1, read).tobytes().hex()


def _remembered(path: Path, name: str, read: Callable[[], np.ndarray]) -> np.ndarray:
    """Only the first process on a node reads what a file keeps frame by frame."""
    key = digest([FINGERPRINT, sha256_of(path), "array", name], 32)
    # Its size is not known beforehand, and is slight beside that of the frames.
    return np.array(Cache().array(key, 1, 1, lambda: iter([read()[None]]))[0])


@lru_cache(maxsize=_OPEN_AT_ONCE)
def dataset_at(layout: Layout, sha256: str) -> Dataset:
    """The hash keeps a changed file from being taken for the one that is open."""
    dataset, cache = Dataset(layout, _remembered), Cache()
    if dataset.is_scattered:
        rows, row_bytes = len(dataset.labels), 8 * math.prod(dataset.frame_shape)
        if rows * row_bytes > max(cache.limit, usable_memory() / 2):
            raise SourceError(
                f"is stored so that one frame cannot be read quickly by itself, and its "
                f"{rows * row_bytes / 1e9:,.0f} GB of frames fit neither the cache nor half the "
                "memory; raise AMCSTUDY_CACHE_GB, or save it as .npy with the frames as rows"
            )
        key = digest([FINGERPRINT, sha256, "frames"], 32)
        dataset.read_from(cache.array(key, rows, row_bytes, dataset.pieces))
    return dataset


@lru_cache(maxsize=_OPEN_AT_ONCE)
def splits_of(layout: Layout, sha256: str, fractions: tuple[float, ...], seed: int) -> Splits:
    dataset, key = dataset_at(layout, sha256), digest([FINGERPRINT, sha256], 32)
    prints = Cache().array(key, len(dataset.labels), 8 * PROJECTIONS, lambda: fingerprints(dataset))
    return Splits(dataset, prints, fractions, seed)


def labelled_frames(
    path: Path, receiver: ReceiverSettings, label: str | None, trained: Trainable
) -> dict[str, np.ndarray]:
    """A recording's frames by class: all under `label`, or else as its annotations say."""
    recording = open_recording(path, receiver.sample_type)
    if label is None:
        return annotated_frames(recording, receiver, trained)
    named = {spelling_key(name): name for name in trained.modulations}
    others = {named.get(spelling_key(note.label), label) for note in recording.annotations} - {
        label
    }
    if others:
        raise SourceError(
            f"has an annotation of {min(others)}, and all of it would be scored as {label}; leave out "
            "`label`, so that the annotations give the classes"
        )
    return {label: frames_of(recording, receiver, trained)}
