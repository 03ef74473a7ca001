"""An array of frames as a file has it: which axes are the frames, the antennas, time, and I and Q."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from amccore.signals.condition import MAX_FRAME_SAMPLES
from amccore.sources import SourceError
from amccore.sources.arrays import Rows, concerning, reading
from amccore.sources.lookup import Found

_MAX_ANTENNAS = 64
_SAMPLES_AT_ONCE = 2**18
_MOST_FRAMES_IN_A_CHUNK = 4


class FrameArray:
    """`frame_shape` is (antennas, samples)."""

    def __init__(self, found: Found, count: int) -> None:
        self._array, self.path, self.count = found.array, found.path, count
        with concerning(self.path):
            self._lay_out(count, found.container.from_matlab)

    @property
    def held_bytes(self) -> int:
        is_held = isinstance(self._array, np.ndarray) and not isinstance(self._array, np.memmap)
        return int(self._array.nbytes) if is_held else 0

    @property
    def is_scattered(self) -> bool:
        """Whether reading one frame from the disk means parsing, or reading many others."""
        if isinstance(self._array, Rows):
            return True
        if isinstance(self._array, np.memmap):
            return self._axis != (0 if self._array.flags.c_contiguous else self._array.ndim - 1)
        if isinstance(self._array, np.ndarray):
            return False
        if self._array.chunks is None:
            return self._axis != 0
        return bool(self._array.chunks[self._axis] > _MOST_FRAMES_IN_A_CHUNK)

    def pieces(self) -> Iterator[np.ndarray]:
        """All frames in order, as `read` gives them. No chunk of the file is read twice."""
        chunks = getattr(self._array, "chunks", None)
        size = frames_at_once(self.frame_shape, chunks[self._axis] if chunks else 1)
        return (self.read(slice(n, n + size)) for n in range(0, self.count, size))

    def _lay_out(self, count: int, from_matlab: bool) -> None:
        """The labels tell the axis of the frames. Of the others, the longest is time."""
        shape, kind = self._array.shape, self._array.dtype
        self._parts = kind.names == ("real", "imag")
        if kind.kind not in "iufc" and not self._parts:
            raise SourceError(f"has frames of type {kind}; they must be numbers, in one array")
        ends = frame_axes(self._array, count)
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
        components = [axis for axis in others if shape[axis] == 2][-1:] if self._real else []
        if self._real and not components:
            raise SourceError(f"has real frames of shape {shape}, with no axis of 2 for I and Q")
        if self._real and [shape[axis] for axis in others].count(2) > 1:
            raise SourceError(
                f"has real frames of shape {shape}, where either axis of 2 may be I and Q; save them "
                "as complex numbers"
            )
        antennas = [axis for axis in others if axis not in components]
        self._order = (self._axis, *antennas, time, *components)
        self.frame_shape = (math.prod(shape[axis] for axis in antennas), shape[time])
        if self.frame_shape[0] > _MAX_ANTENNAS or math.prod(self.frame_shape) > MAX_FRAME_SAMPLES:
            raise SourceError(
                f"has frames of {self.frame_shape} (antennas, samples); the limits are "
                f"{_MAX_ANTENNAS} antennas and {MAX_FRAME_SAMPLES:,} samples in all"
            )

    def read(self, rows: np.ndarray | slice) -> np.ndarray:
        """complex64 (frames, rx, samples), at the file's own scale."""
        with reading(self.path):
            values = self._stored(rows).transpose(self._order)
        if self._parts:
            values = values["real"] + 1j * values["imag"]
        elif self._real:
            middle = 2 ** (8 * values.itemsize - 1) * (values.dtype.kind == "u")
            values = (np.ascontiguousarray(values, np.float32) - middle).view(np.complex64)
        return np.ascontiguousarray(values, np.complex64).reshape(-1, *self.frame_shape)

    def _stored(self, rows: np.ndarray | slice) -> np.ndarray:
        if isinstance(self._array, Rows):
            numbers = range(self.count)[rows] if isinstance(rows, slice) else rows.tolist()
            return self._array.take(numbers)
        before = (slice(None),) * self._axis
        if isinstance(self._array, np.ndarray) or isinstance(rows, slice):
            return np.asarray(self._array[*before, rows])
        # One at a time is far quicker in HDF5 than a list of rows, and needs no order.
        return np.stack([self._array[*before, row] for row in rows.tolist()], self._axis)


def frame_axes(array: Any, count: int) -> list[int]:
    """The axes along which the array may have `count` frames: its first, its last, or none."""
    ends = {0} if isinstance(array, Rows) else {0, len(array.shape) - 1}
    return [axis for axis in ends if len(array.shape) > 1 and array.shape[axis] == count]


def frames_at_once(frame_shape: tuple[int, int], chunk: int = 1) -> int:
    """How many frames make a piece: a multiple of `chunk`."""
    return chunk * math.ceil(_SAMPLES_AT_ONCE / math.prod(frame_shape) / chunk)
