"""The policy that trains each arm's settings on every seed, and scores them."""

from collections import deque
from collections.abc import Container, Sequence

from search_spaces.space import Value
from study.analysis.selection import final_id, final_slots
from study.scheduling.ledger import Ledger, RunTask
from study.scheduling.scheduler import take_first
from study.storage.plan import Arm


class FinalSeeds:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._slots = ledger, final_slots(ledger.at_start)
        self._waiting: deque[tuple[str, Arm, dict[str, Value], int]] = deque()
        self.wanted: set[str] = set()
        """The ids of the runs that are asked for, whether or not they exist yet."""
        self.add([(arm, arm.space.at_end(0)) for arm in ledger.plan.tuned_by(None)])

    def add(self, winners: Sequence[tuple[Arm, dict[str, Value]]]) -> None:
        # Seed by seed: arms that share frames follow each other, and every arm has a result early.
        plan = self._ledger.plan
        for seed in range(plan.seeds):
            for arm, settings in winners:
                slot = final_id(arm, settings, seed)
                self.wanted.add(run_id := self._slots.get(slot, slot))
                if (run := self._ledger.runs.get(run_id)) is not None:
                    if run.is_settled(plan):
                        continue
                    # Finds a damaged file before Ray starts.
                    self._ledger.store.read_weights(run)
                self._waiting.append((run_id, arm, settings, seed))

    @property
    def has_tasks(self) -> bool:
        return bool(self._waiting)

    def next_task(self, arms: Container[str]) -> RunTask | None:
        if (first := take_first(self._waiting, lambda each: each[1].id in arms)) is None:
            return None
        run_id, arm, settings, seed = first
        run = self._ledger.runs.get(run_id)
        # In the second case `amcstudy clean` has deleted what the run had trained.
        if run is None or (run.epochs and run.checkpoint is None and run.weights is None):
            self._ledger.start(run_id, (arm.id, None), seed, settings, run.origin if run else None)
        else:
            self._ledger.commit(run, status="running")
        return RunTask(self._ledger, run_id)
