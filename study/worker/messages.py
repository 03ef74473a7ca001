"""What the driver and a worker say to each other."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from amccore.contract import Cost, Epoch
from amccore.models.transfer import Weights
from amccore.sources.conditions import Trainable
from search_spaces.space import Value
from study.storage.plan import Cell, Code, ModelSource
from study.storage.records import Counts, Metrics


@dataclass(frozen=True)
class Job:
    """What is left to do of one run. A search run's job has no cells: it never sees test frames."""

    run_id: str
    arm: str
    model: ModelSource
    settings: dict[str, Value]
    seed: int
    signal: Trainable
    cells: tuple[Cell, ...]
    test_frames: int
    weights: bytes | None
    """With these there is nothing left to train."""
    frames_seed: int | None = None
    """Given where the frames are not those of the run's own seed."""
    sampled_split: str | None = None
    """Given where a data set is scored on `test_frames` a class of this split, not on all test frames."""
    train_frames: int = 0
    val_frames: int = 0
    validation: tuple[Trainable, ...] = ()
    select_worst: bool = False
    final: bool = True
    checkpoint: bytes | None = None
    precision: str | None = None
    """That of the epochs so far. What `auto` means depends on the node, and a run keeps to one."""
    checkpoint_seconds: float = 0
    """The training that a stop may cost, if that is more than one epoch."""
    initial: Weights | None = None
    """The weights of `init`."""
    files: dict[str, Path] = field(default_factory=dict)
    code: dict[str, Code] = field(default_factory=dict)
    """As `Plan.code`."""
    metrics: tuple[str, ...] = ()
    keep_predictions: bool = False

    @property
    def parts(self) -> tuple["Job", ...]:
        return (self,)

    def with_files(self, paths: dict[str, Path]) -> "Job":
        return replace(self, files=paths)


@dataclass(frozen=True)
class Probe:
    """Several trained runs to score, as one job."""

    run_id: str
    arm: str
    parts: tuple[Job, ...]

    def with_files(self, paths: dict[str, Path]) -> "Probe":
        return replace(self, parts=tuple(part.with_files(paths) for part in self.parts))


@dataclass(frozen=True)
class EpochEnded:
    """An epoch has ended. Only some have a checkpoint."""

    epoch: Epoch
    checkpoint: bytes | None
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
    """Some cells have been scored. Each field is by cell."""

    scores: dict[str, Counts] = field(default_factory=dict)
    metrics: dict[str, Metrics] = field(default_factory=dict)
    predictions: dict[str, bytes] = field(default_factory=dict)
    """The arrays `labels`, `predicted` and `probabilities`, as safetensors."""


@dataclass(frozen=True)
class Ended:
    status: Literal["complete", "diverged", "failed"]
    reason: str | None = None
    trace: str = ""
    """The traceback, for the driver's log. What a worker prints may not reach that before Ray ends."""

    @property
    def lacked_gpu_memory(self) -> bool:
        """By the words of torch's allocator, of CUDA itself, and of cuBLAS and cuDNN."""
        return any(words in (self.reason or "") for words in ("out of memory", "ALLOC_FAILED"))


Event = EpochEnded | Fitted | Scored | Ended


@dataclass(frozen=True)
class Report:
    event: Event
    node: str
    seconds: float
    """Worked since the job's last report."""


@dataclass(frozen=True)
class Waiting:
    """A step of the job has begun to look as if it hangs, or has stopped to."""

    stalled_seconds: float | None
    """How long the step has taken so far; None once it has ended."""


@dataclass(frozen=True)
class Crashed:
    """The job's process has died."""

    cause: str


@dataclass(frozen=True)
class Unfit:
    """The job's node cannot do it, as for a GPU that cannot compute. This stops the study."""

    message: str


Message = Report | Waiting | Crashed | Unfit
