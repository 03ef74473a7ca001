"""The conditions of a study that reads files: parts of its data set, and recordings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from amccore.signals.condition import ConditionError
from amccore.signals.draws import Between, OneOf, Quantity
from amccore.signals.modulation import spelling_key
from amccore.sources import SourceError
from amccore.sources.conditions import SPLITS, ReceiverSettings, Recorded, Subset, Trainable
from amccore.sources.receiver import RECEIVER_VERSION
from amccore.sources.recordings import files_of
from amccore.sources.splits import SPLIT_VERSION
from study.spec.document import Document, Key, suggestion
from study.spec.schema import FrameCounts, StudyFile, explain
from study.storage.plan import digest
from study.worker.user_data import dataset_at, labelled_frames, sha256_of, splits_of

SELECTING_KEYS = ("modulations", "snr_db")
_RECORDING_KEYS = ("name", "recording", "label", *ReceiverSettings.model_fields)


class Files:
    """Those that a study file names. `paths` are by their hash."""

    def __init__(self, document: Document, spec: StudyFile) -> None:
        self._document, self._spec = document, spec
        self.paths: dict[str, Path] = {}
        self.has_dataset = spec.dataset is not None
        self.repeats = 0
        """Frames of the data set that are copies of others."""
        self.held_bytes = 0
        """What each run keeps of the data set in its memory."""
        self._recorded: dict[str, Recorded] = {}
        if spec.dataset is not None:
            path = self._path(("dataset",), spec.dataset)
            try:
                self._sha256 = sha256_of(path)
                self._dataset = dataset_at(path, self._sha256)
                self._splits = splits_of(path, self._sha256, spec.split, spec.split_seed)
            except (SourceError, OSError) as error:
                raise document.error(("dataset",), f"{path} {error}") from None
            self.paths[self._sha256], self.repeats = path, self._splits.repeats
            self.held_bytes, levels = self._dataset.held_bytes, self._dataset.levels
            self._levels: list[float] = [] if levels is None else np.unique(levels).tolist()

    @property
    def description(self) -> str:
        """What was read of the data set."""
        whole = self.subset({})
        levels = "no SNRs" if whole.snr_db is None else f"snr_db {whole.snr_db}"
        text = (
            f"The data set has frames of {whole.frame_shape} (antennas, samples), split "
            f"{' / '.join(f'{n:,}' for n in whole.sizes)}, with {levels} and the classes "
            f"{', '.join(whole.modulations)}."
        )
        if self._dataset.names_are_assumed:
            text += (
                " The file names no classes; these are assumed, since it looks like RadioML 2018."
            )
        if self.repeats:
            text += f" {self.repeats:,} copies of other frames are left out."
        return text

    def _path(self, key: Key, written: Any) -> Path:
        path = (self._document.path.parent / Path(str(written)).expanduser()).absolute()
        if not path.is_file():
            raise self._document.error(key, f"{path} is no file; paths count from the study file")
        return path

    def subset(self, values: dict[str, Any]) -> Subset:
        """Raises ConditionError for a class or SNR that the data set does not have."""
        names = self._classes(values.get("modulations", self._dataset.classes))
        levels = self.levels_in(values.get("snr_db"))
        snr_db = OneOf(values=tuple(levels)) if len(levels) > 1 else next(iter(levels), None)
        counts = np.array([[len(self._splits.rows(n, snr_db, s)) for s in SPLITS] for n in names])
        return Subset(
            sha256=self._sha256,
            modulations=names,
            frame_shape=self._dataset.frame_shape,
            sizes=counts.sum(0).tolist(),
            snr_db=snr_db,
            split=self._spec.split,
            split_seed=self._spec.split_seed,
            majority_count=int(counts[:, SPLITS.index("val")].max()),
            split_version=SPLIT_VERSION,
        )

    def sized(self, signal: Trainable, per_class: int | None) -> tuple[Trainable, int]:
        """The condition under `frames.train`, and the value that this key has in an arm's identity."""
        if not self.has_dataset or per_class is None:
            return signal, per_class or FrameCounts().train
        level = signal.study_keys.get("snr_db")
        counts = [len(self._splits.rows(name, level, "train")) for name in signal.modulations]
        if per_class > max(counts):
            raise self._document.error(
                ("frames", "train"),
                f"the training split has {max(counts):,} frames of a class at most, not {per_class:,}; "
                "lower it, or write all",
            )
        others = (signal.frame_count(split, 0) for split in SPLITS[1:])
        sizes = (sum(min(count, per_class) for count in counts), *others)
        return signal.model_copy(update={"sizes": sizes, "train_limit": per_class}), per_class

    def check_filled(self, key: Key, subsets: Sequence[Subset], split: str) -> None:
        """`subsets` differ only in their SNR. Each needs frames, and together they need every class."""
        sizes = np.array(
            [[len(self._splits.rows(n, s.snr_db, split)) for n in s.modulations] for s in subsets]
        )
        if sizes.sum(0).all() and sizes.sum(1).all():
            return
        lacks_a_class = not sizes.sum(0).all()
        subset = subsets[0 if lacks_a_class else sizes.sum(1).argmin()]
        name = subset.modulations[sizes.sum(0).argmin()] if lacks_a_class else "any class"
        is_one = subset.snr_db is not None and (len(subsets) == 1 or not lacks_a_class)
        where = f" at snr_db {subset.snr_db}" if is_one else ""
        copies = f", after leaving out {self.repeats:,} copies" if self.repeats else ""
        raise self._document.error(
            key,
            f"no frame of {name}{where} falls to the {split} split{copies}; the data set needs more, "
            "or select other modulations or SNRs",
        )

    def tested_levels(self, subset: Subset) -> list[float]:
        """Those of its SNRs that have test frames; or all, to be refused, if none has."""
        levels = self.levels_in(subset.snr_db)
        return [
            level
            for level in levels
            if any(len(self._splits.rows(name, level, "test")) for name in subset.modulations)
        ] or levels

    def _classes(self, written: Any) -> tuple[str, ...]:
        if not isinstance(written, list | tuple) or not written:
            raise ConditionError("must be a list of classes, as in [bpsk, qpsk]", "modulations")
        known = {spelling_key(name): name for name in self._dataset.classes}
        for name in map(str, written):
            if spelling_key(name) not in known:
                fix = suggestion(name, known.values())
                raise ConditionError(f"the data set has no class {name}; {fix}", "modulations")
        names = tuple(known[spelling_key(str(name))] for name in written)
        if len(set(names)) < len(names):
            raise ConditionError("lists a class twice; list it once", "modulations")
        return names

    def levels_in(self, written: Any) -> list[float]:
        if written is None:
            return self._levels
        if not self._levels:
            raise ConditionError("the data set has no SNRs to select; remove this", "snr_db")
        try:
            level: Quantity = TypeAdapter(Quantity).validate_python(written)
        except ValidationError:
            raise ConditionError(f"must be a number of dB, not {written!r}", "snr_db") from None
        if isinstance(level, Between):
            wanted = [each for each in self._levels if level.min <= each <= level.max]
        else:
            values = level.values if isinstance(level, OneOf) else (level,)
            wanted = sorted({round(each, 4) + 0.0 for each in values})
        if not wanted or set(wanted) - set(self._levels):
            lacking = min(set(wanted) - set(self._levels), default=level)
            has = OneOf(values=tuple(self._levels))
            raise ConditionError(f"the data set has no SNR {lacking}; it has {has}", "snr_db")
        return wanted

    def recorded(self, key: Key, entry: dict[str, Any], trained: Trainable) -> Recorded:
        """The cell of a test entry that names a recording."""
        document = self._document
        for name in entry.keys() - set(_RECORDING_KEYS):
            fix = suggestion(name, _RECORDING_KEYS)
            raise document.error((*key, name), f"is no key of a recording; {fix}")
        said = {k: str(v).lower() if k == "channels" else v for k, v in entry.items()}
        try:
            receiver = ReceiverSettings(
                **{name: said[name] for name in ReceiverSettings.model_fields if name in said}
            )
        except ValidationError as error:
            problem = error.errors()[0]
            raise document.error((*key, *problem["loc"][:1]), explain(problem)) from None
        label, classes = entry.get("label"), {spelling_key(n): n for n in trained.modulations}
        if label is not None and (label := classes.get(spelling_key(str(label)))) is None:
            fix = suggestion(str(entry["label"]), trained.modulations)
            raise document.error((*key, "label"), f"is not among the trained classes; {fix}")
        path = self._path((*key, "recording"), entry["recording"])
        shaping = [trained.modulations, trained.frame_shape, trained.samples_per_symbol]
        if (known := digest([key, shaping])) not in self._recorded:
            try:
                frames = labelled_frames(path, receiver, label, trained)
                sha256 = sha256_of(*files_of(path))
            except SourceError as error:
                raise document.error((*key, "recording"), f"{path} {error}") from None
            self.paths[sha256] = path
            self._recorded[known] = Recorded(
                sha256=sha256,
                modulations=tuple(frames),
                frame_shape=trained.frame_shape,
                sizes=(0, 0, sum(map(len, frames.values()))),
                receiver=receiver,
                label=label,
                receiver_version=RECEIVER_VERSION,
            )
        return self._recorded[known]
