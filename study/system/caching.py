"""The user's cache folder, and files in it that a library takes a second or more to make."""

import gzip
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from study.system import files


def cache_folder(name: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("AMCSTUDY_CACHE") or home).expanduser() / f"amcstudy-{name}"


def made_once(name: str, library: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives with the installed version of `library`. A damaged copy is made again."""
    path = cache_folder("libraries") / f"{library}-{version(library)}-{name}.gz"
    with suppress(OSError, EOFError, zlib.error):
        if content := gzip.decompress(path.read_bytes()):
            return content
    content = make()
    # A full or read-only disk must cost only the time.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        files.write(path, gzip.compress(content, 1))
    return content
