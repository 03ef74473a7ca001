"""The records: the only truth of a study. Everything else in its folder is derived from them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

from pydantic import Field

from amccore.contract import Epoch
from amccore.evaluation.metrics import OF_SCORES
from amccore.signals.changes import Changes
from amccore.signals.condition import Signal
from amccore.sources.conditions import Trainable
from search_spaces.space import Value
from study.storage.plan import FileName, Frozen, Objective, Plan

Status = Literal["running", "complete", "pruned", "diverged", "failed"]
Place = tuple[str, int | None]
"""An arm, and a number in its search or None."""
Counts = tuple[int, ...]
"""A confusion matrix over the trained classes, row by row; a row is a true class."""
Metrics = dict[str, float | None]
"""Those that need class scores: built-in ones by name, and users' by their keys in `Plan.code`."""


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
    metrics: dict[str, Metrics] = Field(default_factory=dict)
    predictions: dict[str, int] = Field(default_factory=dict)
    """All three are by cell. The last holds the CRC-32 of each file."""
    seconds: float = 0.0
    n_parameters: int | None = None
    macs: int | None = None
    inference_us: float | None = None
    node: str | None = None
    device: str | None = None
    precision: str | None = None
    origin: Place | None = Field(None, exclude=True)
    """Its `arm` and `trial` on disk, while it serves another arm: see `Arm.kept`."""

    @property
    def born_in(self) -> Place:
        return self.origin or (self.arm, self.trial)

    def placed(self, place: Place) -> "Run":
        if place == (self.arm, self.trial):
            return self
        origin = None if place == self.born_in else self.born_in
        return self.model_copy(update={"arm": place[0], "trial": place[1], "origin": origin})

    @property
    def stage(self) -> str:
        return "final" if self.trial is None else "search"

    @property
    def best_epoch(self) -> Epoch | None:
        return next((epoch for epoch in reversed(self.epochs) if epoch.best), None)

    def is_scored_in(self, cell: str, plan: Plan) -> bool:
        """Whether it has all that the plan asks of the cell."""
        has_metrics = {*OF_SCORES, *plan.metrics} <= self.metrics.get(cell, {}).keys()
        return has_metrics and (cell in self.predictions or not plan.keep_predictions)

    def is_settled(self, plan: Plan) -> bool:
        """Of a final run: whether the plan leaves nothing to do for it."""
        if self.status != "complete":
            return self.status != "running"
        cells = plan.cells_of(plan.arms[self.arm])
        return self.weights is not None and all(self.is_scored_in(c.id, plan) for c in cells)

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
    keys: dict[str, float | str] = Field(default_factory=dict)
    """What is laid over the training condition."""

    def start_for(self, trained: Trainable) -> Trainable:
        """The condition that an arm's searches start from. Raises ValidationError."""
        level = {} if self.db is None else {trained.level_key: self.db}
        if isinstance(trained, Signal):
            return Signal.without_idle_keys(vars(trained) | self.keys | level)
        changes = Changes.without_idle_keys(vars(trained.changes or Changes()) | self.keys)
        return trained.model_copy(update={"changes": changes, **level})

    def ranges_for(self, signal: Trainable) -> Ranges:
        """Those whose keys reach this condition: a user's noise has its own keys, and no beta."""
        keys = signal.study_keys.keys() - (
            () if signal.takes_correlation else {"antenna_correlation"}
        )
        return {key: span for key, span in self.ranges.items() if key in keys}

    @property
    def text(self) -> str:
        spans = [f"{key}={low:g}:{high:g}" for key, (low, high) in self.ranges.items()]
        level = [] if self.db is None else [f"at {self.db:g} dB"]
        spans += [f"{k}={v if isinstance(v, str) else f'{v:g}'}" for k, v in self.keys.items()]
        return ", ".join([*spans, *level, f"{self.trials} trials", f"{self.frames} frames"])


class Finding(Frozen):
    """The worst condition; or, on the way along `axis` to `end`, the last that holds."""

    axis: str | None = None
    end: float | None = None
    start: Trainable
    found: Trainable
    beyond: Trainable | None = None
    """The nearest condition that does not hold."""
    search_accuracy: float
    correct: list[list[int]] = Field(default_factory=list)
    """On fresh frames: at `start`, `found` and `beyond`, for each final run."""
    frames: int | None = None
    """What each of those counts is out of, where a data set has decided that."""


class Stress(Frozen):
    """One arm's answer to a request."""

    id: FileName
    arm: str
    runs: tuple[str, ...]
    request: Request
    findings: tuple[Finding, ...]
    started: float
    updated: float


class Snapshot:
    """A study at one moment, with each run in the arm that it serves under the plan."""

    def __init__(
        self, plan: Plan, runs: Mapping[str, Run], stamp: str = "", stresses: Iterable[Stress] = ()
    ) -> None:
        """`stamp` changes whenever a record does."""
        self.plan, self.stamp = plan, stamp
        self.runs = {key: run.placed(plan.kept.get(key, run.born_in)) for key, run in runs.items()}
        self.stresses = {
            each.id: each.model_copy(update={"arm": plan.kept.get(each.runs[0], (each.arm,))[0]})
            for each in stresses
        }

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
