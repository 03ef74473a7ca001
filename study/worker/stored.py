"""A run's examples from users' files."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from amccore.contract import Examples
from amccore.features import FEATURES, extract, recipe
from amccore.inputs import LazyInputs, in_pieces
from amccore.sources.conditions import Recorded, Subset, received, unit_power
from amccore.sources.datasets import Dataset
from amccore.sources.recordings import files_of
from amccore.sources.splits import Splits
from study.storage.plan import digest, signal_values
from study.system.version import FINGERPRINT
from study.worker.cache import Cache
from study.worker.messages import Job, Probe
from study.worker.user_data import dataset_at, labelled_frames, sha256_of, splits_of


def stored_examples(job: Job, source: Subset | Recorded, split: str) -> Examples:
    """Class by class. Inputs that are cheap to make are never held together."""
    if isinstance(source, Subset):
        counts, read = _of_dataset(job, source, split)
    else:
        counts, read = _of_recording(job, source)
    labels = np.repeat([job.signal.modulations.index(name) for name in source.modulations], counts)
    inputs = LazyInputs(
        len(labels), lambda rows: extract(received(read(rows), job.signal), job.settings)
    )
    if not FEATURES[str(job.settings["features"])].costly or isinstance(source, Recorded):
        return Examples(inputs, labels)
    key = digest([FINGERPRINT, signal_values(source), recipe(job.settings), split], 32)
    row_bytes = inputs.nbytes // len(labels)
    return Examples(Cache().array(key, len(labels), row_bytes, partial(in_pieces, inputs)), labels)


def preload(job: Job | Probe) -> None:
    """Open the job's data set in this process, so that no fork of it has to read the file again."""
    if isinstance(job, Job) and isinstance(job.signal, Subset):
        # The job meets the same error, and reports it.
        with suppress(Exception):
            _opened(job, job.signal)


def _opened(job: Job, subset: Subset) -> tuple[Dataset, Splits]:
    path = _checked(job, subset)
    splits = splits_of(path, subset.sha256, subset.split, subset.split_seed)
    return dataset_at(path, subset.sha256), splits


def clearest_inputs(job: Job, subset: Subset) -> np.ndarray:
    """One training input of each class, at the highest SNR that the class has."""
    dataset, splits = _opened(job, subset)
    rows = [splits.rows(name, subset.snr_db, "train")[-1] for name in subset.modulations]
    return extract(received(unit_power(dataset.read(np.array(rows))), subset), job.settings)


_Reader = Callable[[np.ndarray], np.ndarray]


def _of_dataset(job: Job, subset: Subset, split: str) -> tuple[list[int], _Reader]:
    dataset, splits = _opened(job, subset)
    by_class = [splits.rows(name, subset.snr_db, split) for name in subset.modulations]
    rows = np.concatenate(by_class)
    return list(map(len, by_class)), lambda wanted: unit_power(dataset.read(rows[wanted]))


def _of_recording(job: Job, recorded: Recorded) -> tuple[list[int], _Reader]:
    frames = labelled_frames(_checked(job, recorded), recorded.receiver, recorded.label, job.signal)
    counts = [len(frames[name]) for name in recorded.modulations]
    if sum(counts) != recorded.sizes[-1]:
        raise RuntimeError(f"it gives {sum(counts)} frames here, not {recorded.sizes[-1]}")
    iq = np.concatenate([frames[name] for name in recorded.modulations])
    return counts, partial(iq.take, axis=0)


def _checked(job: Job, source: Subset | Recorded) -> Path:
    path = job.files[source.sha256]
    if not path.is_file():
        raise FileNotFoundError(f"this node has no {path}; put it on every node at that path")
    if sha256_of(*files_of(path)) != source.sha256:
        raise RuntimeError(f"{path} on this node is not the file that the study was planned with")
    return path
