"""A data set: which of a file's arrays are the frames, labels and SNRs, and how they are laid out."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from amccore.signals.condition import MAX_FRAME_SAMPLES
from amccore.signals.modulation import MODULATIONS, plain_spelling, spelling_key
from amccore.sources import SourceError
from amccore.sources.containers import Container, open_container

MAX_CLASSES = 256
MAX_LEVELS = 200
_MAX_ANTENNAS = 64
_ROWS_AT_ONCE = 2**16
_SAMPLES_AT_ONCE = 2**18
_MOST_FRAMES_IN_A_CHUNK = 4
_NAMES = {
    "frames": ("x", "iq", "data", "samples", "signals", "frames"),
    "labels": ("y", "labels", "label", "modulation", "mod"),
    "SNRs": ("z", "snr", "snrs", "snr_db"),
    "class names": ("classes", "class_names", "modulations", "mods"),
}
RADIOML_2018 = (
    *("ook", "4ask", "8ask", "bpsk", "qpsk", "8psk", "16psk", "32psk", "16apsk", "32apsk"),
    *("64apsk", "128apsk", "16qam", "32qam", "64qam", "128qam", "256qam", "am-ssb-wc"),
    *("am-ssb-sc", "am-dsb-wc", "am-dsb-sc", "fm", "gmsk", "oqpsk"),
)
_RADIOML_2018_SNRS = range(-20, 31, 2)
_CLASSES_TXT_ORDER = (
    *(7, 8, 13, 21, 22, 9, 23, 2, 3, 5, 18, 1),
    *(6, 10, 15, 11, 20, 17, 14, 4, 16, 19, 0, 12),
)
"""The classes.txt that comes with RadioML 2018.01A lists its classes in this order, which is wrong."""


class Dataset:
    """`labels` index `classes`; `levels` are the SNRs in dB, or None if the file has none."""

    def __init__(self, path: Path) -> None:
        container = open_container(path, {name for names in _NAMES.values() for name in names})
        self._frames, labels = (_named(container, role) for role in ("frames", "labels"))
        if self._frames is None or labels is None:
            role = "frames" if self._frames is None else "labels"
            raise SourceError(
                f"has no array of {role}; call it one of {', '.join(_NAMES[role])} "
                f"(it has {', '.join(container.arrays) or 'no arrays'})"
            )
        if not labels.size:
            raise SourceError("has no frames")
        self.names_are_assumed = _is_radioml_2018(container)
        """Whether the file has no class names, and was recognised as RadioML 2018."""
        self.classes, self.labels = _classes(container, labels, self._frames.shape)
        self.levels = _levels(_named(container, "SNRs"), len(self.labels))
        if self.levels is None and (like := [n for n in container.arrays if "snr" in n.lower()]):
            raise SourceError(
                f"has an array {like[0]}; call it snr if it has each frame's SNR in dB"
            )
        self._lay_out(container.from_matlab)
        self._unpacked: np.ndarray | None = None

    @property
    def on_disk(self) -> bool:
        return not isinstance(self._frames, np.ndarray)

    @property
    def held_bytes(self) -> int:
        if self._unpacked is not None and self._unpacked.flags.owndata:
            return self._unpacked.nbytes
        return 0 if self.on_disk else int(self._frames.nbytes)

    @property
    def is_scattered(self) -> bool:
        """Whether reading one frame from the disk means reading, or decompressing, many others."""
        if not self.on_disk:
            return False
        if self._frames.chunks is None:
            return self._axis != 0
        return bool(self._frames.chunks[self._axis] > _MOST_FRAMES_IN_A_CHUNK)

    def read_from(self, unpacked: np.ndarray) -> None:
        """Use this array of all of `pieces` in place of the file."""
        self._unpacked = unpacked

    def pieces(self) -> Iterator[np.ndarray]:
        """All frames in order, as `read` gives them. No chunk of the file is read twice."""
        chunks = self._frames.chunks if self.on_disk and self._unpacked is None else None
        chunk = chunks[self._axis] if chunks else 1
        size = chunk * math.ceil(_SAMPLES_AT_ONCE / math.prod(self.frame_shape) / chunk)
        return (self.read(slice(n, n + size)) for n in range(0, len(self.labels), size))

    def _lay_out(self, from_matlab: bool) -> None:
        """The labels tell the axis of the frames. Of the others, the longest is time."""
        shape, kind = self._frames.shape, self._frames.dtype
        self._parts = kind.names == ("real", "imag")
        if kind.kind not in "iufc" and not self._parts:
            raise SourceError(f"has frames of type {kind}; they must be numbers, in one array")
        ends = [axis for axis in {0, len(shape) - 1} if shape[axis:][:1] == (len(self.labels),)]
        if not ends or len(shape) < 2:
            raise SourceError(f"has {len(self.labels)} labels for frames of shape {shape}")
        if len(ends) > 1 and from_matlab:
            raise SourceError(
                f"has frames of shape {shape[::-1]}, which may be rows or columns; leave one out"
            )
        self._axis = min(ends)
        others = [axis for axis in range(len(shape)) if axis != self._axis]
        others = others[::-1] if from_matlab else others
        time = max(others, key=lambda axis: (shape[axis], axis))
        others.remove(time)
        self._real = kind.kind != "c" and not self._parts
        rails = [axis for axis in others if shape[axis] == 2][-1:] if self._real else []
        if self._real and not rails:
            raise SourceError(f"has real frames of shape {shape}, with no axis of 2 for I and Q")
        if self._real and [shape[axis] for axis in others].count(2) > 1:
            raise SourceError(
                f"has real frames of shape {shape}, where either axis of 2 may be I and Q; save them "
                "as complex numbers"
            )
        antennas = [axis for axis in others if axis not in rails]
        self._order = (self._axis, *antennas, time, *rails)
        self.frame_shape = (math.prod(shape[axis] for axis in antennas), shape[time])
        if self.frame_shape[0] > _MAX_ANTENNAS or math.prod(self.frame_shape) > MAX_FRAME_SAMPLES:
            raise SourceError(
                f"has frames of {self.frame_shape} (antennas, samples); the limits are "
                f"{_MAX_ANTENNAS} antennas and {MAX_FRAME_SAMPLES:,} samples in all"
            )

    def read(self, rows: np.ndarray | slice) -> np.ndarray:
        """complex64 (frames, rx, samples), at the file's own scale."""
        if self._unpacked is not None:
            return self._unpacked[rows]
        before = (slice(None),) * self._axis
        if self.on_disk and not isinstance(rows, slice):
            # One at a time is far quicker in HDF5 than a list of rows, and needs no order.
            values = np.stack([self._frames[*before, row] for row in rows.tolist()], self._axis)
        else:
            values = self._frames[*before, rows]
        values = values.transpose(self._order)
        if self._parts:
            values = values["real"] + 1j * values["imag"]
        elif self._real:
            middle = 2 ** (8 * values.itemsize - 1) * (values.dtype.kind == "u")
            values = (np.ascontiguousarray(values, np.float32) - middle).view(np.complex64)
        return np.ascontiguousarray(values, np.complex64).reshape(-1, *self.frame_shape)


def _named(container: Container, role: str) -> Any:
    found = [name for name in container.arrays if name.lower() in _NAMES[role]]
    if len(found) > 1:
        raise SourceError(f"has {' and '.join(found)}, and either may be the {role}; keep one")
    return container.arrays[found[0]] if found else None


def _is_radioml_2018(container: Container) -> bool:
    """Whether the file has all the marks of that data set, or of a part of it."""
    if set(container.arrays) != {"X", "Y", "Z"}:
        return False
    frames, labels, levels = (container.arrays[name] for name in "XYZ")
    shapes = (sorted(frames.shape[1:]), labels.shape[1:])
    fits = shapes == ([2, 1024], (len(RADIOML_2018),)) and levels is not None
    return fits and bool(np.isin(levels, _RADIOML_2018_SNRS).all())


def _texts(values: Any) -> list[str]:
    each = np.asarray(values).ravel().tolist()
    return [(x.decode() if isinstance(x, bytes) else str(x)).strip() for x in each]


def class_name(written: str) -> str:
    """As the generator calls it, where it has that class."""
    return key if (key := spelling_key(written)) in MODULATIONS else written.lower()


def _classes(
    container: Container, labels: Any, frames: tuple[int, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    if labels.dtype.kind in "USO":
        written, numbers = np.unique(_texts(labels), return_inverse=True)
        names = list(written)
    else:
        given = _named(container, "class names")
        one_hot = sum(size > 1 for size in labels.shape) == 2
        numbers = _hot(labels, frames) if one_hot else np.ravel(labels)
        if labels.dtype.kind not in "biuf" or not np.array_equal(numbers, np.abs(numbers) // 1):
            raise SourceError(
                "has labels that are neither names, whole numbers from 0, nor one-hot"
            )
        if given is not None:
            names = _texts(given)
            if len(set(names)) < len(names) or (
                one_hot and len(names) != labels.size // len(numbers)
            ):
                raise SourceError(f"has {len(names)} class names; it needs each class's name once")
            if list(map(spelling_key, names)) == [
                spelling_key(RADIOML_2018[n]) for n in _CLASSES_TXT_ORDER
            ]:
                raise SourceError(
                    "has the class names of RadioML 2018's classes.txt, whose order is known to be "
                    f"wrong; the true one is {', '.join(RADIOML_2018)}. If your labels do follow "
                    "classes.txt, save each frame's name as its label"
                )
            numbers = _from_zero(numbers, len(names), container.from_matlab and not one_hot)
        elif _is_radioml_2018(container):
            names = list(RADIOML_2018)
        else:
            used, numbers = np.unique(numbers, return_inverse=True)
            names = [str(int(number)) for number in used]
    # Two spellings of one name are one class, but some data sets mean two by 4ASK and 4PAM.
    first: dict[str, str] = {}
    for name in names:
        if plain_spelling(other := first.setdefault(spelling_key(name), name)) != plain_spelling(
            name
        ):
            raise SourceError(f"has {other} and {name}, which may be one class or two; rename one")
    spelled = {spelling_key(name): class_name(name) for name in sorted(names, reverse=True)}
    names = [spelled[spelling_key(name)] for name in names]
    classes = tuple(dict.fromkeys(names[number] for number in np.unique(numbers).astype(int)))
    if labels.dtype.kind in "USO":
        classes = tuple(sorted(classes))
    if not 2 <= len(classes) <= MAX_CLASSES or "" in classes:
        raise SourceError(
            f"has {len(classes)} classes; it needs 2 to {MAX_CLASSES}, all with names"
        )
    renumbered = np.array([classes.index(name) if name in classes else -1 for name in names])
    return classes, renumbered[numbers.astype(int)]


def _hot(labels: Any, frames: tuple[int, ...]) -> np.ndarray:
    ends = [size for size in labels.shape if size in (frames[:1] + frames[-1:])]
    if ends and labels.shape[0] != max(ends):
        labels = np.asarray(labels).T
    numbers = []
    for first in range(0, len(labels), _ROWS_AT_ONCE):
        part = labels[first : first + _ROWS_AT_ONCE]
        if not (np.isin(part, (0, 1)).all() and (part.sum(1) == 1).all()):
            raise SourceError(f"has labels of shape {labels.shape} that are not one-hot")
        numbers.append(part.argmax(1))
    return np.concatenate(numbers)


def _from_zero(numbers: np.ndarray, classes: int, from_matlab: bool) -> np.ndarray:
    low, high = int(numbers.min()), int(numbers.max())
    if high - (low > 0) >= classes:
        raise SourceError(f"has labels from {low} to {high}, and only {classes} class names")
    if low > 0 and high < classes and from_matlab:
        raise SourceError("has labels that may count from 0 or from 1; save the names as labels")
    return numbers - 1 if high == classes else numbers


def _levels(values: Any, frames: int) -> np.ndarray | None:
    if values is None:
        return None
    levels = np.ravel(values)
    if levels.dtype.kind not in "iuf" or len(levels) not in (1, frames):
        raise SourceError(f"must have one number for the SNR of each of its {frames} frames")
    if not np.isfinite(levels).all():
        raise SourceError(f"has an SNR that is not finite, at frame {np.isfinite(levels).argmin()}")
    # Rounded, so that a float32 0.1 is the 0.1 of a study file.
    levels = np.broadcast_to(levels.astype(float).round(4) + 0.0, frames)
    if (count := len(np.unique(levels))) > MAX_LEVELS:
        steps = (digit * 10.0**power for power in itertools.count(-1) for digit in (1, 2, 5))
        step = next(s for s in steps if np.ptp(levels) / s + 2 <= MAX_LEVELS)
        raise SourceError(
            f"has {count:,} different SNRs, and the limit is {MAX_LEVELS}; round them to steps of "
            f"{step:g} dB or more, as in np.round(snr / {step:g}) * {step:g}"
        )
    return levels
