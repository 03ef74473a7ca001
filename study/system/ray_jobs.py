"""What Ray's job server, and so KubeRay, sets up around a command. Quick to import."""

import os
from pathlib import Path

_UPLOADS = ("runtime_resources", "working_dir_files")


def ray_address(given: str | None) -> str | None:
    """As in Ray itself, `RAY_ADDRESS` holds where no address is given."""
    return given or os.environ.get("RAY_ADDRESS", "").strip() or None


def lasting(path: Path) -> Path:
    """A job works in a cached upload, which Ray evicts. A path in there moves to the home folder.

    >>> upload = Path("/tmp/ray/session_1/runtime_resources/working_dir_files/_ray_pkg_2")
    >>> lasting(upload / "results/mine") == Path.home() / "results/mine"
    True
    >>> str(lasting(Path("/data/results")))
    '/data/results'
    """
    parts = path.resolve().parts
    for start in range(len(parts)):
        if parts[start : start + 2] == _UPLOADS:
            return Path.home().joinpath(*parts[start + 3 :])
    return path
