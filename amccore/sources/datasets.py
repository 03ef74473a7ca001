"""A data set: the frames, labels and SNRs in one file or several, as one sequence of frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from amccore.sources import SourceError
from amccore.sources.arrays import FileError, Remember, concerning, read_anew
from amccore.sources.conditions import SPLITS
from amccore.sources.frame_arrays import FrameArray, frame_axes, frames_at_once
from amccore.sources.labels import (
    RADIOML_2018,
    Labels,
    classes_of,
    read_labels,
    read_snrs,
    renamed,
    rounded_snrs,
    texts,
)
from amccore.sources.layout import ROLES, Layout
from amccore.sources.lookup import Arrays, find_arrays, unused_splits

_RADIOML_2018_SNRS = range(-20, 31, 2)


class Dataset:
    """`labels` index `classes`; `levels` are the SNRs in dB, or None if the files have none."""

    def __init__(self, source: Path | Layout, remember: Remember = read_anew) -> None:
        """`remember` is offered the labels and SNRs that are slow to read."""
        layout = Layout.of_file(str(source)) if isinstance(source, Path) else source
        parts = find_arrays(layout, remember)
        labels = [_labels(part) for part in parts]
        counts = [len(each.values) for each in labels]
        self._frames = [FrameArray(p.frames, n) for p, n in zip(parts, counts, strict=True)]
        self._starts = np.cumsum([0, *counts])
        self._unpacked: np.ndarray | None = None
        self.frame_shape = self._frames[0].frame_shape
        _check_alike(parts, "frames of", [str(each.frame_shape) for each in self._frames])
        _check_alike(parts, "labels as", [each.form for each in labels])

        self.own_splits = tuple(part.split for part in parts if part.split)
        """The splits that the user has made: none, or train and test, with or without val."""
        self.split_of_frame = np.repeat([SPLITS.index(p.split or "train") for p in parts], counts)
        """Indices into `SPLITS`, which mean something only with `own_splits`."""
        self.unused_splits = unused_splits(parts[0])
        self.origins = {
            role: list(dict.fromkeys(str(getattr(part, role)) for part in parts))
            for role in ROLES[:3]
            if getattr(parts[0], role)
        }
        """The arrays that are read for the frames, labels and SNRs, as a mapping names them."""
        is_named = bool(layout.class_names or layout.name_of_label or parts[0].classes)
        self.names_are_assumed = not is_named and all(map(_is_radioml_2018, parts))
        """Whether the file has no class names, and was recognised as RadioML 2018."""
        joined = Labels(np.concatenate([each.values for each in labels]), labels[0].columns)
        with concerning(parts[0].labels.path):
            self.classes, self.labels = self._classes(layout, parts, joined)
        self.levels = _levels(parts, counts, layout.snr_step)

    def _classes(
        self, layout: Layout, parts: list[Arrays], labels: Labels
    ) -> tuple[tuple[str, ...], np.ndarray]:
        if layout.name_of_label:
            return classes_of(renamed(labels, dict(layout.name_of_label)), None, False)
        is_mapped = bool(layout.class_names or layout.parts[0].classes)
        if labels.are_text and is_mapped:
            raise SourceError(
                f"has names as labels, such as {labels.values[0]}, and `classes` names numbers; remove "
                "it, or rename each class as in classes: {LABEL: NAME, ...}"
            )
        names: list[str] | None = list(layout.class_names) or None
        if self.names_are_assumed:
            names = list(RADIOML_2018)
        elif not names and not labels.are_text:
            lists = [(part, texts(part.classes.array)) for part in parts if part.classes]
            _check_alike([p for p, _ in lists], "the classes", [", ".join(n) for _, n in lists])
            names = lists[0][1] if lists else None
        return classes_of(labels, names, is_mapped or parts[0].labels.container.from_matlab)

    @property
    def held_bytes(self) -> int:
        """What a process keeps of the frames in its own memory."""
        held = sum(each.held_bytes for each in self._frames)
        if self._unpacked is not None and self._unpacked.flags.owndata:
            return held + self._unpacked.nbytes
        return held

    @property
    def is_scattered(self) -> bool:
        """Whether reading one frame from the disk means parsing, or reading many others."""
        return any(each.is_scattered for each in self._frames)

    def place_of(self, row: int) -> str:
        """A frame's number as the user counts it, from 0: within its own split, if there are any."""
        if not self.own_splits:
            return str(row)
        part = int(np.searchsorted(self._starts, row, "right")) - 1
        return f"{row - self._starts[part]} of {self.own_splits[part]}"

    def read_from(self, unpacked: np.ndarray) -> None:
        """Use this array of all of `pieces` in place of the files."""
        self._unpacked = unpacked

    def pieces(self) -> Iterator[np.ndarray]:
        """All frames in order, as `read` gives them. No chunk of a file is read twice."""
        if self._unpacked is None:
            return (piece for each in self._frames for piece in each.pieces())
        size = frames_at_once(self.frame_shape)
        return (self.read(slice(n, n + size)) for n in range(0, len(self.labels), size))

    def read(self, rows: np.ndarray | slice) -> np.ndarray:
        """complex64 (frames, rx, samples), at the files' own scale."""
        if self._unpacked is not None:
            return self._unpacked[rows]
        if len(self._frames) == 1:
            return self._frames[0].read(rows)
        rows = np.arange(len(self.labels))[rows] if isinstance(rows, slice) else rows
        iq = np.empty((len(rows), *self.frame_shape), np.complex64)
        parts = np.searchsorted(self._starts, rows, "right") - 1
        for part in np.unique(parts):
            iq[parts == part] = self._frames[part].read(rows[parts == part] - self._starts[part])
        return iq


def _labels(part: Arrays) -> Labels:
    """One for each of the part's frames."""
    frames, found = part.frames.array, part.labels
    with concerning(found.path):
        labels = read_labels(found.array, frames.shape)
    if frame_axes(frames, count := len(labels.values)):
        return labels
    message = f"has {count} labels for frames of shape {frames.shape}"
    if part.split or found.path != part.frames.path:
        message += f" in {part.frames}"
    if found.container.is_table and frame_axes(frames, count - 1):
        heading = labels.values[0]
        message += f"; if its first line is a header, write labels: {found.path.name}:{heading}"
    raise FileError(found.path, message)


def _check_alike(parts: list[Arrays], what: str, values: list[str]) -> None:
    for part, value in zip(parts, values, strict=True):
        if value != values[0]:
            raise FileError(
                part.frames.path,
                f"has {what} {value} for the {part.split} split, and the {parts[0].split} split has "
                f"{what} {values[0]}; make them alike",
            )


def _levels(parts: list[Arrays], counts: list[int], step: float | None) -> np.ndarray | None:
    if parts[0].snr_db is None:
        if step is not None:
            raise SourceError("has no SNRs for `snr_step` to round; name them with `snr_db`")
        return None
    levels = []
    for part, count in zip(parts, counts, strict=True):
        assert part.snr_db is not None
        with concerning(part.snr_db.path):
            levels.append(read_snrs(part.snr_db.array, count))
    with concerning(parts[0].snr_db.path):
        return rounded_snrs(np.concatenate(levels), step)


def _is_radioml_2018(part: Arrays) -> bool:
    """Whether the file has all the marks of that data set, or of a part of it."""
    container = part.frames.container
    if set(container.names) != {"X", "Y", "Z"} or part.labels.container is not container:
        return False
    shapes = (sorted(part.frames.array.shape[1:]), part.labels.array.shape[1:])
    fits = shapes == ([2, 1024], (len(RADIOML_2018),))
    return fits and bool(np.isin(container.array("Z"), _RADIOML_2018_SNRS).all())
