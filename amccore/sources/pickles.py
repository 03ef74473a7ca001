"""Reading a pickle of arrays without running anything that it names, not even numpy."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from amccore.sources import SourceError


def _bytes(raw: str | bytes) -> bytes:
    """Pickles of Python 2, and older protocols, hold bytes as text."""
    return raw.encode("latin1") if isinstance(raw, str) else raw


class _Type:
    """Stands in for `numpy.dtype`, whose own state can turn bytes into pointers."""

    def __init__(self, code: str, *flags: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "iufcUS":
            raise SourceError(f"holds an array of {self.dtype}; only numbers and text are read")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for `numpy.ndarray`."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, fortran, raw = state[-4:]
        self.values = _from_buffer(raw, kind, shape, "F" if fortran else "C")


def _from_buffer(raw: bytes, kind: _Type, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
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
            raise SourceError(f"asks for {module}.{name}; a pickle may hold only numpy arrays")
        return _ADMITTED[known]


def load_arrays(path: Path) -> dict[Any, np.ndarray]:
    """The dictionary of arrays that the file holds."""
    with path.open("rb") as file:
        content = _Unpickler(file, encoding="latin1").load()
    if not isinstance(content, dict) or not all(isinstance(v, _Array) for v in content.values()):
        raise SourceError("must hold a dictionary of arrays, as {(name, snr): frames}")
    return {key: array.values for key, array in content.items()}
