"""The time and memory that an arm's runs will take."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from amccore.parameters import Settings
from study.planning.rehearsal import Measures
from study.storage.plan import Arm, Plan

_TRAINING_OVER_PREDICTING = 4.0
_PROCESS_BYTES = 600e6
_ACTIVATION_BYTES_PER_INPUT_VALUE = 400


@dataclass(frozen=True)
class RunCost:
    """Rough figures for one run of an arm, on this machine's CPU."""

    seconds: float
    scoring_seconds: float
    data_bytes: float
    activation_bytes: float
    weight_bytes: float

    @property
    def memory_bytes(self) -> float:
        return _PROCESS_BYTES + self.data_bytes + self.activation_bytes + 6 * self.weight_bytes


def estimate(
    plan: Plan, arm: Arm, tried: Sequence[tuple[Settings, Measures]], *, learns: bool
) -> RunCost:
    """Times are those midway between the extremes of the arm's space; memory is the most needed."""
    found = [_scaled(plan, arm, *each, learns=learns) for each in tried]
    seconds, scoring = zip(*((each.seconds, each.scoring_seconds) for each in found), strict=True)
    return RunCost(
        seconds=fmean((min(seconds), max(seconds))),
        scoring_seconds=fmean((min(scoring), max(scoring))),
        data_bytes=max(each.data_bytes for each in found),
        activation_bytes=max(each.activation_bytes for each in found),
        weight_bytes=max(each.weight_bytes for each in found),
    )


def _scaled(plan: Plan, arm: Arm, settings: Settings, trial: Measures, *, learns: bool) -> RunCost:
    train = arm.signal.frame_count("train", arm.train_frames) * learns
    val = sum(each.frame_count("val", plan.val_frames) for each in (arm.signal, *arm.validation))
    test = sum(map(plan.frames_in, plan.cells_of(arm)))
    epochs = settings.get("epochs", 1)
    made = val + train * (epochs if settings.get("fresh_frames") else 1)
    held = arm.signal.generated or trial.costly
    epoch = (train * _TRAINING_OVER_PREDICTING + val) * trial.predicting_seconds
    batch = min(settings.get("batch_size", 0), train)
    return RunCost(
        seconds=epochs * epoch + made * trial.making_seconds,
        scoring_seconds=test * (trial.making_seconds + trial.predicting_seconds),
        data_bytes=(train + val) * trial.input_bytes * held,
        activation_bytes=batch * trial.input_values * _ACTIVATION_BYTES_PER_INPUT_VALUE,
        weight_bytes=trial.weight_bytes,
    )


def planned_seconds(plan: Plan, arm: Arm, estimate: RunCost) -> float:
    """For all of an arm's runs, one after the other, with none pruned."""
    scoring = plan.seeds * estimate.scoring_seconds
    return plan.runs_of(arm) * estimate.seconds + scoring
