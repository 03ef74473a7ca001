"""Which runs of superseded arms go on serving a plan.

A run is known by what decides its result: its condition, its code, its settings and its seed. So an
arm keeps any run that it could have made itself, such as a trial within a widened range, or
any run of a renamed method. What a run scored is never looked at, and each serves one arm at most.
"""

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


def _role(arm: Arm) -> tuple[str, object]:
    return arm.method, arm.identity.get("ablate") and tuple(arm.identity["ablate"])


@dataclass
class _Keeper:
    """An arm of the new plan, with the places that it still has free."""

    arm: Arm
    model: Model
    free_trials: list[int]
    taken: set[tuple[str, int]] = field(default_factory=set)
    """The draws and the seed of each run that it has."""
    members: set[str] = field(default_factory=set)
    kept: dict[str, int | None] = field(default_factory=dict)

    def fits(self, run: Run, born_in: Arm) -> bool:
        arm = self.arm
        if run.stage == "search":
            alike = all(born_in.identity.get(k) == arm.identity.get(k) for k in _OF_THE_SEARCH)
            if not (alike and self.free_trials):
                return False
        elif arm.cells is None:
            return False
        elif arm.tuned_by and born_in.ablation and _role(born_in)[1] != _role(arm)[1]:
            # The run lies in this arm's space, and yet is not of its winner.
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
        self.members.add(run.id)
        if trial in self.free_trials:
            self.free_trials.remove(trial)


def with_kept_runs(
    plan: Plan, recorded: Snapshot, models: Mapping[str, Model], is_current: Callable[[Arm], bool]
) -> Plan:
    """`is_current` tells whether a superseded arm's code still computes what it did."""
    if not plan.superseded:
        return plan
    keeping = _Keeping(plan, recorded, models, is_current)
    keeping.keep_again()
    # The nearest kin choose first: a renamed arm, then one of the same method, then any.
    keeping.keep(
        lambda old, new: old.id in recorded.plan.arms and old.space == new.space, renumber=False
    )
    keeping.keep(lambda old, new: _role(old) == _role(new), renumber=True)
    keeping.keep(lambda old, new: True, renumber=True)
    kept = {each.arm.id: each.kept for each in keeping.keepers}
    return plan.replacing(
        arms={k: arm.model_copy(update={"kept": kept[k]}) for k, arm in plan.arms.items()}
    )


class _Keeping:
    def __init__(
        self,
        plan: Plan,
        recorded: Snapshot,
        models: Mapping[str, Model],
        is_current: Callable[[Arm], bool],
    ) -> None:
        self._recorded, self._earlier = recorded.plan, recorded.plan.all_arms
        self._is_current = cache(lambda arm: is_current(plan.superseded[arm]))
        keepers = {
            arm.id: _Keeper(
                arm, models[arm.id], list(range(plan.trials)) if arm.tuned_by == arm.id else []
            )
            for arm in plan.arms.values()
        }
        tasks = {arm.id: _task(arm) for arm in plan.all_arms.values()}
        spare: dict[str, dict[str, Run]] = defaultdict(dict)
        self._own_trials: dict[str, dict[str, int]] = defaultdict(dict)
        for run in sorted(recorded.runs.values(), key=lambda each: (each.started, each.id)):
            arm, trial = run.born_in
            if trial is not None:
                self._own_trials[arm][run.id] = trial
            if arm in keepers:
                keepers[arm].occupy(run, trial)
            else:
                spare[tasks[arm]][run.id] = run
        # An arm that searches nothing needs the very runs that fit it, so it chooses first.
        self.keepers = sorted(keepers.values(), key=lambda each: each.arm.tuned_by is not None)
        self._pools = {arm: spare[tasks[arm]] for arm in keepers}
        """The runs that each arm may choose from, oldest first. Arms of one task draw on one pool."""

    def keep_again(self) -> None:
        """What an arm has kept before, so that undoing an edit gives the same results."""
        for keeper in sorted(self.keepers, key=lambda each: each.arm.id not in self._recorded.arms):
            arm, pool = keeper.arm, self._pools[keeper.arm.id]
            for run_id, trial in self._earlier.get(arm.id, arm).kept.items():
                is_free = trial not in self._own_trials[arm.id].values()
                if run_id in pool and is_free and keeper.content(pool[run_id]) not in keeper.taken:
                    keeper.keep(pool.pop(run_id), trial)

    def keep(self, is_kin: Callable[[Arm, Arm], bool], *, renumber: bool) -> None:
        """Give each arm the runs that fit it, among those that have last served an arm of its kin."""
        for keeper in self.keepers:
            pool = self._pools[keeper.arm.id]
            for run in list(pool.values()):
                born_in = self._earlier[run.born_in[0]]
                if (
                    is_kin(self._earlier[run.arm], keeper.arm)
                    and keeper.fits(run, born_in)
                    and self._rivals(run) <= keeper.members
                    and self._is_current(born_in.id)
                ):
                    stays = run.trial is None or (not renumber and run.trial in keeper.free_trials)
                    keeper.keep(pool.pop(run.id), run.trial if stays else keeper.free_trials[0])

    def _rivals(self, run: Run) -> set[str]:
        """The trials that a run was pruned against. Without them, it might have been the winner."""
        arm, trial = run.born_in
        if run.status != "pruned" or trial is None:
            return set()
        numbers = self._earlier[arm].kept | self._own_trials[arm]
        return {run_id for run_id, n in numbers.items() if n is not None and n < trial}
