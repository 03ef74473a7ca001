"""One arm's search: an Optuna study in memory, rebuilt from the records at every start."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import Any, Literal

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from amccore.streams import seed_for
from search_spaces.domains import Values
from search_spaces.space import Dimension, Space, Value
from study.scheduling.screening import Screening
from study.storage.plan import MAXIMISED, Arm, Plan, digest
from study.storage.records import Run

optuna.logging.set_verbosity(optuna.logging.WARNING)

RANDOM_TRIALS = 6
"""TPE draws at random until this many trials have ended."""
_COMPLETE_BEFORE_PRUNING = 3
_EXPLORING_TRIALS = 3
_REDRAWS = 64


def distribution(dimension: Dimension) -> BaseDistribution:
    domain = dimension.domain
    if isinstance(domain, Values):
        return CategoricalDistribution(domain.values)
    if isinstance(dimension.default, int):
        return IntDistribution(int(domain.min), int(domain.max), domain.log, int(domain.step or 1))
    return FloatDistribution(domain.min, domain.max, domain.log, domain.step)


def directions(plan: Plan) -> list[Literal["maximize", "minimize"]]:
    return ["maximize" if name in MAXIMISED else "minimize" for name in plan.objectives]


class _Given(optuna.samplers.BaseSampler):
    """Draws what it is told to, which is how recorded trials enter a study."""

    draws: dict[str, Value]

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Value:
        return self.draws[param_name]


class Search:
    def __init__(self, plan: Plan, arm: Arm, trials: Iterable[Run]) -> None:
        self._plan, self._arm, self._given = plan, arm, _Given()
        self._study = optuna.create_study(
            study_name="search",
            directions=directions(plan),
            sampler=self._given,
            pruner=self._pruner(),
        )
        screens = plan.pruner == "screening" and plan.objectives[0] in MAXIMISED
        self._screening = Screening(arm, plan.objectives[0]) if screens else None
        self._open: dict[int, optuna.Trial] = {}
        self._broken: set[int] = set()
        """Optuna's numbers of the trials that diverged or failed."""
        self._tried: Counter[str] = Counter()
        self._narrower: list[Space] = []
        """For each trial that was kept from an earlier search, the space that it was drawn from."""
        for run in trials:
            self._replay(run)

    def _pruner(self) -> optuna.pruners.BasePruner:
        if self._plan.pruner in ("none", "screening") or self._plan.objectives[0] not in MAXIMISED:
            return optuna.pruners.NopPruner()
        epochs = max(int(each.get("epochs", 1)) for each in self._arm.space.examples())
        if self._plan.pruner == "hyperband":
            return optuna.pruners.HyperbandPruner(max(1, epochs // 9), epochs)
        if self._plan.pruner == "halving":
            return optuna.pruners.SuccessiveHalvingPruner(max(1, epochs // 16), reduction_factor=4)
        return optuna.pruners.MedianPruner(_COMPLETE_BEFORE_PRUNING, max(1, epochs // 4))

    def _replay(self, run: Run) -> None:
        assert run.trial is not None
        if run.origin is not None:
            self._narrower.append(self._plan.all_arms[run.origin[0]].space)
        self._enter(run.trial, self._arm.space.draws(run.settings))
        for epoch in range(1, len(run.epochs) + 1):
            # These learn their rungs only by being asked, so they are asked again.
            self._report(run, epoch, ask=self._plan.pruner in ("hyperband", "halving"))
        if run.status != "running":
            self.tell(run)
        elif self._screening:
            self._screening.note(run)

    def _enter(self, number: int, draws: dict[str, Value]) -> None:
        self._given.draws = draws
        dimensions = (each for each in self._arm.space.searched if each.name in draws)
        self._open[number] = self._study.ask({d.name: distribution(d) for d in dimensions})
        self._tried[digest(draws)] += 1

    def ask(self, number: int) -> tuple[dict[str, Value], int]:
        """The settings for trial `number`, and how often they were tried before.

        The draw depends on the number and the trials so far, and not on when the driver started.
        A configuration is repeated only if random draws find none that was tried less often.
        """
        draws = self._unexplored(number) or self._propose(number)
        for attempt in range(_REDRAWS):
            if not self._tried[digest(draws)]:
                break
            other = self._draw(optuna.create_study(sampler=_random(number, attempt)))
            draws = min(draws, other, key=lambda each: self._tried[digest(each)])
        repeats = self._tried[digest(draws)]
        self._enter(number, draws)
        return self._arm.space.at_end(0, draws), repeats

    def _unexplored(self, number: int) -> dict[str, Value] | None:
        """The first trials after kept ones go to the part of the space that an edit has added."""
        if not self._narrower or self._tried.total() - len(self._narrower) >= _EXPLORING_TRIALS:
            return None
        spaces = list({repr(each): each for each in self._narrower}.values())
        for attempt in range(_REDRAWS):
            draws = self._draw(optuna.create_study(sampler=_random(number, attempt)))
            settings = self._arm.space.at_end(0, draws)
            if not any(each.contains(settings) for each in spaces):
                return draws
        return None

    def _propose(self, number: int) -> dict[str, Value]:
        """Asks a copy of the study, so that a proposal that is not taken leaves no trace."""
        if self._plan.sampler == "random":
            return self._draw(optuna.create_study(sampler=_random(number)))
        sampler = optuna.samplers.TPESampler(
            seed=seed_for("trial", number) % 2**32,
            n_startup_trials=RANDOM_TRIALS,
        )
        study = optuna.create_study(directions=directions(self._plan), sampler=sampler)
        study.add_trials(map(self._as_ranked, self._study.get_trials(deepcopy=False)))
        return self._draw(study)

    def _as_ranked(self, trial: FrozenTrial) -> FrozenTrial:
        """TPE ranks pruned trials by how many epochs they lasted, so a broken one is shown none."""
        if trial.number in self._broken:
            trial = copy(trial)
            trial.intermediate_values, trial.values = {}, None
        return trial

    def _draw(self, study: optuna.Study) -> dict[str, Value]:
        trial = study.ask()

        def suggest(dimension: Dimension) -> Value:
            kind, name = distribution(dimension), dimension.name
            if isinstance(kind, IntDistribution):
                return trial.suggest_int(name, kind.low, kind.high, step=kind.step, log=kind.log)
            if isinstance(kind, FloatDistribution):
                value = trial.suggest_float(name, kind.low, kind.high, step=kind.step, log=kind.log)
                return float(f"{value:.12g}") if kind.step else value
            assert isinstance(kind, CategoricalDistribution)
            choice = trial.suggest_categorical(name, kind.choices)
            assert choice is not None
            return choice

        return self._arm.space.draws(self._arm.space.configure(suggest))

    def should_prune(self, run: Run) -> bool:
        """Take note of the run's newest epoch, and judge it."""
        return self._report(run, len(run.epochs), ask=True)

    def _report(self, run: Run, epoch: int, *, ask: bool) -> bool:
        assert run.trial is not None
        name = self._plan.objectives[0]
        if len(self._plan.objectives) > 1 or name not in MAXIMISED:
            return False
        trial = self._open[run.trial]
        trial.report(getattr(run.epochs[epoch - 1], name), epoch)
        if not ask:
            return False
        is_behind = self._screening.rejects(run) if self._screening else trial.should_prune()
        return is_behind and epoch < int(run.settings.get("epochs", 1))

    def tell(self, run: Run) -> None:
        """Take note of a run that has ended."""
        assert run.trial is not None
        trial = self._open.pop(run.trial)
        if self._screening:
            self._screening.note(run)
        if run.status == "complete":
            self._study.tell(trial, [run.objective(name) or 0 for name in self._plan.objectives])
            return
        # Samplers ignore trials in the state FAIL, and would propose the same settings again.
        self._study.tell(trial, state=TrialState.PRUNED)
        if run.status != "pruned":
            self._broken.add(trial.number)


def _random(*purpose: int) -> optuna.samplers.RandomSampler:
    return optuna.samplers.RandomSampler(seed=seed_for("trial", *purpose) % 2**32)
