"""The time and memory that an arm's runs will take."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from amccore.parameters import Settings
from study.analysis.evidence import seeds_wanted
from study.analysis.selection import best_so_far
from study.planning.rehearsal import Measures
from study.storage.plan import Arm, Plan
from study.storage.records import Snapshot

_TRAINING_OVER_PREDICTING = 4.0
PROCESS_BYTES = 600e6
_ACTIVATION_BYTES_PER_INPUT_VALUE = 400
_COPIES_OF_WEIGHTS = 24
"""A checkpoint holds four, and is copied about five times on its way to the driver."""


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
        weights = _COPIES_OF_WEIGHTS * self.weight_bytes
        return PROCESS_BYTES + self.data_bytes + self.activation_bytes + weights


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
    passes = 1 + settings.get("adversary_steps", 0)
    epoch = (train * passes * _TRAINING_OVER_PREDICTING + val) * trial.predicting_seconds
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


@dataclass(frozen=True)
class Left:
    """What a plan leaves to do in a folder."""

    trials: int = 0
    finals: int = 0
    """At most, where a search has yet to find its winner."""
    rescored: int = 0
    """Final runs that are trained, and lack only some scores."""

    def seconds(self, cost: RunCost) -> float:
        """One after the other, with none pruned."""
        trained, scored = self.trials + self.finals, self.finals + self.rescored
        return trained * cost.seconds + scored * cost.scoring_seconds


def left_to_do(snapshot: Snapshot) -> dict[str, Left]:
    """By arm, up to the next look at the comparisons."""
    plan, wanted = snapshot.plan, best_so_far(snapshot)
    seeds = seeds_wanted(snapshot)
    trials = {
        arm.id: plan.trials - sum(run.status != "running" for run in snapshot.trials(arm.id))
        for arm in plan.searches
    }
    found = {}
    for arm in plan.arms.values():
        is_decided = not trials.get(arm.tuned_by or "")
        finals = [
            r
            for r in snapshot.by_arm[arm.id]
            if r.stage == "final" and r.id in wanted and is_decided
        ]
        settled = sum(run.is_settled(plan) for run in finals)
        rescored = sum(run.weights is not None and not run.is_settled(plan) for run in finals)
        unknown = plan.looks[0] if arm.ablation and not is_decided else 0
        untrained = seeds.get(arm.id, unknown) - settled - rescored
        found[arm.id] = Left(trials.get(arm.id, 0), untrained, rescored)
    return found
