"""The scheduler of `amcstudy run`: the searches first, since the final seeds wait for them."""

from itertools import chain

from study.analysis.selection import superseded
from study.scheduling.budget import Budget, OutOfTime
from study.scheduling.finals import FinalSeeds
from study.scheduling.ledger import Ledger
from study.scheduling.scheduler import Scheduler
from study.scheduling.trials import Trials
from study.storage.records import Run


class Campaign(Scheduler):
    def __init__(
        self, ledger: Ledger, *, retry_failed: bool = False, budget: Budget | None = None
    ) -> None:
        self.runs, self.store = ledger.runs, ledger.store
        if retry_failed:
            left_out = superseded(ledger.at_start)
            for run in ledger.at_start.runs.values():
                if run.status == "failed" and run.id not in left_out:
                    ledger.commit(run, status="running", reason=None, crashes=0)
        self._finals = FinalSeeds(ledger)
        self.budget = budget
        has_time = None if budget is None else lambda some: budget.allows(some, self.current_runs())
        self._trials = Trials(ledger, self._finals, has_time)
        super().__init__(ledger.plan, [self._trials, self._finals])

    def keep_time(self, slots: int) -> None:
        """Raises OutOfTime once the budget is used up."""
        if self.budget is not None:
            self.budget.note(slots, len(self.runs))
            if self.budget.seconds_left <= 0:
                raise OutOfTime

    def current_runs(self) -> list[Run]:
        """The runs that count towards the plan: not superseded, nor of an earlier winner."""
        wanted = set(chain(*self._finals.ids.values(), *self._trials.ids.values()))
        return [run for run in self.runs.values() if run.id in wanted]

    def planned_runs(self) -> dict[str, int]:
        """By arm, as far as is known by now."""
        plan, asked = self.plan, self._finals.ids
        planned = {
            arm.id: len(asked.get(arm.id, ())) or plan.looks[0]
            for arm in plan.scored
            if arm.id in asked or arm.ablation is None or arm.ablation.of not in asked
        }
        return planned | {arm.id: plan.trials + planned.get(arm.id, 0) for arm in plan.searches}
