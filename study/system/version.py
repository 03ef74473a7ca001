"""A name for exactly this code, so that results of two versions are never mixed unnoticed."""

import hashlib
from importlib.metadata import version
from pathlib import Path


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
