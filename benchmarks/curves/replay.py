"""Searches on recorded curves: the policies are the real ones, and only the training is looked up."""

import heapq
from dataclasses import dataclass
from typing import Any, Protocol

from ray.tune.schedulers import ASHAScheduler, TrialScheduler
from ray.tune.search.optuna import OptunaSearch

from amccore.contract import Epoch
from amccore.streams import stream
from benchmarks.curves.table import Curve, Table
from benchmarks.curves.tasks import SearchTask
from benchmarks.tutorial import tune_space
from study.analysis.selection import winner
from study.scheduling.search import Search
from study.storage.plan import Plan
from study.storage.records import Run

_TRIAL_NUMBERS_PER_SEED = 100_000
_TIE_BREAK = 1e-6


class Policy(Protocol):
    def ask(self, trial: int) -> dict[str, Any]:
        """The draws of a new trial."""

    def goes_on(self, trial: int, epoch: int, accuracy: float) -> bool:
        """Take note of an epoch. The answer to the last one is no."""

    def winner(self) -> int: ...


class Ours:
    """amcstudy's search. Its sampler is seeded by trial number, so a seed shifts the numbers."""

    def __init__(self, plan: Plan, seed: int) -> None:
        (self._arm,) = plan.searches
        self._plan, self._search = plan, Search(plan, self._arm, [])
        self._first = seed * _TRIAL_NUMBERS_PER_SEED
        self.runs: dict[int, Run] = {}

    def ask(self, trial: int) -> dict[str, Any]:
        settings, _ = self._search.ask(number := self._first + trial)
        self.runs[trial] = Run(
            id=f"trial{number}",
            arm=self._arm.id,
            trial=number,
            seed=0,
            settings=settings,
            started=0,
            updated=0,
        )
        return self._arm.space.draws(settings)

    def goes_on(self, trial: int, epoch: int, accuracy: float) -> bool:
        run = self.runs[trial]
        is_best = run.best_epoch is None or accuracy > run.best_epoch.val_accuracy
        ended = Epoch(epoch, None, None, None, accuracy, None, is_best, 0.0)
        run = run.model_copy(update={"epochs": (*run.epochs, ended)})
        is_pruned = self._search.should_prune(run)
        if is_pruned or epoch == run.settings["epochs"]:
            run = run.model_copy(update={"status": "pruned" if is_pruned else "complete"})
            self._search.tell(run)
        self.runs[trial] = run
        return run.status == "running"

    def winner(self) -> int:
        best = winner(self._plan, self.runs.values())
        assert best is not None
        assert best.trial is not None
        return best.trial - self._first


@dataclass(frozen=True)
class _TuneTrial:
    """All that Ray's ASHA reads of a trial."""

    trial_id: str


class Script:
    """Ray's searcher and scheduler, set up as in `benchmarks.tutorial` and called as Tune calls them."""

    def __init__(self, task: SearchTask, seed: int) -> None:
        goal: dict[str, Any] = {"metric": "accuracy", "mode": "max"}
        self._searcher = OptunaSearch(seed=seed)
        self._searcher.set_search_properties(**goal, config=tune_space(task.space))
        self._scheduler: Any = ASHAScheduler(**goal, max_t=task.fixed["epochs"])
        self._best: dict[int, float] = {}

    def ask(self, trial: int) -> dict[str, Any]:
        self._scheduler.on_trial_add(None, _TuneTrial(str(trial)))
        return dict(self._searcher.suggest(str(trial)))

    def goes_on(self, trial: int, epoch: int, accuracy: float) -> bool:
        result, known_as = (
            {"accuracy": accuracy, "training_iteration": epoch},
            _TuneTrial(str(trial)),
        )
        self._best[trial] = max(accuracy, self._best.get(trial, 0))
        if self._scheduler.on_trial_result(None, known_as, result) != TrialScheduler.STOP:
            self._searcher.on_trial_result(str(trial), result)
            return True
        self._scheduler.on_trial_complete(None, known_as, result)
        self._searcher.on_trial_complete(str(trial), result)
        return False

    def winner(self) -> int:
        return max(self._best, key=self._best.__getitem__)


@dataclass(frozen=True)
class Replayed:
    epochs: int
    seconds: float
    """Until the last trial ends, for the training alone."""
    test_accuracy: float
    """Of the winner."""


def replay(table: Table, policy: Policy, trials: int, slots: int = 2) -> Replayed:
    """Run `slots` trials at a time, with epochs that end in the order that their costs give."""
    curves: list[Curve] = []
    # Proposals near each other share a curve, where real trials would differ a little. Exact ties
    # would cost ASHA epochs, so each trial is scaled by a hair. Ties at chance are real, and stay.
    scales: list[float] = []
    chance = 1 / table.task.classes
    ending: list[tuple[float, int, int]] = []
    now, epochs = 0.0, 0

    def train(trial: int, epoch: int) -> None:
        curve = curves[trial]
        heapq.heappush(ending, (now + curve.seconds / len(curve.val_accuracy), trial, epoch))

    while ending or len(curves) < trials:
        if len(ending) < slots and len(curves) < trials:
            draws = policy.ask(len(curves))
            curves.append(table.nearest(draws))
            scales.append(1 + _TIE_BREAK * stream("tie", repr(draws), len(curves)).random())
            train(len(curves) - 1, 1)
            continue
        now, trial, epoch = heapq.heappop(ending)
        epochs += 1
        accuracy = chance + (curves[trial].val_accuracy[epoch - 1] - chance) * scales[trial]
        if policy.goes_on(trial, epoch, accuracy):
            train(trial, epoch + 1)
    return Replayed(epochs, now, curves[policy.winner()].test_accuracy)
