"""A limit on a study's time, and how it is shared between the searches and the final seeds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from statistics import fmean

from study.planning.estimate import RunCost
from study.storage.plan import Plan
from study.storage.records import Run

_SEEDS_FOR_AN_INTERVAL = 2
_SAFETY = 1.5
"""On the time of those seeds, which is known only roughly until they have run."""
_SECONDS_AROUND_A_RUN = 0.2
_SECONDS_TO_END, _SECONDS_TO_END_A_RUN = 10.0, 0.07
"""For stopping the workers, and writing the tables, MLflow and the report, also on a busy machine."""


class OutOfTime(Exception):
    """The runs that are still going are stopped, and a later driver resumes them."""


class Budget:
    """The searches leave the final runs what those need, up to half of the time.

    Whatever half is, they leave enough for an interval in every arm.
    """

    def __init__(
        self,
        plan: Plan,
        costs: Mapping[str, RunCost],
        deadline: float,
        clock: Callable[[], float],
    ) -> None:
        """`deadline` is by `clock`."""
        self._plan, self._costs, self._deadline, self._clock = plan, costs, deadline, clock
        self._half = (deadline - clock()) / 2
        self._slots, self._runs = 1, 0

    @property
    def seconds_left(self) -> float:
        """For runs."""
        ending = _SECONDS_TO_END + _SECONDS_TO_END_A_RUN * self._runs
        return self._deadline - self._clock() - ending

    def note(self, slots: int, runs: int) -> None:
        """Take note of how many runs can go on at a time, and how many the folder has."""
        self._slots, self._runs = max(1, slots), runs

    def allows(self, searches: Collection[str], runs: Iterable[Run]) -> bool:
        """Whether each of these searches may have one more trial. `runs` are those of the plan."""
        plan, runs = self._plan, list(runs)
        pace = self._paces(runs)

        def seconds(arm: str, *, scored: bool) -> float:
            cost = self._costs[arm]
            estimate = cost.seconds + (cost.scoring_seconds if scored else 0)
            return estimate * pace[plan.arms[arm].tuned_by or arm] + _SECONDS_AROUND_A_RUN

        going_on = [run.arm for run in runs if run.status == "running" and run.stage == "search"]
        searching = self._elapsed([seconds(arm, scored=False) for arm in (*searches, *going_on)])
        done = Counter(
            run.arm
            for run in runs
            if run.stage == "final" and run.status != "running"
            if plan.arms[run.arm].tuned_by not in searches
        )

        def for_seeds(count: int) -> float:
            arms = Counter({arm.id: count for arm in plan.scored}) - done
            return self._elapsed([seconds(arm, scored=True) for arm in arms.elements()])

        least = _SAFETY * for_seeds(min(plan.seeds, _SEEDS_FOR_AN_INTERVAL))
        return self.seconds_left - searching >= max(least, min(for_seeds(plan.seeds), self._half))

    def _elapsed(self, runs: list[float]) -> float:
        """At most, for runs of these lengths on all slots."""
        return (sum(runs) + (self._slots - 1) * max(runs, default=0)) / self._slots

    def _paces(self, runs: list[Run]) -> Mapping[str, float]:
        """By search: the most time that a complete trial took, over its estimate."""
        found: dict[str, float] = {}
        for run in runs:
            if run.stage == "search" and run.status == "complete":
                pace = run.seconds / self._costs[run.arm].seconds
                found[run.arm] = max(pace, found.get(run.arm, 0))
        usual = fmean(found.values()) if found else 1.0
        return defaultdict(lambda: usual, found)
