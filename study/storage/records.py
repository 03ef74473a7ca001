"""The records: the only truth of a study. Everything else in its folder is derived from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pydantic import Field

from amccore.contract import Epoch
from amccore.signals.condition import Signal
from search_spaces.space import Value
from study.storage.plan import FileName, Frozen, Objective, Plan

Status = Literal["running", "complete", "pruned", "diverged", "failed"]
Counts = tuple[int, ...]
"""A confusion matrix over the trained classes, row by row; a row is a true class."""


class Run(Frozen):
    id: FileName
    arm: str
    trial: int | None
    """The number in its search; None for a final run."""
    seed: int
    settings: dict[str, Value]
    started: float
    updated: float
    """Both in seconds since 1970."""
    status: Status = "running"
    reason: str | None = None
    crashes: int = 0
    """Deaths of its process since the run last made progress."""
    epochs: tuple[Epoch, ...] = ()
    checkpoint: int | None = None
    weights: int | None = None
    """Both are the CRC-32 of the file, while there is one."""
    scores: dict[str, Counts] = Field(default_factory=dict)
    """By cell."""
    seconds: float = 0.0
    n_parameters: int | None = None
    macs: int | None = None
    inference_us: float | None = None
    node: str | None = None
    device: str | None = None
    precision: str | None = None

    @property
    def stage(self) -> str:
        return "final" if self.trial is None else "search"

    @property
    def best_epoch(self) -> Epoch | None:
        return next((epoch for epoch in reversed(self.epochs) if epoch.best), None)

    def objective(self, name: Objective) -> float | None:
        """Of the epoch that is kept. Selection reads runs through this alone, never `scores`."""
        holder = self if name in ("macs", "n_parameters") else self.best_epoch
        value: float | None = getattr(holder, name, None)
        return value


DROP = 0.1
"""The loss of accuracy at which a stress test takes a model to have broken."""
Ranges = dict[str, tuple[float, float]]


class Request(Frozen):
    """What a stress test is asked for."""

    ranges: Ranges
    db: float | None
    """The SNR or Eb/N0; None for that of training."""
    trials: int
    frames: int

    @property
    def text(self) -> str:
        spans = [f"{key}={low:g}:{high:g}" for key, (low, high) in self.ranges.items()]
        level = [] if self.db is None else [f"at {self.db:g} dB"]
        return ", ".join([*spans, *level, f"{self.trials} trials", f"{self.frames} frames"])


class Finding(Frozen):
    """The worst condition; or, on the way along `axis` to `end`, the last that holds."""

    axis: str | None = None
    end: float | None = None
    start: Signal
    found: Signal
    beyond: Signal | None = None
    """The nearest condition that does not hold."""
    search_accuracy: float
    correct: list[list[int]] = Field(default_factory=list)
    """On fresh frames: at `start`, `found` and `beyond`, for each final run."""


class Stress(Frozen):
    """One arm's answer to a request."""

    id: FileName
    arm: str
    runs: tuple[str, ...]
    request: Request
    findings: tuple[Finding, ...]
    started: float
    updated: float


@dataclass(frozen=True)
class Snapshot:
    """A study at one moment."""

    plan: Plan
    runs: dict[str, Run]
    stamp: str = ""
    """Changes whenever a record does."""
    stresses: dict[str, Stress] = field(default_factory=dict)

    @cached_property
    def ordered(self) -> list[Run]:
        """Arm by arm: the search runs in order, then the final runs by seed."""
        places = {arm: number for number, arm in enumerate(self.plan.all_arms)}
        return sorted(
            self.runs.values(), key=lambda r: (places[r.arm], r.stage == "final", r.trial, r.seed)
        )

    @cached_property
    def by_arm(self) -> dict[str, list[Run]]:
        """As `ordered`, without the runs of arms, trials and seeds that the plan no longer has."""
        plan = self.plan
        grouped: dict[str, list[Run]] = {arm: [] for arm in plan.arms}
        for run in self.ordered:
            planned = run.seed < plan.seeds if run.trial is None else run.trial < plan.trials
            if planned and run.arm in grouped:
                grouped[run.arm].append(run)
        return grouped

    def trials(self, arm: str) -> list[Run]:
        return [run for run in self.by_arm[arm] if run.stage == "search"]
