"""The conditions of a study that reads files: parts of its data set, and recordings."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from amccore.signals.modulation import spelling_key
from amccore.sources import SourceError
from amccore.sources.conditions import ReceiverSettings, Recorded, Subset, Trainable
from amccore.sources.receiver import RECEIVER_VERSION
from amccore.sources.recordings import files_of
from study.planning.dataset_file import DatasetFile, file_at
from study.spec.document import Document, Key, read, suggestion
from study.spec.schema import FrameCounts, StudyFile, check, explain
from study.storage.folder import Folder
from study.storage.plan import Arm, digest
from study.worker.user_data import labelled_frames, sha256_of

RECORDING_KEYS = ("name", "recording", "label", *ReceiverSettings.model_fields)


def dataset_paths(folder: Folder, arms: Iterable[Arm]) -> dict[str, Path]:
    """The files that these arms were trained on, by hash, where the folder's study file has them."""
    subsets = [arm.signal for arm in arms if isinstance(arm.signal, Subset)]
    if not subsets:
        return {}
    written = read(folder.study_file)
    paths = Files(written, check(written)).paths
    if not all(paths.keys() >= set(each.arrays.files) for each in subsets):
        raise written.error(("dataset",), "is no longer the data set that was trained on")
    return paths


class Files:
    """Those that a study file names. `paths` are by their hash."""

    def __init__(self, document: Document, spec: StudyFile) -> None:
        self._document = document
        self.dataset: DatasetFile | None = None
        """The one that is trained on."""
        self.paths: dict[str, Path] = {}
        self._tested: dict[Key, DatasetFile] = {}
        self._recorded: dict[str, Recorded] = {}
        if spec.dataset is not None:
            key = ("dataset",)
            self.dataset = DatasetFile(document, key, spec.dataset, spec.split, spec.split_seed)
            self.paths |= self.dataset.paths
            for name in ("split", "split_seed") if self.dataset.has_all_splits else ():
                if getattr(spec, name) != StudyFile.model_fields[name].default:
                    message = "has no effect, since the data set has all three splits; remove it"
                    raise document.error((name,), message)

    @property
    def held_bytes(self) -> int:
        """What each run keeps of the data sets in its memory."""
        tested = max((each.held_bytes for each in self._tested.values()), default=0)
        return tested + (self.dataset.held_bytes if self.dataset else 0)

    @property
    def datasets(self) -> list[DatasetFile]:
        """The one that is trained on, and then those that are only tested on."""
        return [*filter(None, [self.dataset]), *self._tested.values()]

    def tested(self, key: Key, written: Any) -> DatasetFile:
        """The data set of a test entry. All its frames are tested, or those of its own test split."""
        if key not in self._tested:
            self._tested[key] = found = DatasetFile(self._document, key, written, (0, 0, 1), 0)
            self.paths |= found.paths
            if self.dataset is not None:
                found.check_unseen(self.dataset)
        return self._tested[key]

    def sized(self, signal: Trainable, per_class: int | None) -> tuple[Trainable, int]:
        """The condition under `frames.train`, and the value that this key has in an arm's identity."""
        if self.dataset is None or per_class is None:
            return signal, per_class or FrameCounts().train
        return self.dataset.sized(signal, per_class), per_class

    def recorded(
        self, key: Key, entry: dict[str, Any], trained: Trainable, further_keys: Sequence[str]
    ) -> Recorded:
        """The frames of a test entry that names a recording."""
        document, allowed = self._document, [*RECORDING_KEYS, *further_keys]
        for name in entry.keys() - set(allowed):
            fix = suggestion(name, allowed)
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
        path = file_at(document, (*key, "recording"), entry["recording"])
        receiver = receiver.for_file(path.name)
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
