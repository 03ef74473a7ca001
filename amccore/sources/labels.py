"""The class and the SNR of each frame, from the arrays that a data set has for them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amccore.signals.modulation import MODULATIONS, plain_spelling, spelling_key
from amccore.sources import SourceError
from amccore.sources.arrays import Rows

MAX_CLASSES = 256
MAX_LEVELS = 200
_ROWS_AT_ONCE = 2**16
RADIOML_2018 = (
    *("ook", "4ask", "8ask", "bpsk", "qpsk", "8psk", "16psk", "32psk", "16apsk", "32apsk"),
    *("64apsk", "128apsk", "16qam", "32qam", "64qam", "128qam", "256qam", "am-ssb-wc"),
    *("am-ssb-sc", "am-dsb-wc", "am-dsb-sc", "fm", "gmsk", "oqpsk"),
)
_CLASSES_TXT_ORDER = (
    *(7, 8, 13, 21, 22, 9, 23, 2, 3, 5, 18, 1),
    *(6, 10, 15, 11, 20, 17, 14, 4, 16, 19, 0, 12),
)
"""The classes.txt that comes with RadioML 2018.01A lists its classes in this order, which is wrong."""


@dataclass(frozen=True)
class Labels:
    values: np.ndarray
    """Text or a whole number for each frame."""
    columns: int | None = None
    """Of the array, if it was one-hot."""

    @property
    def are_text(self) -> bool:
        return self.values.dtype.kind == "U"

    @property
    def form(self) -> str:
        if self.columns:
            return f"one-hot rows of {self.columns}"
        return "names" if self.are_text else "numbers"


def read_labels(array: Any, frames: tuple[int, ...]) -> Labels:
    """`frames` is the shape of the frames' array, which tells rows from columns in a one-hot one."""
    array = np.asarray(array) if isinstance(array, Rows) else array
    if not array.size:
        raise SourceError("has no frames")
    if array.dtype.kind in "USO":
        return Labels(np.array(texts(array)))
    one_hot = sum(size > 1 for size in array.shape) == 2
    numbers = _hot(array, frames) if one_hot else np.ravel(array)
    is_real = array.dtype.kind in "biuf" and np.isfinite(numbers).all()
    if not is_real or not np.array_equal(numbers, np.abs(numbers) // 1):
        raise SourceError("has labels that are neither names, whole numbers from 0, nor one-hot")
    return Labels(numbers.astype(int), array.size // len(numbers) if one_hot else None)


def texts(values: Any) -> list[str]:
    each = np.asarray(values).ravel().tolist()
    return [(x.decode() if isinstance(x, bytes) else str(x)).strip() for x in each]


def class_name(written: str) -> str:
    """As the generator calls it, where it has that class."""
    return key if (key := spelling_key(written)) in MODULATIONS else written.lower()


def renamed(labels: Labels, name_of_label: dict[str, str]) -> Labels:
    """With each label replaced by the name that the study file gives it."""
    used, numbers = np.unique(labels.values, return_inverse=True)
    if lacking := [label for label in map(str, used) if label not in name_of_label]:
        raise SourceError(
            f"has the label {lacking[0]}, which `classes` gives no name; add it there"
        )
    return Labels(np.array([name_of_label[str(label)] for label in used])[numbers])


def classes_of(
    labels: Labels, given: Sequence[str] | None, may_count_from_one: bool
) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes that have frames, and each frame's index among them. `given` names the numbers."""
    if labels.are_text or given is None:
        used, numbers = np.unique(labels.values, return_inverse=True)
        names = list(map(str, used))
    else:
        names = list(given)
        _check_names(names, labels.columns)
        numbers = _from_zero(labels.values, len(names), may_count_from_one and not labels.columns)
    # Two spellings of one name are one class, but some data sets mean two by 4ASK and 4PAM.
    first: dict[str, str] = {}
    for name in names:
        if plain_spelling(other := first.setdefault(spelling_key(name), name)) != plain_spelling(
            name
        ):
            raise SourceError(f"has {other} and {name}, which may be one class or two; rename one")
    spelled = {spelling_key(name): class_name(name) for name in sorted(names, reverse=True)}
    names = [spelled[spelling_key(name)] for name in names]
    classes = tuple(dict.fromkeys(names[number] for number in np.unique(numbers)))
    if labels.are_text:
        classes = tuple(sorted(classes))
    if not 2 <= len(classes) <= MAX_CLASSES or "" in classes:
        raise SourceError(
            f"has {len(classes)} classes; it needs 2 to {MAX_CLASSES}, all with names"
        )
    renumbered = np.array([classes.index(name) if name in classes else -1 for name in names])
    return classes, renumbered[numbers]


def _check_names(names: list[str], columns: int | None) -> None:
    if len(set(names)) < len(names) or columns not in (None, len(names)):
        raise SourceError(f"has {len(names)} class names; it needs each class's name once")
    wrong = [spelling_key(RADIOML_2018[n]) for n in _CLASSES_TXT_ORDER]
    # That file is a line of Python, whose names come with quotes and brackets if it is read as CSV.
    if [spelling_key(name.rpartition("[")[2].strip("']")) for name in names] == wrong:
        raise SourceError(
            "has the class names of RadioML 2018's classes.txt, whose order is known to be wrong; the "
            f"true one is {', '.join(RADIOML_2018)}. If your labels do follow classes.txt, save each "
            "frame's name as its label"
        )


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


def _from_zero(numbers: np.ndarray, classes: int, may_count_from_one: bool) -> np.ndarray:
    low, high = int(numbers.min()), int(numbers.max())
    if high - (low > 0) >= classes:
        raise SourceError(f"has labels from {low} to {high}, and only {classes} class names")
    if low > 0 and high < classes and may_count_from_one:
        raise SourceError(
            "has labels that may count from 0 or from 1; give each number its name in the mapping, as "
            f"in classes: {{{low}: NAME, ...}}"
        )
    return numbers - 1 if high == classes else numbers


def read_snrs(array: Any, frames: int) -> np.ndarray:
    """In dB, for each frame. The array may have one number for all."""
    levels = np.ravel(array)
    if levels.dtype.kind not in "iuf" or len(levels) not in (1, frames):
        words = [each for each in texts(levels) if not _is_number(each)]
        has = repr(words[0]) if words else f"{len(levels)} of type {levels.dtype}"
        raise SourceError(
            f"must have one number for the SNR of each of its {frames} frames, and has {has}"
        )
    if not np.isfinite(levels).all():
        raise SourceError(f"has an SNR that is not finite, at frame {np.isfinite(levels).argmin()}")
    return np.broadcast_to(levels.astype(float), frames)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def rounded_snrs(levels: np.ndarray, step: float | None) -> np.ndarray:
    """To multiples of `step` dB, if there is one. Refuses more than `MAX_LEVELS` different ones."""
    if step is not None:
        levels = np.round(levels / step) * step
    # Rounded, so that a float32 0.1 is the 0.1 of a study file.
    levels = np.asarray(levels.round(4) + 0.0)
    if (count := len(np.unique(levels))) > MAX_LEVELS:
        steps = (digit * 10.0**power for power in itertools.count(-1) for digit in (1, 2, 5))
        step = next(s for s in steps if np.ptp(levels) / s + 2 <= MAX_LEVELS)
        raise SourceError(
            f"has {count:,} different SNRs, and the limit is {MAX_LEVELS}; round them to steps of "
            f"{step:g} dB or more, with snr_step: {step:g} in the mapping or "
            f"as in np.round(snr / {step:g}) * {step:g}"
        )
    return levels
