"""What the driver and a worker say to each other."""

from dataclasses import dataclass
from typing import Literal

from amccore.contract import Cost, Epoch
from amccore.signals.condition import Signal
from search_spaces.space import Value
from study.plan import Cell, ModelSource
from study.records import Counts


@dataclass(frozen=True)
class Job:
    """What is left to do of one run. A search run's job has no cells: it never sees test frames."""

    run_id: str
    arm: str
    model: ModelSource
    settings: dict[str, Value]
    seed: int
    signal: Signal
    train_frames: int
    val_frames: int
    validation: tuple[Signal, ...]
    select_worst: bool
    final: bool
    cells: tuple[Cell, ...]
    test_frames: int
    checkpoint: bytes | None
    weights: bytes | None


@dataclass(frozen=True)
class Trained:
    """An epoch has ended."""

    epoch: Epoch
    checkpoint: bytes
    cost: Cost
    device: str
    precision: str


@dataclass(frozen=True)
class Fitted:
    """A final run's training has ended."""

    weights: bytes
    inference_us: float
    samples: bytes
    """One input of each class, as an .npz file."""


@dataclass(frozen=True)
class Scored:
    scores: dict[str, Counts]


@dataclass(frozen=True)
class Ended:
    status: Literal["complete", "diverged", "failed"]
    reason: str | None = None


Event = Trained | Fitted | Scored | Ended


@dataclass(frozen=True)
class Report:
    event: Event
    node: str
    seconds: float
    """Worked since the job's last report."""
