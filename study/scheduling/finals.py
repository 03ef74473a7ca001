"""The policy that trains each arm's settings on its seeds, and scores them."""

from collections import defaultdict, deque
from collections.abc import Container, Mapping

from search_spaces.space import Value
from study.analysis.evidence import seeds_wanted
from study.analysis.selection import final_id, final_settings, final_slots
from study.scheduling.ledger import Ledger, RunTask
from study.scheduling.scheduler import take_first
from study.storage.records import Run, Snapshot


class FinalSeeds:
    """Every arm gets the seeds of the first look, and more while one of its comparisons is open."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._plan, self._slots = ledger, ledger.plan, final_slots(ledger.at_start)
        self._settings: dict[str, dict[str, Value]] = {}
        # Seed by seed: arms that share frames follow each other, and every arm has a result early.
        self._waiting: dict[int, deque[tuple[str, str]]] = defaultdict(deque)
        self._has_news = False
        self.ids: dict[str, list[str]] = {}
        """By arm and then seed: the runs that are asked for, whether or not they exist yet."""
        self.add({})

    def add(self, winners: Mapping[str, Run]) -> None:
        """Ask for the final runs of these searches' winners, and of arms that need no search."""
        for arm, settings in final_settings(self._plan, winners).items():
            if arm not in self._settings:
                self._settings[arm], self.ids[arm], self._has_news = settings, [], True
                self._extend(arm, self._plan.looks[0])

    def _extend(self, arm: str, seeds: int) -> None:
        for seed in range(len(self.ids[arm]), seeds):
            slot = final_id(self._plan.arms[arm], self._settings[arm], seed)
            self.ids[arm].append(run_id := self._slots.get(slot, slot))
            if (run := self._ledger.runs.get(run_id)) is not None:
                if run.is_settled(self._plan):
                    continue
                # Finds a damaged file before Ray starts.
                self._ledger.store.read_weights(run)
            self._waiting[seed].append((run_id, arm))

    def _look(self) -> None:
        """It reads all results, so it waits until nothing else is left to hand out."""
        if self._has_news and not self._waiting and len(self._plan.looks) > 1:
            self._has_news = False
            wanted = seeds_wanted(Snapshot(self._plan, self._ledger.runs))
            for arm in self._settings:
                self._extend(arm, wanted.get(arm, 0))

    def _ended(self, run: Run) -> None:
        self._has_news = True

    @property
    def has_tasks(self) -> bool:
        self._look()
        return bool(self._waiting)

    def next_task(self, arms: Container[str]) -> RunTask | None:
        self._look()
        for seed in sorted(self._waiting):
            if first := take_first(self._waiting[seed], lambda each: each[1] in arms):
                if not self._waiting[seed]:
                    del self._waiting[seed]
                return self._task(*first, seed)
        return None

    def _task(self, run_id: str, arm: str, seed: int) -> RunTask:
        run, settings = self._ledger.runs.get(run_id), self._settings[arm]
        # In the second case `amcstudy clean` has deleted what the run had trained.
        if run is None or (run.epochs and run.checkpoint is None and run.weights is None):
            self._ledger.start(run_id, (arm, None), seed, settings, run.origin if run else None)
        else:
            self._ledger.commit(run, status="running")
        return RunTask(self._ledger, run_id, ended=self._ended)
