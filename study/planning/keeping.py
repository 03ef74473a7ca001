"""Which runs of superseded arms go on serving a plan.

A run is known by what decides its result: its condition, its code, its settings and its seed. So an
arm keeps any run that it could have made itself, such as a trial within a widened range, or
any run of a renamed method. What a run scored is never looked at, and each serves one arm at most.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

from amccore.models.definition import Model
from amccore.parameters import with_defaults
from study.plugins.sources import chosen_code, version_of
from study.storage.plan import MAXIMISED, Arm, Plan, digest
from study.storage.records import Run, Snapshot

_OF_THE_SEARCH = ("objective", "search.sampler", "search.pruner")


def _task(arm: Arm) -> str:
    """All that decides the results of the arm's runs, apart from their own settings and seeds."""
    data = {
        k: v for k, v in arm.identity.items() if k.startswith(("signal.", "frames.", "validate"))
    }
    selects_by = [name for name in arm.identity["objective"] if name in MAXIMISED][:1]
    return digest(
        [data, arm.model.name, version_of(arm.model), selects_by == ["worst_val_accuracy"]]
    )


@dataclass
class _Keeper:
    """An arm of the new plan, with the places that it still has free."""

    arm: Arm
    model: Model
    free_trials: list[int]
    taken: set[tuple[str, int]] = field(default_factory=set)
    """The draws and the seed of each run that it has."""
    kept: dict[str, int | None] = field(default_factory=dict)

    def fits(self, run: Run, born_in: Arm) -> bool:
        arm = self.arm
        if run.stage == "search":
            alike = all(born_in.identity.get(k) == arm.identity.get(k) for k in _OF_THE_SEARCH)
            if not (alike and self.free_trials):
                return False
        elif arm.cells is None:
            return False
        try:
            settings = with_defaults(self.model.parameters, run.settings)
        except ValueError:
            return False
        return (
            settings.keys() >= run.settings.keys()
            and arm.space.contains(settings)
            and chosen_code(born_in.model, settings) == chosen_code(arm.model, settings)
            and self.content(run) not in self.taken
        )

    def content(self, run: Run) -> tuple[str, int]:
        return digest(self.arm.space.draws(run.settings)), run.seed

    def keep(self, run: Run, trial: int | None) -> None:
        self.kept[run.id] = trial
        self.occupy(run, trial)

    def occupy(self, run: Run, trial: int | None) -> None:
        self.taken.add(self.content(run))
        if trial in self.free_trials:
            self.free_trials.remove(trial)


def with_kept_runs(
    plan: Plan, recorded: Snapshot, models: Mapping[str, Model], is_current: Callable[[Arm], bool]
) -> Plan:
    """`is_current` tells whether a superseded arm's code still computes what it did."""
    earlier, task = recorded.plan.all_arms, cache(lambda arm: _task(plan.superseded[arm]))
    current = cache(lambda arm: is_current(plan.superseded[arm]))
    keepers = {
        arm.id: _Keeper(
            arm, models[arm.id], list(range(plan.trials)) if arm.tuned_by == arm.id else []
        )
        for arm in plan.arms.values()
    }
    spare: dict[str, dict[str, Run]] = defaultdict(dict)
    own_trials: set[tuple[str, int | None]] = set()
    for run in sorted(recorded.runs.values(), key=lambda each: (each.started, each.id)):
        arm, trial = run.born_in
        if arm in keepers:
            keepers[arm].occupy(run, trial)
            own_trials.add(run.born_in)
        else:
            spare[task(arm)][run.id] = run
    if not spare:
        return plan

    # An arm that searches nothing needs the very runs that fit it, so it chooses first.
    ordered = sorted(keepers.values(), key=lambda each: each.arm.tuned_by is not None)
    pools = [(keeper, spare[_task(keeper.arm)]) for keeper in ordered]
    # What an arm has kept before, it keeps again, so that undoing an edit gives the same results.
    for keeper, pool in sorted(pools, key=lambda each: each[0].arm.id not in recorded.plan.arms):
        for run_id, trial in earlier.get(keeper.arm.id, keeper.arm).kept.items():
            is_free = trial is None or (keeper.arm.id, trial) not in own_trials
            if run_id in pool and is_free and keeper.content(pool[run_id]) not in keeper.taken:
                keeper.keep(pool.pop(run_id), trial)
    kinships: list[Callable[[Arm, Arm], bool]] = [
        lambda old, new: old.id in recorded.plan.arms and old.space == new.space,
        lambda old, new: old.method == new.method,
        lambda old, new: True,
    ]
    for is_kin, (keeper, pool) in itertools.product(kinships, pools):
        for run in list(pool.values()):
            born_in = earlier[run.born_in[0]]
            if (
                is_kin(earlier[run.arm], keeper.arm)
                and keeper.fits(run, born_in)
                and current(born_in.id)
            ):
                # A renamed search keeps its numbers.
                stays = is_kin is kinships[0] and run.trial in keeper.free_trials
                trial = run.trial if stays or run.trial is None else keeper.free_trials[0]
                keeper.keep(pool.pop(run.id), trial)
    arms = {key: each.arm.model_copy(update={"kept": each.kept}) for key, each in keepers.items()}
    return plan.replacing(arms=arms)
