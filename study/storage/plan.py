"""A study with everything resolved. It is stored in the folder, and read back without torch."""

import hashlib
import json
import posixpath
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from amccore.signals.draws import bounds
from amccore.sources.conditions import Source, Trainable
from search_spaces.space import Space, Value

Objective = Literal["val_accuracy", "worst_val_accuracy", "macs", "n_parameters"]
FileName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$")]
MAXIMISED = ("val_accuracy", "worst_val_accuracy")
AS_TRAINED = "as trained"
"""The name of a test condition that changes nothing of the training condition but the SNR."""
MARGIN = 0.01
"""By default, the smallest difference in accuracy that matters."""
WITH_CHANNEL = "iq_and_channel"
"""The features that hold the channel matrix."""


def digest(content: Any, length: int = 12) -> str:
    """A name for JSON-like content."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]


def signal_values(signal: Source) -> dict[str, Any]:
    """What identifies a condition. Defaults are left out, so a new key renames no old condition."""
    return signal.model_dump(mode="json", exclude_defaults=True)


def apart_from_level(signal: Source) -> str:
    """The same for conditions that differ only in their SNR."""
    varying = (signal.level_key, "sizes", "commonest", "train_limit")
    return digest({k: v for k, v in signal_values(signal).items() if k not in varying})


def covers(trained: Trainable, other: Source) -> bool:
    """Whether `other` is the condition `trained`, at SNRs within its range."""
    (low, high), (least, most) = (bounds(each.level_db or 0.0) for each in (trained, other))
    alike = apart_from_level(trained.in_effect()) == apart_from_level(other.in_effect())
    return alike and trained.level_key == other.level_key and low <= least and most <= high


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings")


class Resources(Frozen):
    """What each run is given, and how many run at once."""

    cpus: int = Field(1, ge=1, strict=True)
    gpus: float | None = Field(None, ge=0, allow_inf_nan=False)
    concurrent: int | None = Field(None, ge=1, strict=True)
    stall_seconds: float = Field(120, ge=1, strict=True, allow_inf_nan=False)
    checkpoint_seconds: float = Field(30, ge=0, strict=True, allow_inf_nan=False)

    @field_validator("gpus")
    @classmethod
    def _is_a_fraction(cls, gpus: float | None) -> float | None:
        if gpus and not 0.01 <= gpus <= 1:
            raise ValueError(
                f"a run uses one GPU or a fraction of one; give 0.01 to 1, not {gpus:g}"
            )
        return gpus


class Code(Frozen):
    """A built-in component, by `name` alone; or a user's function, as `file.py:name`."""

    name: str
    code: str | None = None
    """The text of the file that defines a user's function."""
    module: str | None = None
    """Its module, if that is installed on every node; otherwise workers run `code`."""
    folder: str = ""
    """That of its file, counted from the highest folder that it imports from."""
    files: dict[str, str] = Field(default_factory=dict)
    """The texts of the local files that it imports, by their paths from that highest folder."""
    installed: dict[str, str] = Field(default_factory=dict)
    """The versions of the user's other modules that it imports, which every node must have."""

    @property
    def function(self) -> str:
        return self.name.rpartition(":")[2]

    @property
    def path(self) -> str:
        """Of its own file, as in `files`; or its module."""
        return posixpath.join(self.folder, self.name.rpartition(":")[0])

    @property
    def shipped(self) -> dict[str, str]:
        """All the files that travel with the study."""
        if self.code is None or self.module is not None:
            return {}
        return {self.path: self.code, **self.files}


class ModelSource(Code):
    options: dict[str, dict[str, tuple[Code, ...]]] = Field(default_factory=dict)
    """For each key under which the study names a user's function or a list: the steps of each value
    that the key takes."""

    @property
    def all_code(self) -> list[Code]:
        """The user's functions among the model and its options."""
        steps = (
            step for each in self.options.values() for steps in each.values() for step in steps
        )
        return [each for each in (self, *steps) if each.code is not None]


class Cell(Frozen):
    """One test condition."""

    id: str
    signal: Source
    text: str
    condition: str
    """As `text`, without the SNR if that is fixed: the cells that share it form a curve."""
    matched: bool
    """Whether it is the training condition, the SNR aside."""
    unknown: Source | None = None
    """Its frames of classes that were not trained on. `signal` has the others."""


class Ablation(Frozen):
    """An arm's winner with one parameter moved."""

    of: str
    """The id of that arm."""
    parameter: str
    columns: tuple[str, ...]
    value: Value


class Arm(Frozen):
    """One method under one training condition, at one point of the grids."""

    id: FileName
    identity: dict[str, Any]
    """What `id` is the hash of, keyed as in a study file."""
    label: str
    method: str
    variant: str
    """Names the method and its grid point."""
    model: ModelSource
    signal: Trainable
    train: str
    """Describes the training condition."""
    condition: str
    """As `train`, without the SNR if that is fixed."""
    train_frames: int
    space: Space
    grid: dict[str, Value]
    validation: tuple[Trainable, ...]
    cells: str | None
    """The key in `Plan.cells`; None for an arm that only tunes."""
    tuned_by: str | None
    """The arm whose search this one uses: itself, or the one under `search.condition`."""
    behaviour: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    """What its code computes, as `amccore.checks.behaviour` measures it. Format 1 has none."""
    fingerprint: str = ""
    """Of the last amcstudy that was found to behave so."""
    kept: dict[str, int | None] = Field(default_factory=dict)
    """Runs of superseded arms that are just what this one would run, with their trial numbers here."""
    defaults: dict[str, Value] = Field(default_factory=dict)
    """The model's own values of the parameters in `grid`."""
    ablation: Ablation | None = None

    @property
    def is_reference(self) -> bool:
        """Whether its classifier is told how the frames were made, which no receiver is."""
        return self.space.fixed.get("features") == WITH_CHANNEL

    @property
    def former_defaults(self) -> dict[str, Value]:
        """What it was trained with before its model had these parameters, whose defaults differ."""
        names = {*self.space.fixed, *(each.name for each in self.space.dimensions)}
        is_early = self.model.name == "cooperative_cnn" and "dropout" not in names
        return {"dropout": 0.5} if is_early else {}

    @property
    def is_given_channel(self) -> bool:
        return self.is_reference and self.signal.study_keys.get("channel") != "none"

    @property
    def training_size(self) -> int | None:
        """The training frames of a class, where the study has chosen how many."""
        return self.signal.training_size(self.train_frames)


class Plan(Frozen):
    name: str
    arms: dict[str, Arm]
    cells: dict[str, tuple[Cell, ...]]
    val_frames: int
    test_frames: int
    trials: int
    sampler: str
    pruner: str
    objectives: tuple[Objective, ...]
    seeds: int
    """The most that an arm gets."""
    baseline: dict[str, Value]
    """The method and grid values that mark the baseline's arms; empty if there is none."""
    resources: Resources
    superseded: dict[str, Arm] = Field(default_factory=dict)
    """Arms of earlier plans that have runs. They are not in `arms`, and have no cells."""
    code: dict[str, Code] = Field(default_factory=dict)
    """Users' noises, impairments and metrics, each under `name@version`."""
    metrics: tuple[str, ...] = ()
    """The keys in `code` of the user's metrics."""
    keep_predictions: bool = False
    margin: float = MARGIN
    least_seeds: int | None = None
    """What every arm gets, where seeds are added until comparisons have verdicts."""

    @cached_property
    def looks(self) -> tuple[int, ...]:
        """The numbers of seeds at which comparisons are judged: the least, doubled up to the most."""
        least = self.least_seeds or self.seeds
        doubled = (least << n for n in range(self.seeds.bit_length()))
        return (*(each for each in doubled if each < self.seeds), self.seeds)

    @property
    def accuracy(self) -> Objective:
        """The first of the objectives that is an accuracy, which chooses the epoch that is kept."""
        return next((each for each in self.objectives if each in MAXIMISED), "val_accuracy")

    def replacing(self, **changes: Any) -> "Plan":
        """Unlike `model_copy`, this does not carry over what is cached of the arms."""
        return Plan(**{name: getattr(self, name) for name in Plan.model_fields} | changes)

    @cached_property
    def all_arms(self) -> dict[str, Arm]:
        return self.arms | self.superseded

    @cached_property
    def kept(self) -> dict[str, tuple[str, int | None]]:
        """The arm and the trial number of each run that serves another arm than it was made for."""
        return {
            run: (arm.id, trial) for arm in self.arms.values() for run, trial in arm.kept.items()
        }

    @cached_property
    def searches(self) -> list[Arm]:
        return [arm for arm in self.arms.values() if arm.tuned_by == arm.id]

    @cached_property
    def scored(self) -> list[Arm]:
        return [arm for arm in self.arms.values() if arm.cells is not None]

    @cached_property
    def contenders(self) -> list[Arm]:
        """The scored arms without the ablations, which explain a winner and never replace it."""
        return [arm for arm in self.scored if arm.ablation is None]

    @cached_property
    def has_unknown_signals(self) -> bool:
        return any(cell.unknown for cells in self.cells.values() for cell in cells)

    def tuned_by(self, search: str) -> list[Arm]:
        """The contenders that take their settings from this search."""
        return [arm for arm in self.contenders if arm.tuned_by == search]

    def drawn_elsewhere(self, arm: Arm) -> int:
        """How many of the arm's trials were kept from a search over other ranges."""
        others = tuple(
            a.id for a in self.superseded.values() if a.space.searched != arm.space.searched
        )
        numbers = (number for run_id, number in arm.kept.items() if run_id.startswith(others))
        return sum(number is not None and number < self.trials for number in numbers)

    def cells_of(self, arm: Arm) -> tuple[Cell, ...]:
        return () if arm.cells is None else self.cells[arm.cells]

    def frames_in(self, cell: Cell) -> int:
        """Over all its classes."""
        return cell.signal.frame_count("test", self.test_frames)

    def runs_of(self, arm: Arm) -> int:
        """How many runs the arm is planned to have."""
        trials = self.trials if arm.tuned_by == arm.id else 0
        return trials if arm.cells is None else trials + self.seeds

    @property
    def runs(self) -> int:
        return sum(map(self.runs_of, self.arms.values()))
