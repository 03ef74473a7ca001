"""Copying between a study's folder and its mirror, which is laid out in the same way."""

import os
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from study.mirror.place import Place
from study.mirror.state import OTHER
from study.storage.folder import Folder
from study.storage.merging import Merge
from study.storage.records import Run
from study.storage.store import Store
from study.system import files

_RECORDS_AT_A_TIME, _RUNS_AT_A_TIME = 16, 4
_Item = TypeVar("_Item")


class Copier:
    def __init__(self, folder: Folder, place: Place, may_write: Callable[[], None]) -> None:
        """`may_write` raises when it may not."""
        self._folder, self._store = folder, Store(folder)
        self._place, self._may_write = place, may_write
        self._checksums: dict[str, int] = {}
        """Of what the mirror holds."""
        self._named: dict[str, set[str]] = {}
        """By run: the files that the mirror's record names."""
        self._sent: dict[Path, files.Version] = {}

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder.path).as_posix()

    def fetch(self) -> None:
        """Bring the mirror's records into `incoming`, with the files of those that are further."""
        folder = self._folder
        folder.clear_incoming()
        there = self._place.names("records") | self._place.names("models")
        small = tuple(map(self._name, (folder.plan, folder.runs, folder.stresses, folder.samples)))
        records = [name for name in there if name.startswith(small)]
        _each(self._download, [self._name(folder.manifest), *records], _RECORDS_AT_A_TIME)
        merge = Merge(self._store, OTHER)
        self._checksums |= dict.fromkeys(there - self._checksums.keys(), -1)
        for run in merge.their_runs:
            named = {self._name(path): crc for path, crc in self._store.files_of(run).items()}
            self._checksums |= {name: crc for name, crc in named.items() if name in there}
            self._named[run.id] = set(named)
        wanted = [name for run in merge.offered for name in self._named[run.id]]
        _each(self._download, wanted, _RUNS_AT_A_TIME)

    def _download(self, name: str) -> None:
        if (content := self._place.read(name)) is not None:
            self._checksums[name] = zlib.crc32(content)
            (path := self._folder.incoming / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def is_behind(self) -> bool:
        """Whether what was fetched still holds work that the folder lacks. Then it is deleted."""
        try:
            return bool(Merge(self._store, OTHER).whole())
        finally:
            self._folder.clear_incoming()

    def send(self) -> bool:
        """What has changed. Returns False if a run moved on meanwhile, and must wait for next time."""
        folder = self._folder
        # They are listed before the plan is read, which therefore knows their arms.
        changed = [Path(entry) for entry in folder.record_files() if self._has_changed(entry)]
        for path in (
            folder.manifest,
            folder.plan,
            folder.study_file,
            *folder.sources.rglob("*.py"),
        ):
            self._send_file(path)
        runs = [self._store.read(Run, path) for path in changed]
        # Results go before checkpoints, which on a slow link would hold them up.
        runs.sort(key=lambda run: run.status == "running")
        whole = all(_each(self._send_run, [run.id for run in runs], _RUNS_AT_A_TIME))
        for path in (*folder.samples.glob("*.npz"), *map(Path, folder.stress_files())):
            self._send_file(path)
        if changed:
            self._delete_unnamed()
        return whole

    def _has_changed(self, path: Path | os.DirEntry[str]) -> bool:
        return self._sent.get(Path(path)) != files.version_of(path)

    def _send_file(self, path: Path) -> None:
        if path.exists() and self._has_changed(path):
            version = files.version_of(path)
            self._upload(path, path.read_bytes())
            self._sent[path] = version

    def _send_run(self, run_id: str) -> bool:
        """Its files go before the record that names them."""
        record = self._folder.runs / f"{run_id}.json"
        version, content = files.version_of(record), record.read_bytes()
        named = self._store.files_of(self._store.read(Run, record))
        contents = {}
        for path, crc in named.items():
            if self._checksums.get(self._name(path)) != crc:
                if (each := files.read_if_intact(path, crc)) is None:
                    return False
                contents[path] = each
        if files.version_of(record) != version:
            return False
        for path, each in (contents | {record: content}).items():
            self._upload(path, each)
        self._sent[record], self._named[run_id] = version, set(map(self._name, named))
        return True

    def _upload(self, path: Path, content: bytes) -> None:
        name, checksum = self._name(path), zlib.crc32(content)
        if self._checksums.get(name) != checksum:
            self._may_write()
            self._place.write(name, content)
            self._checksums[name] = checksum

    def _delete_unnamed(self) -> None:
        held = {name for name in self._checksums if name.endswith(".safetensors")}
        for name in held.difference(*self._named.values()):
            self._may_write()
            self._place.delete(name)
            del self._checksums[name]


def _each(do: Callable[[str], _Item], names: Iterable[str], at_a_time: int) -> list[_Item]:
    """Those that have not begun are dropped once one fails."""
    with ThreadPoolExecutor(at_a_time) as pool:
        return list(pool.map(do, names))
