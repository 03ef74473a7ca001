"""The layout of a study folder, its format version and its lock. Quick to import."""

import hashlib
import json
import os
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from study.errors import BadInput
from study.system import files

FORMAT = 2

_HEAD = b'{"crc32":"%08x","content":'
_HEAD_LENGTH = len(_HEAD % 0)
_PATIENCE_SECONDS = 1.0
"""A reader holds the lock for an instant, to see whether a driver does."""


def sealed(content: bytes) -> bytes:
    """JSON wrapped with its checksum, so that a changed digit shows."""
    return _HEAD % zlib.crc32(content) + content + b"}\n"


def as_path(path: str | PathLike[str]) -> Path:
    if not isinstance(path, str | PathLike):
        raise BadInput(f"expected a path, such as 'results/mine', not {path!r}")
    return Path(path).expanduser()


class Folder:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = as_path(path)
        self.manifest = self.path / "manifest.json"
        self.study_file = self.path / "study.yaml"
        self.sources = self.path / "sources"
        self.plan = self.path / "records" / "plan.json"
        self.runs = self.path / "records" / "runs"
        self.stresses = self.path / "records" / "stress"
        self.checkpoints = self.path / "records" / "checkpoints"
        self.samples = self.path / "records" / "samples"
        self.predictions = self.path / "records" / "predictions"
        self.models = self.path / "models"
        self.tables = self.path / "tables"
        self.figures = self.path / "figures"
        self.report = self.path / "report.html"
        self.mlflow = self.path / "mlflow.db"
        self.artifacts = self.path / "mlartifacts"
        self.optuna = self.path / "optuna.db"
        self.log = self.path / "ray.log"
        self.displaced = self.path / "displaced"
        self.incoming = self.path / ".incoming"
        """Files of another copy of the study, on their way in."""
        self.away = self.path / ".on-cluster"
        """Exists from the start of a campaign on a cluster until its end has been fetched."""
        self._lock = self.path / ".lock"

    @classmethod
    def existing(cls, path: str | PathLike[str]) -> "Folder":
        """The folder of a study that this version can read."""
        folder = cls(path)
        if not folder.manifest.is_file():
            inside = sorted(each.parent for each in folder.path.glob("*/manifest.json"))
            hint = f"try {inside[0]}" if inside else "`amcstudy run` makes one"
            raise BadInput(f"{path} is not a study folder (it has no manifest.json); {hint}")
        folder.read_manifest()
        return folder

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK)

    def check_writable(self) -> None:
        if not self.is_writable:
            raise BadInput(f"{self.path} is read-only; copy it to where it can be written")

    def keep_tables_elsewhere(self) -> None:
        """In a temporary folder that lasts as long as this object, for a study that is read-only."""
        self.tables = Path(tempfile.mkdtemp(prefix="amcstudy-tables"))
        weakref.finalize(self, shutil.rmtree, self.tables, ignore_errors=True)

    def read_manifest(self) -> dict[str, Any]:
        try:
            manifest: dict[str, Any] = json.loads(self.manifest.read_bytes())
            newer = manifest["format"] > FORMAT
        except (ValueError, KeyError, TypeError):
            raise BadInput(f"{self.manifest} is damaged; restore it from a copy") from None
        if newer:
            raise BadInput(
                f"{self.path} has format {manifest['format']}, and this amcstudy reads up to "
                f"{FORMAT}; upgrade amcstudy"
            )
        return manifest

    def add_to_manifest(self, news: dict[str, Any]) -> None:
        """Their values stand, but no environment is dropped and the format never falls."""
        old = self.read_manifest() if self.manifest.exists() else {}
        known = old.get("environments", [])
        new = old | news | {"format": max(old.get("format", 0), news["format"])}
        new["environments"] = known + [each for each in news["environments"] if each not in known]
        if new != old:
            files.write(self.manifest, json.dumps(new, indent=2).encode() + b"\n")

    def check_usable(self) -> None:
        """Refuse a folder that holds something other than a study."""
        if self.manifest.exists():
            self.read_manifest()
        elif self.path.exists() and (
            not self.path.is_dir() or not all(map(self._is_transient, self.path.iterdir()))
        ):
            raise BadInput(f"{self.path} exists and is not a study; choose another name or --out")

    def _is_transient(self, path: Path) -> bool:
        return path in (self._lock, self.incoming, self.away) or path.match(files.LEFTOVERS)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the folder's one driver. The system frees the lock when the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.check_writable()
        lock = FileLock(self._lock, timeout=_PATIENCE_SECONDS)
        try:
            lock.acquire()
        except Timeout:
            raise BadInput(
                f"{self.path} is being run by another amcstudy; watch it with `amcstudy status`, "
                "or stop it first"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def has_driver(self) -> bool:
        if not self._lock.exists() or not os.access(self._lock, os.W_OK):
            return False
        try:
            with FileLock(self._lock, blocking=False):
                return False
        except Timeout:
            return True

    def clear_incoming(self) -> None:
        shutil.rmtree(self.incoming, ignore_errors=True)

    def record_files(self) -> list[os.DirEntry[str]]:
        return _json_files(self.runs)

    def stress_files(self) -> list[os.DirEntry[str]]:
        return _json_files(self.stresses)

    def unsealed(self, path: str | Path) -> tuple[bytes, bytes]:
        """The content of a record, and its head, which holds the checksum."""
        try:
            with open(path, "rb") as file:
                raw = file.read()
        except FileNotFoundError:
            raise self.damaged(path, "missing") from None
        content = raw[_HEAD_LENGTH:].rstrip()[:-1]
        if raw[:_HEAD_LENGTH] != _HEAD % zlib.crc32(content):
            raise self.damaged(path)
        return content, raw[:_HEAD_LENGTH]

    def damaged(self, path: str | Path, how: str = "damaged") -> BadInput:
        redo = "" if Path(path) == self.plan else ", or delete it to have that run done again"
        return BadInput(f"the record {path} is {how}; restore it from a copy{redo}")

    def stamp(self) -> str:
        """As `Snapshot.stamp`, checking every record but parsing none."""
        entries = (*self.record_files(), *self.stress_files())
        heads = {entry.name: self.unsealed(entry.path)[1] for entry in entries}
        return stamp_of({**heads, self.plan.name: self.unsealed(self.plan)[1]})


def distinct_names(folders: Sequence[Folder]) -> list[str]:
    """Each study's name; or its folder, where two have the same."""
    names = [json.loads(folder.unsealed(folder.plan)[0])["name"] for folder in folders]
    return [n if names.count(n) == 1 else str(f.path) for n, f in zip(names, folders, strict=True)]


def _json_files(directory: Path) -> list[os.DirEntry[str]]:
    if not directory.is_dir():
        return []
    with os.scandir(directory) as entries:
        return [e for e in entries if e.name.endswith(".json") and not e.name.startswith(".")]


def stamp_of(heads: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(heads[name] for name in sorted(heads))).hexdigest()
