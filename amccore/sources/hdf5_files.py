"""The arrays in an HDF5 file, also where a group has a member for each frame, as TorchSig writes it."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from amccore.sources import SourceError
from amccore.sources.arrays import MAX_NESTING, Loaders, Rows, stacked

_PARENT = "parent_metadata_id"
_MOST_ANCESTORS = 16


def open_hdf5(path: Path) -> h5py.File:
    # Left open, since frames are read as they are needed. A lock would fail on shared file systems.
    return h5py.File(path, locking=False)


def hdf5_arrays(group: h5py.Group, prefix: str = "", depth: int = MAX_NESTING) -> Loaders:
    """A group whose members are numbered counts as one array, or as one for each of their fields."""
    found: Loaders = {}
    numbered = _NumberedGroups(group)
    for name, member in group.items():
        if isinstance(member, h5py.Dataset):
            found[prefix + name] = partial(group.get, name)
        elif name in numbered.groups:
            found |= {prefix + key: load for key, load in numbered.arrays(name).items()}
        elif isinstance(member, h5py.Group) and depth > 1:
            found |= hdf5_arrays(member, f"{prefix}{name}/", depth - 1)
    return found


def _values(group: h5py.Group, key: str) -> np.ndarray:
    """As `group[key][...]`, which takes several times as long for a small array."""
    member = h5py.h5d.open(group.id, key.encode())
    values = np.empty(member.shape, member.dtype)
    member.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def _entry(group: h5py.Group, key: str) -> Any:
    values = _values(group, key)
    entry = values.item() if values.size == 1 else values
    return entry.decode() if isinstance(entry, bytes) else entry


class _GroupRows(Rows):
    def __init__(self, group: h5py.Group, keys: list[str]) -> None:
        self._group, self._keys = group, keys
        first = group[keys[0]]
        self.shape, self.dtype = (len(keys), *first.shape), first.dtype

    def take(self, rows: Sequence[int]) -> np.ndarray:
        found = [_values(self._group, self._keys[row]) for row in rows]
        for row, values in zip(rows, found, strict=True):
            if (values.shape, values.dtype) != (self.shape[1:], self.dtype):
                raise SourceError(
                    f"has {values.dtype} {values.shape} in {self._group.name}/{self._keys[row]}, "
                    f"and {self.dtype} {self.shape[1:]} in its first frame; all must be alike"
                )
        return np.stack(found)


class _NumberedGroups:
    """The groups in `parent` whose members are called by numbers.

    TorchSig also keeps the signals that a frame was mixed from in `data`. Its `index` tells which
    members are frames, and `component_signals` which signals are in each.
    """

    def __init__(self, parent: h5py.Group) -> None:
        self.groups = {
            name: each
            for name, each in parent.items()
            if isinstance(each, h5py.Group) and next(iter(each), "").isdecimal()
        }
        self._is_indexed = {"index", "data", "metadata"} <= self.groups.keys()

    def arrays(self, name: str) -> Loaders:
        group = self.groups[name]
        if self._is_indexed and name in ("index", "component_signals"):
            return {}
        first = _entry(self.groups["index"], "0") if self._is_indexed else next(iter(group))
        if not isinstance(group.get(str(first)), h5py.Group):
            return {name: partial(self._array, name)}
        fields = {field for key in self._describing(group, str(first)) for field in group[key]}
        return {f"{name}/{f}": partial(self._field, name, f) for f in sorted(fields - {_PARENT})}

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        """HDF5 lists them alphabetically, with 10 before 2."""
        listed = {name: list(group) for name, group in self.groups.items()}
        return {
            name: sorted(keys, key=int)
            for name, keys in listed.items()
            if all(map(str.isdecimal, keys))
        }

    @cached_property
    def _indexed(self) -> list[str]:
        index = self.groups["index"]
        return [str(_entry(index, str(number))) for number in range(len(index))]

    def _keys(self, name: str) -> list[str]:
        """Of the frames, in their order."""
        if self._is_indexed:
            return self._indexed
        if (keys := self._members.get(name)) is None:
            raise SourceError(f"has members in {name} that are not numbered; move them out of it")
        for other, theirs in self._members.items():
            if len(theirs) == len(keys) and theirs != keys:
                raise SourceError(
                    f"numbers the members of {name} and of {other} differently, so they cannot be "
                    "paired; give each frame the same number in both"
                )
        return keys

    def _array(self, name: str) -> Rows | np.ndarray:
        group, keys = self.groups[name], self._keys(name)
        if group[keys[0]].size > 1:
            return _GroupRows(group, keys)
        return stacked([_entry(group, key) for key in keys], name)

    def _field(self, name: str, field: str) -> np.ndarray:
        group, entries = self.groups[name], []
        for key in self._keys(name):
            places = (f"{each}/{field}" for each in self._describing(group, key))
            if (place := next((each for each in places if _has(group, each)), None)) is None:
                raise SourceError(f"has no {field} in {name}/{key}; every frame needs one")
            entries.append(_entry(group, place))
        return stacked(entries, f"{name}/{field}")

    def _describing(self, metadata: h5py.Group, frame: str) -> Iterator[str]:
        """The members of `metadata` that hold for a frame: its one signal's, then its own."""
        signals = []
        if (components := self.groups.get("component_signals")) and _has(components, frame):
            signals = _values(components, frame).astype(str).tolist()
        if len(signals) > 1:
            raise SourceError(
                f"has {len(signals)} signals in the frame data/{frame}, which therefore has no one "
                "class; generate the data set with one signal in each frame"
            )
        for key in (*signals, frame):
            yield from _with_ancestors(metadata, key)


def _has(group: h5py.Group, key: str) -> bool:
    return key.encode() in group.id


def _with_ancestors(metadata: h5py.Group, key: str) -> Iterator[str]:
    """TorchSig keeps what signals have in common, such as a class name, with their generator."""
    for _ in range(_MOST_ANCESTORS):
        yield key
        if not _has(metadata, f"{key}/{_PARENT}"):
            return
        key = str(_entry(metadata, f"{key}/{_PARENT}"))
