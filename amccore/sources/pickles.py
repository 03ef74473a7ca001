"""Reading a pickle of arrays without running anything that it names, not even numpy."""

import pickle
from functools import partial
from typing import IO, Any

import numpy as np

from amccore.sources import SourceError
from amccore.sources.arrays import MAX_NESTING, UNNAMED, Loaders, check_fits, stacked


def _bytes(raw: str | bytes) -> bytes:
    """Pickles of Python 2, and older protocols, hold bytes as text."""
    return raw.encode("latin1") if isinstance(raw, str) else raw


class _Type:
    """Stands in for `numpy.dtype`, whose own state can turn bytes into pointers."""

    def __init__(self, code: str, *flags: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufcUSO":
            raise SourceError(f"holds an array of {self.dtype}; only numbers and text are read")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for `numpy.ndarray`. One of Python objects stays the list that the pickle has."""

    def __init__(self, values: np.ndarray | list[Any]) -> None:
        self.values = values
        self.shape: tuple[int, ...] = ()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, fortran, raw = state[-4:]
        if kind.dtype.hasobject and isinstance(raw, list):
            # numpy lists the objects in C order, whatever the order of the array.
            self.values, self.shape = raw, shape
        else:
            self.values = _from_buffer(raw, kind, shape, "F" if fortran else "C")


def _from_buffer(raw: bytes, kind: _Type, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
    if kind.dtype.hasobject:
        raise SourceError("holds objects as raw bytes; only numbers and text are read")
    values = np.frombuffer(_bytes(raw), kind.dtype)
    return values.reshape(shape).transpose(axes) if axes else values.reshape(shape, order=order)


_ADMITTED = {
    "numpy.dtype": _Type,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": lambda *unused: _Array(np.empty(0)),
    "numpy.core.multiarray.scalar": lambda kind, raw: _from_buffer(raw, kind, (), "C").item(),
    "numpy.core.numeric._frombuffer": lambda *state: _Array(_from_buffer(*state)),
    "_codecs.encode": lambda text, encoding: _bytes(text),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy._core", "numpy.core")
        if known not in _ADMITTED:
            fix = ", so save each column with .to_numpy()" if module.startswith("pandas") else ""
            raise SourceError(
                f"asks for {module}.{name}; a pickle may hold only numpy arrays, lists, numbers and "
                f"text{fix}"
            )
        return _ADMITTED[known]


def pickled_arrays(file: IO[bytes], name: str = UNNAMED) -> Loaders:
    """The arrays in the pickle that starts at the file's position, whose content is called `name`."""
    content = _Unpickler(file, encoding="latin1").load()
    # np.save wraps a dictionary in an array without axes.
    if isinstance(content, _Array) and isinstance(content.values, list) and not content.shape:
        (content,) = content.values
    if isinstance(content, dict) and not all(isinstance(key, str | bytes) for key in content):
        return _radioml(content)
    if isinstance(content, tuple):
        content = {str(number): each for number, each in enumerate(content)}
    return _members(content, name, MAX_NESTING)


def _members(content: Any, name: str, depth: int) -> Loaders:
    if not isinstance(content, dict) or not depth:
        return {name: partial(_array, content, name)}
    found: Loaders = {}
    for key, each in content.items():
        member = key.decode() if isinstance(key, bytes) else str(key)
        found |= _members(each, f"{name}/{member}" if name else member, depth - 1)
    return found


def _array(content: Any, name: str, depth: int = MAX_NESTING) -> np.ndarray:
    if isinstance(content, _Array):
        if isinstance(content.values, np.ndarray):
            return content.values
        values = _array(content.values, name, depth)
        return values.reshape(*content.shape, *values.shape[1:])
    if not isinstance(content, list | tuple):
        return stacked([content], name)
    if content and depth and all(isinstance(each, list | tuple | _Array) for each in content):
        # A small pickle can name one large row many times over.
        check_fits(len(content) * _array(content[0], name, depth - 1).nbytes)
        content = [_array(each, name, depth - 1) for each in content]
    return stacked(content, name)


def _radioml(content: dict[Any, Any]) -> Loaders:
    if not all(isinstance(key, tuple) and len(key) == 2 for key in content):
        raise SourceError("must have keys of the form (name, snr), or the names of arrays")
    groups = [_array(frames, str(key)) for key, frames in content.items()]
    if len(shapes := {frames.shape[1:] for frames in groups}) > 1:
        raise SourceError(f"has frames of several shapes, such as {min(shapes)} and {max(shapes)}")
    counts = list(map(len, groups))
    names, levels = (np.repeat(column, counts) for column in zip(*content, strict=True))
    return {"X": partial(np.concatenate, groups), "Y": lambda: names, "Z": lambda: levels}
