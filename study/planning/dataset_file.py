"""A data set that a study file names, and the subsets that its conditions select."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from amccore.signals.distortions import ConditionError
from amccore.signals.draws import Between, OneOf, Quantity
from amccore.signals.modulation import spelling_key
from amccore.sources import SourceError
from amccore.sources.arrays import FileError
from amccore.sources.conditions import SPLITS, Subset, Trainable
from amccore.sources.layout import Layout
from amccore.sources.splits import SPLIT_VERSION
from study.spec.dataset import layout_of
from study.spec.document import Document, Key, suggestion
from study.storage.plan import digest
from study.worker.user_data import dataset_at, sha256_of, splits_of

Fractions = tuple[float, float, float]
SELECTING_KEYS = ("modulations", "snr_db")


def file_at(document: Document, key: Key, written: Any) -> Path:
    path = document.path_to(written)
    if not path.is_file():
        raise document.error(key, f"{path} is no file; paths count from the study file")
    return path


class DatasetFile:
    def __init__(
        self, document: Document, key: Key, written: Any, split: Fractions, split_seed: int
    ) -> None:
        self._document, self._key = document, key
        self._split, self._split_seed = split, split_seed
        self._open(layout_of(document, written, key))

    def _open(self, written: Layout) -> None:
        key = self._key
        paths = {file: file_at(self._document, key, file) for file in written.files}
        try:
            hashes = {file: sha256_of(path) for file, path in paths.items()}
            self.paths = {hashes[file]: path for file, path in paths.items()}
            """By their hash."""
            hashed = written.with_files(hashes.__getitem__)
            self._layout = None if hashed.is_plain else hashed
            self._sha256 = hashed.files[0]
            if self._layout is not None:
                self._sha256 = digest(hashed.model_dump(mode="json", exclude_defaults=True), 64)
            layout = hashed.with_files(lambda sha256: str(self.paths[sha256]))
            self._dataset = dataset_at(layout, self._sha256)
            self._splits = splits_of(layout, self._sha256, self._split, self._split_seed)
        except FileError as error:
            raise self._document.error(key, f"{error.path} {error}") from None
        except SourceError as error:
            subject = next(iter(paths.values())) if len(paths) == 1 else "the data set"
            raise self._document.error(key, f"{subject} {error}") from None
        except OSError as error:
            raise self._document.error(key, f"cannot be read: {error}") from None
        self.repeats = self._splits.repeats + self._splits.leaks
        """Frames that are left out as copies of others."""
        self.held_bytes = self._dataset.held_bytes
        """What each run keeps of it in its memory."""
        levels = self._dataset.levels
        self._levels: list[float] = [] if levels is None else np.unique(levels).tolist()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._dataset.classes

    @property
    def has_all_splits(self) -> bool:
        """Whether the user has made all three."""
        return "val" in self._dataset.own_splits

    def check_unseen(self, trained: "DatasetFile") -> None:
        """That none of its test frames is in the training or validation split of `trained`."""
        is_comparable = self._dataset.frame_shape == trained._dataset.frame_shape
        if is_comparable and (count := self._splits.tested_among(trained._splits)):
            raise self._document.error(
                self._key,
                f"{count:,} of its frames are also training or validation frames of the study's data "
                "set, as copies, phase rotations or mirror images; remove them from one of the two",
            )

    @property
    def description(self) -> str:
        """What was read of the data set."""
        whole = self.subset({})
        levels = "no SNRs" if whole.snr_db is None else f"snr_db {whole.snr_db}"
        is_trained_on = self._split[0] > 0
        subject = "The data set" if is_trained_on else next(iter(self.paths.values())).name
        split = " / ".join(f"{n:,}" for n in whole.sizes)
        sizes = f"split {split}" if is_trained_on else f"of which {whole.sizes[-1]:,} are tested"
        text = (
            f"{subject} has frames of {whole.frame_shape} (antennas, samples), {sizes}, with {levels} "
            f"and the classes {', '.join(whole.modulations)}."
        )
        if self._dataset.names_are_assumed:
            text += (
                " The file names no classes; these are assumed, since it looks like RadioML 2018."
            )
        if self._layout is not None or self._dataset.own_splits:
            origins = (f"{role} from {', '.join(n)}" for role, n in self._dataset.origins.items())
            text += f" It takes {'; '.join(origins)}."
        if unused := self._dataset.unused_splits:
            text += (
                f" It does not use {', '.join(unused)}; to keep your own splits, name them under "
                "dataset.train and dataset.test."
            )
        if self._splits.repeats:
            text += f" {self._splits.repeats:,} copies of other frames are left out."
        return " ".join([text, *(self._notes_on_own_splits(whole) if is_trained_on else ())])

    def _notes_on_own_splits(self, whole: Subset) -> Iterator[str]:
        if not (own := self._dataset.own_splits):
            return
        if "val" in own:
            yield "The splits are your own."
        else:
            train, val, _ = self._split
            yield (
                f"The test split is your own, and {val / (train + val):.0%} of your training frames "
                "are for validation."
            )
        if self._splits.leaks:
            yield (
                f"{self._splits.leaks:,} frames are left out of training or validation, since they "
                "recur in a later split, as copies, phase rotations or mirror images."
            )
        if self._splits.test_repeats:
            yield (
                f"{self._splits.test_repeats:,} test frames are copies of other test frames. They are "
                "kept, so the intervals are too narrow."
            )
        untrained = [
            level
            for level in self._levels
            if not any(len(self._splits.rows(name, level, "train")) for name in whole.modulations)
        ]
        if untrained:
            yield f"No training frame has snr_db {', '.join(f'{each:g}' for each in untrained)}."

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
            split=self._split,
            split_seed=self._split_seed,
            majority_count=int(counts[:, SPLITS.index("val")].max()),
            split_version=SPLIT_VERSION,
            layout=self._layout,
        )

    def sized(self, signal: Trainable, per_class: int) -> Trainable:
        """The condition under `frames.train`."""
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
        return signal.model_copy(update={"sizes": sizes, "train_limit": per_class})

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
