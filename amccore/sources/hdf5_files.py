"""The arrays in an HDF5 file, also where a group has a member for each frame, as TorchSig writes it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from amccore.sources import SourceError
from amccore.sources.arrays import MAX_NESTING, Loaders, Rows, stacked

_PARENT = "parent_metadata_id"
_MOST_ANCESTORS = 16

_Remember = Callable[[str, Callable[[], np.ndarray]], np.ndarray]
"""A `Remember` for one file."""


def open_hdf5(path: Path) -> h5py.File:
    # Left open, since frames are read as they are needed. A lock would fail on shared file systems.
    return h5py.File(path, locking=False)


def hdf5_arrays(
    group: h5py.Group, remember: _Remember, prefix: str = "", depth: int = MAX_NESTING
) -> Loaders:
    """A group whose members are numbered counts as one array, or as one for each of their fields."""
    found: Loaders = {}
    numbered = _NumberedGroups(group, remember)
    for name, member in group.items():
        if isinstance(member, h5py.Dataset):
            found[prefix + name] = partial(group.get, name)
        elif name in numbered.groups:
            found |= {prefix + key: load for key, load in numbered.arrays(name).items()}
        elif isinstance(member, h5py.Group) and depth > 1:
            found |= hdf5_arrays(member, remember, f"{prefix}{name}/", depth - 1)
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

    def __init__(self, parent: h5py.Group, remember: _Remember) -> None:
        self._remember = remember
        # Each field of a frame asks for the same signals and ancestors.
        self._signals, self._parent = cache(self._read_signals), cache(self._read_parent)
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
        fields = {field for key in self._describing(name, str(first)) for field in group[key]}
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

        def read() -> np.ndarray:
            return np.array([str(_entry(index, str(number))) for number in range(len(index))])

        return list(map(str, self._remember(index.name, read)))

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
        return self._remember(group.name, lambda: stacked([_entry(group, k) for k in keys], name))

    def _field(self, name: str, field: str) -> np.ndarray:
        group, keys = self.groups[name], self._keys(name)

        @cache
        def own(member: str) -> Any:
            place = f"{member}/{field}"
            return _entry(group, place) if _has(group, place) else None

        def of_frame(key: str) -> Any:
            for member in self._describing(name, key):
                if (entry := own(member)) is not None:
                    return entry
            raise SourceError(f"has no {field} in {name}/{key}; every frame needs one")

        return self._remember(
            f"{group.name}/{field}", lambda: stacked(list(map(of_frame, keys)), f"{name}/{field}")
        )

    def _describing(self, name: str, frame: str) -> Iterator[str]:
        """The members of a group that hold for a frame: its one signal's, then its own.

        TorchSig keeps what signals have in common, such as a class name, with their generator.
        """
        for first in (*self._signals(frame), frame):
            key = first
            for _ in range(_MOST_ANCESTORS):
                yield key
                if (parent := self._parent(name, key)) is None:
                    break
                key = parent

    def _read_parent(self, name: str, key: str) -> str | None:
        group, place = self.groups[name], f"{key}/{_PARENT}"
        return str(_entry(group, place)) if _has(group, place) else None

    def _read_signals(self, frame: str) -> list[str]:
        signals: list[str] = []
        components = self.groups.get("component_signals")
        if components is not None and _has(components, frame):
            signals = _values(components, frame).astype(str).tolist()
        if len(signals) > 1:
            raise SourceError(
                f"has {len(signals)} signals in the frame data/{frame}, which therefore has no one "
                "class; generate the data set with one signal in each frame"
            )
        return signals


def _has(group: h5py.Group, key: str) -> bool:
    return key.encode() in group.id
