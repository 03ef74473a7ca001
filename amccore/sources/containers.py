"""The named arrays in a data set's file, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil
from scipy import io

from amccore.sources import SourceError
from amccore.sources.pickles import load_arrays

Arrays = dict[str, Any]
"""Each is a numpy array, or an HDF5 data set that is still on disk."""


@dataclass(frozen=True)
class Container:
    arrays: Arrays
    from_matlab: bool = False


def open_container(path: Path, wanted: set[str]) -> Container:
    """Arrays whose name, in lower case, is not `wanted` may be left unread, and are then None."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise SourceError(f"is of no known kind; a data set ends in {', '.join(_READERS)}")
    try:
        return reader(path, wanted)
    except SourceError:
        raise
    # Each library has errors of its own for a file that ends early or holds something else.
    except Exception as error:
        raise SourceError(
            f"is truncated, damaged or not a {path.suffix} file ({type(error).__name__}: {error})"
        ) from None


def _check_fits(size: int) -> None:
    if size > (memory := psutil.virtual_memory().total) / 2:
        raise SourceError(
            f"holds {size / 1e9:.0f} GB, and this format is read whole, into half of the "
            f"{memory / 1e9:.0f} GB of memory at most; save it as HDF5, which is read as needed"
        )


def _radioml_pickle(path: Path, wanted: set[str]) -> Container:
    _check_fits(path.stat().st_size)
    groups = load_arrays(path)
    if all(isinstance(key, str) for key in groups):
        return Container(groups)
    if not all(isinstance(key, tuple) and len(key) == 2 for key in groups):
        raise SourceError("must have keys of the form (name, snr)")
    if len(shapes := {frames.shape[1:] for frames in groups.values()}) > 1:
        raise SourceError(f"has frames of several shapes, such as {min(shapes)} and {max(shapes)}")
    counts = [len(frames) for frames in groups.values()]
    names, levels = (np.repeat(column, counts) for column in zip(*groups, strict=True))
    return Container({"X": np.concatenate(list(groups.values())), "Y": names, "Z": levels})


def _npz(path: Path, wanted: set[str]) -> Container:
    with np.load(path) as file:
        _check_fits(sum(member.file_size for member in file.zip.infolist()))
        arrays = {}
        for name in file.files:
            try:
                arrays[name] = file[name] if name.lower() in wanted else None
            except ValueError as error:
                raise SourceError(
                    f"has an array {name} that cannot be read ({error}); if it holds Python "
                    "objects, save it with .astype(str)"
                ) from None
    return Container(arrays)


def _hdf5(path: Path, wanted: set[str]) -> Container:
    # Left open, since frames are read as they are needed. A lock would fail on shared file systems.
    file = h5py.File(path, locking=False)
    return Container(
        {
            k: v if k.lower() in wanted and isinstance(v, h5py.Dataset) else None
            for k, v in file.items()
        }
    )


def _mat(path: Path, wanted: set[str]) -> Container:
    if h5py.is_hdf5(path):
        arrays = {k: v and _matlab_text(v) for k, v in _hdf5(path, wanted).arrays.items()}
    else:
        _check_fits(path.stat().st_size)
        loaded = io.loadmat(path, squeeze_me=True).items()
        # Turned as version 7.3 has them.
        arrays = {k: np.asarray(v).T for k, v in loaded if not k.startswith("__")}
    return Container(arrays, from_matlab=True)


def _matlab_text(data: Any) -> Any:
    """Version 7.3 holds text as a column of codes for each string, and a cell as a reference."""
    kind = data.attrs.get("MATLAB_class")
    if kind == b"cell":
        return np.array([_matlab_text(data.file[each])[0] for each in data[()].ravel()])
    if kind == b"char":
        return np.array(["".join(map(chr, codes)) for codes in data[()].T])
    return data


_READERS: dict[str, Callable[[Path, set[str]], Container]] = {
    **dict.fromkeys((".pkl", ".pickle", ".dat"), _radioml_pickle),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _hdf5),
    ".npz": _npz,
    ".mat": _mat,
}
