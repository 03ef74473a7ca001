"""Finding a layout's arrays in its files: by the names that it gives, or else by the usual ones."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from amccore.sources.arrays import UNNAMED, FileError, Remember
from amccore.sources.containers import Container
from amccore.sources.layout import Layout, Location, Part, Role

_USUAL: dict[Role, tuple[str, ...]] = {
    "frames": ("x", "iq", "data", "samples", "signals", "frames"),
    "labels": ("y", "labels", "label", "modulation", "mod"),
    "snr_db": ("z", "snr", "snrs", "snr_db"),
    "classes": ("classes", "class_names", "modulations", "mods"),
}
_LAST_RESORT: dict[Role, tuple[str, ...]] = {"labels": ("class_name", "class")}
"""These count only where no array has a usual name."""
_WORDS = {"frames": "frames", "labels": "labels", "snr_db": "SNRs", "classes": "class names"}
_MARKS = {"train": "train|training", "val": "val|valid|validation", "test": "test|testing"}
_MOST_LISTED = 20


@dataclass(frozen=True)
class Found:
    """An array of a file."""

    container: Container
    name: str

    @cached_property
    def array(self) -> Any:
        return self.container.array(self.name)

    @property
    def path(self) -> Path:
        return self.container.path

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}" if self.name else self.path.name


@dataclass(frozen=True)
class Arrays:
    """Those of all frames, or of one of the user's splits."""

    split: str | None
    frames: Found
    labels: Found
    snr_db: Found | None
    classes: Found | None


def find_arrays(layout: Layout, remember: Remember) -> list[Arrays]:
    """One entry without a split; or else those of train, of val if there is one, and of test."""
    lookup, parts = _Lookup(layout, remember), list(layout.parts)
    if len(parts) == 1 and parts[0].file and parts[0].locations.keys() <= {"classes"}:
        parts = lookup.splits_in(parts[0], parts[0].file) or parts
    found = [lookup.arrays(part) for part in parts]
    for role in ("labels", "snr_db"):
        arrays = [getattr(each, role) for each in found]
        otherwise = ", or write snr_db: false" if role == "snr_db" else ""
        for part, array in zip(parts, arrays, strict=True):
            if array and arrays.count(array) > 1 and role not in part.locations:
                raise FileError(
                    array.path,
                    f"has one array {array.name} for several splits; name each split's own, as in "
                    f"{_example(part, array.container, role)}{otherwise}",
                )
    if 0 < len(without := [each for each in found if not each.snr_db]) < len(found):
        split = without[0].split
        raise FileError(
            without[0].labels.path,
            f"has no SNRs for the {split} split, while another split has them; name them, as in "
            f"dataset: {{{split}: {{snr_db: FILE:NAME, ...}}, ...}}, or do without any by adding "
            "snr_db: false to the mapping",
        )
    return found


def unused_splits(arrays: Arrays) -> list[str]:
    """The arrays beside these that are named like the frames of a split."""
    if arrays.split:
        return []
    marked = (n for split in _MARKS for n in _matches(arrays.frames.container, "frames", split))
    return [name for name in marked if name != arrays.frames.name]


def _folder(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _matches(container: Container, role: Role, split: str | None) -> list[str]:
    """The names that are usual for the role, at any depth; with a split, as X_train or train/X."""
    for usual in filter(None, (_USUAL[role], _LAST_RESORT.get(role))):
        pattern = word = f"({'|'.join(usual)})"
        if split:
            pattern = f"{word}[_/-]?({_MARKS[split]})|({_MARKS[split]})([_-]?|/|/.*/){word}"
        if found := [n for n in container.names if re.fullmatch(f"(.*/)?({pattern})", n, re.I)]:
            return found
    return []


def _listed(container: Container) -> str:
    names = [name for name in container.names if name]
    if container.is_table:
        names = [name for name in names if not name.startswith("#")] or names
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more or "no named arrays"


def _example(part: Part, container: Container, role: Role, name: str = "NAME") -> str:
    """The mapping to write, with `name` for the role."""
    own = container.path.name
    keys = {"file": Path(part.file).name} if part.file else {}
    for given, location in part.locations.items():
        file = "" if location.file == part.file and location.name else Path(location.file).name
        keys[given] = ":".join(filter(None, (file, location.name)))
    if role in ("frames", "labels") and part.file:
        keys.setdefault("frames", "NAME")
        keys.setdefault("labels", "NAME")
    keys[role] = name if part.file == str(container.path) else f"{own}:{name}"
    text = ", ".join(f"{key}: {value}" for key, value in keys.items())
    return f"dataset: {{{part.split}: {{{text}}}, ...}}" if part.split else f"dataset: {{{text}}}"


class _Lookup:
    def __init__(self, layout: Layout, remember: Remember) -> None:
        self._remember = remember
        self._open: dict[str, Container] = {}
        self._locations = [each for part in layout.parts for each in part.locations.values()]
        self._of_frames = {part.frames.file if part.frames else part.file for part in layout.parts}

    def _container(self, file: str) -> Container:
        if file not in self._open:
            headings = {at.name.lower() for at in self._locations if at.name and at.file == file}
            headings.update(*_USUAL.values(), *_LAST_RESORT.values())
            of_table = None if file in self._of_frames else headings
            self._open[file] = Container(Path(file), of_table, self._remember)
        return self._open[file]

    def splits_in(self, whole: Part, file: str) -> list[Part]:
        """The parts of a file that has the frames of several splits, and none of the whole."""
        container = self._container(file)
        marked = {split: _matches(container, "frames", split) for split in _MARKS}
        splits = [split for split, names in marked.items() if names]
        unmarked = set(_matches(container, "frames", None)).difference(*marked.values())
        if not splits or any("/" not in name for name in unmarked):
            return []
        if splits[0] != "train" or splits[-1] != "test":
            raise FileError(
                container.path,
                f"has the frames of {' and '.join(splits)} only ({_listed(container)}); name both "
                "splits, as in dataset: {train: FILE, test: FILE}, or have it split by writing "
                f"{_example(whole, container, 'frames', marked[splits[0]][0])}",
            )
        return [whole.model_copy(update={"split": split}) for split in splits]

    def arrays(self, part: Part) -> Arrays:
        frames = self._needed(part, "frames", "")
        labels = self._needed(part, "labels", _folder(frames.name))
        if labels == frames:
            raise FileError(frames.path, "is named for both frames and labels; give each its own")
        folders = {"", _folder(frames.name), _folder(labels.name)}
        snr_db = None if part.snr_db is False else self._optional(part, "snr_db", folders)
        if snr_db is None and part.snr_db is not False:
            self._check_no_snrs(part, folders)
        return Arrays(part.split, frames, labels, snr_db, self._optional(part, "classes", folders))

    def _needed(self, part: Part, role: Role, folder: str) -> Found:
        location = part.locations.get(role) or Location(file=str(part.file))
        container = self._container(location.file)
        if location.name is not None:
            return self._named(container, location.name)
        if UNNAMED in container.names:
            if role in part.locations or role == "frames":
                return Found(container, UNNAMED)
            raise FileError(
                container.path,
                "is no data set by itself, which needs frames and labels; name a file for each, as "
                f"in dataset: {{frames: X{container.path.suffix}, labels: Y.npy}}, or with a "
                "column of a table, labels: tags.csv:COLUMN",
            )
        names = self._usual(container, role, part.split)
        for chosen in (
            [name for name in names if _folder(name) == folder],
            [name for name in names if name.startswith(folder) or "/" not in name],
        ):
            if chosen:
                return self._only(part, role, [Found(container, name) for name in chosen])
        if role in part.locations and len(container.names) == 1:
            return Found(container, container.names[0])
        kind = "column" if container.is_table else "array"
        raise FileError(
            container.path,
            f"has no {kind} of {_WORDS[role]} under a usual name (it has {_listed(container)}); name "
            f"it, as in {_example(part, container, role)}",
        )

    def _optional(self, part: Part, role: Role, folders: set[str]) -> Found | None:
        if role in part.locations:
            return self._needed(part, role, "")
        found = [
            Found(container, name)
            for container in map(self._container, part.files)
            for name in self._usual(container, role, part.split)
            if _folder(name) in folders
            or (part.split and name in _matches(container, role, part.split))
        ]
        return self._only(part, role, found) if found else None

    def _usual(self, container: Container, role: Role, split: str | None) -> list[str]:
        """The names that are marked as this split's, or else those that are not another's."""
        if split is None:
            return _matches(container, role, None)
        others = {name for other in _MARKS for name in _matches(container, role, other)}
        unmarked = [name for name in _matches(container, role, None) if name not in others]
        return _matches(container, role, split) or unmarked

    def _named(self, container: Container, name: str) -> Found:
        alike = [each for each in container.names if each.lower() == name.lower().lstrip("/")]
        if name in container.names or len(alike) == 1:
            return Found(container, name if name in container.names else alike[0])
        if container.is_table:
            message = (
                f"has no column {name} in its first line; its columns are {_listed(container)}"
            )
        else:
            message = f"has no array {name}; it has {_listed(container)}"
        raise FileError(container.path, message)

    def _only(self, part: Part, role: Role, found: list[Found]) -> Found:
        first = found[0]
        if len(found) > 1:
            names = [each.name if each.path == first.path else str(each) for each in found]
            raise FileError(
                first.path,
                f"has {' and '.join(names[:_MOST_LISTED])}, and either may be the {_WORDS[role]}; "
                f"name one, as in {_example(part, first.container, role, first.name)}",
            )
        return first

    def _check_no_snrs(self, part: Part, folders: set[str]) -> None:
        """A study must not go without SNRs only because their array has an unusual name."""
        for container in map(self._container, part.files):
            of_splits = {name for split in _MARKS for name in _matches(container, "snr_db", split)}
            for name in container.names:
                is_like = _folder(name) in folders and "snr" in name.rpartition("/")[2].lower()
                if is_like and not (part.split and name in of_splits):
                    raise FileError(
                        container.path,
                        f"has an array {name}; if it has each frame's SNR in dB, call it snr or write "
                        f"{_example(part, container, 'snr_db', name)}, and otherwise snr_db: false",
                    )
