"""The options of `amcstudy run`. Quick to import."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    out: Path
    address: str | None
    overrides: list[str]
    size: str | None
    retry_failed: bool
    mirror: str | None
    budget: str | None
    deadline: float | None
    """When the budget ends, by `time.monotonic`."""
    progress_to: Path | None = None
    """On a cluster's head, the file from which a laptop reads the progress."""
