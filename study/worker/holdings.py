"""Users' data files on a node that shares no file system with the driver."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from amccore.sources import SourceError
from amccore.sources.recordings import files_of
from study.system import files
from study.system.caching import cache_folder
from study.worker.user_data import sha256_of


@dataclass(frozen=True)
class DataFile:
    """A data set's file, or a recording, as the driver has it."""

    sha256: str
    path: Path
    sizes: dict[Path, int]
    """Of each file that the hash covers: a SigMF recording has two."""

    @classmethod
    def at(cls, sha256: str, path: Path) -> "DataFile":
        return cls(sha256, path, {each: each.stat().st_size for each in files_of(path)})


def held(wanted: DataFile, pieces: Callable[[Path, int], Iterable[bytes]]) -> Path:
    """The file's path on this node. The first run that needs it fetches it, and the others wait.

    `pieces` gives the content of one of the driver's files, from its path and size. Raises OSError.
    """
    if has_hash(wanted.path, wanted.sha256):
        return wanted.path
    home = cache_folder("data") / wanted.sha256
    home.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with FileLock(home.with_suffix(".lock")):
        # A name may change from one study to the next, but its suffix tells the format.
        for path in home.glob("*"):
            if path.match(files.LEFTOVERS):
                path.unlink()
            elif path.suffix == wanted.path.suffix and has_hash(path, wanted.sha256):
                return path
        for part, size in wanted.sizes.items():
            with files.replacing(home / part.name) as draft, draft.open("wb") as file:
                file.writelines(pieces(part, size))
        if not has_hash(path := home / wanted.path.name, wanted.sha256):
            raise OSError("it has changed since the study was planned")
    return path


def has_hash(path: Path, sha256: str) -> bool:
    with suppress(OSError, SourceError):
        return sha256_of(*files_of(path)) == sha256
    return False
