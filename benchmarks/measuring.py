"""What all benchmarks share."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

AMCSTUDY = str(Path(sys.executable).with_name("amcstudy"))


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    detail: dict[str, Any] = field(default_factory=dict)

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return bool(self.value >= self.at_least)
        return None if self.at_most is None else bool(self.value <= self.at_most)

    def __str__(self) -> str:
        aim = f">= {self.at_least}" if self.at_least is not None else f"<= {self.at_most}"
        verdict = "" if self.met is None else f" (aim {aim}: {'met' if self.met else 'MISSED'})"
        detail = ", ".join(
            f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in self.detail.items()
        )
        return f"{self.work}: {self.value:.2f} {self.unit}{verdict}  {detail}"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(
    work: str,
    ours: Callable[[], object],
    theirs: Callable[[], object],
    items: int,
    at_least: float,
    rounds: int = 9,
) -> Figure:
    """Both are warmed up and then take turns, so that a slow spell of the machine meets both."""
    ours(), theirs()
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    rates = {"ours_per_s": items / own, "theirs_per_s": items / other}
    return Figure(work, other / own, "x", at_least=at_least, detail=rates)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder to work in, with a cold cache."""
    with tempfile.TemporaryDirectory() as path, patch.dict(os.environ, AMCSTUDY_CACHE=path):
        yield Path(path)


def study_file(directory: Path, study: dict[str, Any]) -> Path:
    path = directory / "study.yaml"
    path.write_text(json.dumps({"name": "bench", **study}))
    return path


def command(*words: str | Path, cores: Sequence[int] = ()) -> float:
    """Wall seconds of a command; on these of the machine's cores, if any are given."""
    mine = sorted(os.sched_getaffinity(0))
    pinned = ["taskset", "-c", ",".join(str(mine[n]) for n in cores)] if cores else []
    return seconds(lambda: subprocess.run([*pinned, *words], check=True, stdout=subprocess.DEVNULL))
