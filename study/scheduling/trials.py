"""The policy that runs each arm's search, and hands its winner on to the final seeds."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Container

from study.analysis.selection import search_is_over, winner
from study.scheduling.finals import FinalSeeds
from study.scheduling.ledger import Ledger, RunTask
from study.scheduling.scheduler import take_first
from study.scheduling.search import Search
from study.storage.records import Run

FIRST_SEARCH_SEED = 10_000
"""Final runs have the seeds from 0, so a winner is retrained on frames that no search has seen."""


class Trials:
    def __init__(
        self,
        ledger: Ledger,
        finals: FinalSeeds,
        has_time: Callable[[Collection[str]], bool] | None = None,
    ) -> None:
        """`has_time` says whether these searches may each have one more trial.

        With it they go on in rounds, so that all have had as many trials when the time is up.
        """
        self._ledger, self._plan, self._finals = ledger, ledger.plan, finals
        self._has_time, self._round, self._is_closed = has_time, -1, False
        self.ids = {
            arm.id: [r.id for r in ledger.at_start.trials(arm.id)] for arm in self._plan.searches
        }
        self._searches: dict[str, Search] = {}
        self._unasked: dict[str, deque[int]] = {}
        self._unfinished: deque[Run] = deque()
        self._open_in_arm: Counter[str] = Counter()
        for arm in self._plan.searches:
            if search_is_over(self._plan, trials := self._trials(arm.id)):
                self._conclude(arm.id)
                continue
            self._searches[arm.id] = Search(self._plan, arm, trials)
            self._unfinished += (run for run in trials if run.status == "running")
            if unasked := set(range(self._plan.trials)) - {run.trial for run in trials}:
                self._unasked[arm.id] = deque(sorted(unasked))

    @property
    def has_tasks(self) -> bool:
        return bool(self._unfinished or self._unasked)

    def next_task(self, arms: Container[str]) -> RunTask | None:
        run = take_first(self._unfinished, lambda each: each.arm in arms) or self._new_trial(arms)
        if run is None:
            return None
        self._open_in_arm[run.arm] += 1
        return RunTask(self._ledger, run.id, self._searches[run.arm].should_prune, self._ended)

    def _new_trial(self, arms: Container[str]) -> Run | None:
        if not (open_arms := [arm for arm in self._in_turn() if arm in arms]):
            return None
        # Spreading the slots over the arms lets each sampler see as many results as it can.
        arm = min(open_arms, key=lambda a: (self._open_in_arm[a], -len(self._unasked[a])))
        number = self._unasked[arm].popleft()
        if not self._unasked[arm]:
            del self._unasked[arm]
        settings, repeats = self._searches[arm].ask(number)
        self.ids[arm].append(run_id := f"{arm}-trial{number}")
        return self._ledger.start(run_id, (arm, number), FIRST_SEARCH_SEED + repeats, settings)

    def _in_turn(self) -> list[str]:
        """The searches that may have a new trial now."""
        if self._has_time is None or not self._unasked:
            return list(self._unasked)
        if not self._is_closed:
            fewest = min(len(self.ids[arm]) for arm in self._unasked)
            behind = [arm for arm in self._unasked if len(self.ids[arm]) == fewest]
            if fewest in (0, self._round) or self._has_time(behind):
                self._round = fewest
                return behind
            self._is_closed = True
            for arm in list(self._unasked):
                self._conclude_if_over(arm)
        # What is left has no winner yet, and goes on, one trial at a time, until it has one.
        return [arm for arm in self._unasked if not self._open_in_arm[arm]]

    def _ended(self, run: Run) -> None:
        self._open_in_arm[run.arm] -= 1
        self._searches[run.arm].tell(run)
        self._conclude_if_over(run.arm)

    def _trials(self, arm: str) -> list[Run]:
        return [self._ledger.runs[run_id] for run_id in self.ids[arm]]

    def _conclude_if_over(self, search: str) -> None:
        if self._is_closed and winner(self._plan, self._trials(search)) is not None:
            self._unasked.pop(search, None)
        if search not in self._unasked and all(r.status != "running" for r in self._trials(search)):
            self._conclude(search)

    def _conclude(self, search: str) -> None:
        if (best := winner(self._plan, self._trials(search))) is not None:
            self._finals.add({search: best})
