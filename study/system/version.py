"""A name for exactly this code, so that results of two versions are never mixed unnoticed."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from study.errors import BadInput


def _fingerprint() -> str:
    root, found = Path(__file__).parents[2], hashlib.sha256()
    for package in ("amccore", "search_spaces", "study"):
        for path in sorted((root / package).rglob("*.py")):
            found.update(path.read_text("utf-8").encode())
    # Builds of one torch release for CPU and CUDA differ only after the "+".
    libraries = (
        f"{name} {version(name).partition('+')[0]}" for name in ("torch", "numpy", "scipy")
    )
    return f"source {found.hexdigest()[:12]}, {', '.join(libraries)}"


FINGERPRINT = _fingerprint()


def check_fingerprint(worker: str, fingerprint: str) -> None:
    if fingerprint != FINGERPRINT:
        raise BadInput(
            f"{worker} has another version of the code ({fingerprint}) than the driver "
            f"({FINGERPRINT}); install the same on all nodes, and run again in a new process"
        )
