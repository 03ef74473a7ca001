"""What a study's trials, and the final runs of its winners, show."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from study.analysis.comparisons import Comparison, compare
from study.analysis.effects import parameter_effects, training_effects
from study.analysis.importance import Importance, by_method
from study.analysis.selection import Winners, best_trials, final_settings
from study.analysis.series import Series, all_series, failed_seeds, final_runs, guessing_seeds
from study.storage.plan import Arm
from study.storage.records import Snapshot


class Seeds(NamedTuple):
    """How many are asked for, gave no result, or ended no better than a guess."""

    planned: int
    failed: int
    at_chance: int


class Evidence:
    """Each part is computed when it is first asked for."""

    def __init__(self, snapshot: Snapshot, winners: Winners) -> None:
        self.snapshot, self.plan, self.winners = snapshot, snapshot.plan, winners
        self.finals = final_runs(snapshot, winners)

    @cached_property
    def series(self) -> list[Series]:
        return all_series(self.plan, self.finals)

    @cached_property
    def contenders(self) -> list[Series]:
        return [series for series in self.series if series.arm.ablation is None]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return compare(self.plan, self.contenders)

    @cached_property
    def parameter_effects(self) -> list[Comparison]:
        return parameter_effects(self.plan, self.series, self.winners)

    @cached_property
    def training_effects(self) -> list[Comparison]:
        return training_effects(self.plan, self.contenders)

    @cached_property
    def importances(self) -> dict[str, list[Importance]]:
        """By method."""
        return by_method(self.snapshot)

    @cached_property
    def seeds_wanted(self) -> dict[str, int]:
        """By arm: the first look's, or those of the look that one of its comparisons waits for.

        This reads test scores, and decides nothing but the number of seeds.
        """
        least = self.plan.looks[0]
        wanted = {
            arm: max([least, *(run.seed + 1 for run in runs)]) for arm, runs in self.finals.items()
        }
        if len(self.plan.looks) > 1:
            for each in (*self.comparisons, *self.parameter_effects, *self.training_effects):
                for arm in each.arms:
                    wanted[arm] = max(wanted[arm], each.judgement.next_look)
        # An ablation that has its winner's runs needs none of its own.
        own = final_settings(self.plan, self.winners)
        borrowing = (arm for arm in wanted if self.plan.arms[arm].ablation and arm not in own)
        return wanted | dict.fromkeys(borrowing, 0)

    def seeds_of(self, arms: Sequence[Arm]) -> Seeds:
        finals = self.finals
        failed = {seed for arm in arms for seed in failed_seeds(finals[arm.id])}
        guessing = {s for arm in arms for s in guessing_seeds(self.plan, arm, finals[arm.id])}
        return Seeds(max(self.seeds_wanted[arm.id] for arm in arms), len(failed), len(guessing))


def seeds_wanted(snapshot: Snapshot) -> dict[str, int]:
    """By arm, for the settings that the study now works towards."""
    return Evidence(snapshot, best_trials(snapshot)).seeds_wanted
