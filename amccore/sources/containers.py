"""The named arrays in a data set's file, whatever its format.

A format's library is imported when a file needs it, since every study imports this module.
"""

import zipfile
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from amccore.sources import SourceError
from amccore.sources.arrays import UNNAMED, Loaders, Remember, check_fits, read_anew, reading
from amccore.sources.csv_files import CsvFrames, table_columns
from amccore.sources.pickles import pickled_arrays


class Container:
    """An open file. A CSV file holds frames, unless it is opened with the `headings` of a table."""

    def __init__(
        self, path: Path, headings: Collection[str] | None = None, remember: Remember = read_anew
    ) -> None:
        self.path, suffix = path, path.suffix.lower()
        self.from_matlab = suffix == ".mat"
        self.is_table = suffix in _TEXT and headings is not None
        with reading(path):
            if suffix not in SUFFIXES:
                raise SourceError(f"is of no known kind; a data set ends in {', '.join(SUFFIXES)}")
            if self.is_table:
                self._loaders = table_columns(path, headings or ())
            elif suffix in _HDF5:
                self._loaders = _hdf5(path, remember)
            else:
                self._loaders = _READERS[suffix](path)
        self.names = list(self._loaders)

    def array(self, name: str) -> Any:
        """A numpy array, which may be memory-mapped; an HDF5 data set; or `Rows`."""
        with reading(self.path):
            return self._loaders[name]()


def _pickle(path: Path) -> Loaders:
    check_fits(path.stat().st_size)
    with path.open("rb") as file:
        return pickled_arrays(file)


def _holds_objects(file: IO[bytes]) -> bool:
    """Reads the header of the .npy format. An array of objects follows it as a pickle."""
    formats = np.lib.format
    is_first = formats.read_magic(file) == (1, 0)
    read_header = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
    return read_header(file)[2].hasobject


def _npy(path: Path) -> Loaders:
    with path.open("rb") as file:
        if _holds_objects(file):
            check_fits(path.stat().st_size)
            return pickled_arrays(file)
    return {UNNAMED: partial(np.load, path, mmap_mode="r")}


def _npz(path: Path) -> Loaders:
    with zipfile.ZipFile(path) as archive:
        check_fits(sum(member.file_size for member in archive.infolist()))
        members = archive.namelist()
    return {each.removesuffix(".npy"): partial(_npz_member, path, each) for each in members}


def _npz_member(path: Path, member: str) -> Any:
    name = member.removesuffix(".npy")
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        if not _holds_objects(file):
            file.seek(0)
            return np.lib.format.read_array(file)
        if (load := pickled_arrays(file, name).get(name)) is None:
            raise SourceError(f"has a dictionary in {name}; save each of its arrays by itself")
        return load()


def _hdf5(path: Path, remember: Remember) -> Loaders:
    from amccore.sources.hdf5_files import hdf5_arrays, open_hdf5

    return hdf5_arrays(open_hdf5(path), partial(remember, path))


def _matlab(path: Path) -> Loaders:
    from amccore.sources.matlab import matlab_arrays

    return matlab_arrays(path)


_PICKLE = (".pkl", ".pickle", ".dat")
_HDF5 = (".h5", ".hdf5", ".hdf")
_TEXT = (".csv", ".txt")
_READERS: dict[str, Callable[[Path], Loaders]] = {
    **dict.fromkeys(_PICKLE, _pickle),
    ".npz": _npz,
    ".npy": _npy,
    ".mat": _matlab,
    **dict.fromkeys(_TEXT, lambda path: {UNNAMED: partial(CsvFrames, path)}),
}
SUFFIXES = tuple(dict.fromkeys((*_PICKLE, *_HDF5, *_READERS)))
