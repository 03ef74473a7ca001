"""The arrays in a MATLAB file. Their axes are reversed, as version 7.3 stores them."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import h5py
import numpy as np
from scipy import io

from amccore.sources import SourceError
from amccore.sources.arrays import MAX_NESTING, Loaders, check_fits, stacked
from amccore.sources.hdf5_files import open_hdf5

_ANY_OBJECT = "None"
"""What scipy calls every variable that is an object, such as a categorical."""
_SAVE_AGAIN = "load it in Octave, and save it again with `save -v7`"


def matlab_arrays(path: Path) -> Loaders:
    if h5py.is_hdf5(path):
        file = open_hdf5(path)
        if any("OCTAVE_NEW_FORMAT" in each.attrs for each in file.values()):
            raise SourceError(f"is in Octave's HDF5 format; {_SAVE_AGAIN}")
        return _members_73(file, "", MAX_NESTING)
    with path.open("rb") as raw:
        start = raw.read(32)
    if start.startswith((b"# Created by Octave", b"# name:")):
        raise SourceError(f"is in Octave's text format; {_SAVE_AGAIN}")
    if start.startswith(b"Octave-1-"):
        raise SourceError(f"is in Octave's binary format; {_SAVE_AGAIN}")
    check_fits(path.stat().st_size)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f'Duplicate variable name "{_ANY_OBJECT}"')
        variables = io.loadmat(path, squeeze_me=True)
    found = _objects(path) if variables.pop(_ANY_OBJECT, None) is not None else {}
    for name, value in variables.items():
        if not name.startswith("__"):
            found |= _members(value, name, MAX_NESTING)
    return found


def _objects(path: Path) -> Loaders:
    """Each by its true name. They are read one by one, since scipy keeps only the last of a file."""
    found: Loaders = {}
    with path.open("rb") as file:
        for name, alone in io.matlab.varmats_from_mat(file):
            if name == _ANY_OBJECT:
                found |= _members(io.loadmat(alone)[name], name, MAX_NESTING)
    return found


def _refuse_object(name: str, kind: str) -> NoReturn:
    conversion = "table2struct" if kind == "table" else "cellstr"
    raise SourceError(
        f"has {name} as a MATLAB {kind}, which only MATLAB can read; save "
        f"{conversion}({name.replace('/', '.')}) in its place"
    )


def _members(value: Any, name: str, depth: int) -> Loaders:
    if isinstance(value, io.matlab.MatlabOpaque):
        texts = [each.decode() for each in value.ravel()[0].item() if isinstance(each, bytes)]
        name = texts[0] if name == _ANY_OBJECT else name
        return {name: partial(_refuse_object, name, texts[-1] if texts else "object")}
    values = np.asarray(value)
    if values.dtype.names is None or depth == 1:
        return {name: partial(_array, values, name)}
    found: Loaders = {}
    for field in values.dtype.names:
        member = f"{name}/{field}"
        if values.ndim:
            found[member] = partial(_joined, values[field], member)
        else:
            found |= _members(values[field].item(), member, depth - 1)
    return found


def _array(values: np.ndarray, name: str) -> np.ndarray:
    cells = values.T.ravel() if values.dtype.hasobject else ()
    if len(cells) and all(isinstance(each, np.ndarray) for each in cells):
        return _joined(values, name)
    return values.T


def _joined(values: np.ndarray, name: str) -> np.ndarray:
    """The entries of a cell or struct array, in the order in which MATLAB counts them."""
    entries = list(values.T.ravel())
    if entries and isinstance(entries[0], io.matlab.MatlabOpaque):
        _refuse_object(name, "categorical or string")
    return stacked(entries, name).T


def _members_73(group: h5py.Group, prefix: str, depth: int) -> Loaders:
    found: Loaders = {}
    for name, member in group.items():
        if name.startswith("#"):
            continue
        if isinstance(member, h5py.Dataset):
            found[prefix + name] = partial(_array_73, member, prefix + name)
        elif depth > 1:
            found |= _members_73(member, f"{prefix}{name}/", depth - 1)
    return found


def _array_73(data: h5py.Dataset, name: str) -> Any:
    """Text is a column of codes for each string; a cell or struct array holds references."""
    kind = np.asarray(data.attrs.get("MATLAB_class", "")).astype(str).item()
    if "MATLAB_object_decode" in data.attrs:
        _refuse_object(name, kind)
    if data.attrs.get("MATLAB_empty"):
        raise SourceError(f"has an empty array in {name}; fill it in")
    if kind == "char":
        return np.array(["".join(map(chr, codes)) for codes in data[()].T])
    if h5py.check_ref_dtype(data.dtype) is None:
        return data
    entries = [np.squeeze(_array_73(data.file[each], name)).T for each in data[()].ravel()]
    return stacked([each.item() if each.dtype.kind == "U" else each for each in entries], name).T
