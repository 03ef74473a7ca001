"""The scheduler: it hands out the jobs that its policies ask for, and hands a lost one out again."""

import sys
from collections import deque
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from study.errors import Stopped
from study.storage.plan import Plan
from study.worker.messages import Crashed, Ended, Job, Message, Probe, Report, Unfit, Waiting

MAX_CRASHES = 3
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Capacity:
    """The room that a scheduler's jobs have at present."""

    slots: int
    queued: int = 0
    """Jobs that are out, and have not begun."""
    obstacle: str | None = None
    """Why none can begin."""


class Task(Protocol):
    """Work that takes one job, unless that is cut off."""

    @property
    def crashes(self) -> int:
        """Deaths of its process since it last made progress."""

    def job(self) -> Job | Probe:
        """What is left to do."""

    def commit(self, report: Report) -> bool:
        """Record a report; returns whether the job should go on."""

    def note_crash(self) -> None: ...

    def give_up(self, reason: str) -> None: ...


class Policy(Protocol):
    """Decides what is worth doing. It learns the results from the tasks that it has made."""

    @property
    def has_tasks(self) -> bool:
        """Whether one is ready now. A task that ends may make others ready."""

    def next_task(self, arms: Container[str]) -> Task | None:
        """The first that is ready in one of these arms."""


def take_first(queue: deque[_Item], is_wanted: Callable[[_Item], bool]) -> _Item | None:
    for place, item in enumerate(queue):
        if is_wanted(item):
            del queue[place]
            return item
    return None


class Scheduler:
    """Tasks that were cut off come first, and then those of each policy in turn."""

    def __init__(self, plan: Plan, policies: Sequence[Policy]) -> None:
        self.plan, self._policies = plan, policies
        self._live: dict[str, Task] = {}
        self._cut_off: deque[Task] = deque()
        self._stalled: dict[str, float] = {}

    @property
    def finished(self) -> bool:
        return not (self._live or self._cut_off or any(each.has_tasks for each in self._policies))

    @property
    def live(self) -> int:
        """How many jobs are out."""
        return len(self._live)

    @property
    def stalled(self) -> dict[str, float]:
        """The runs that seem to hang, and the seconds for which they have."""
        return {run: seconds for run, seconds in self._stalled.items() if run in self._live}

    def next_job(self, arms: Container[str] | None = None) -> Job | Probe | None:
        """None if all must wait. New work is only of these `arms`, for which there is room."""
        ready = (
            each.next_task(self.plan.arms if arms is None else arms) for each in self._policies
        )
        task = self._cut_off.popleft() if self._cut_off else next(filter(None, ready), None)
        if task is None:
            return None
        job = task.job()
        self._live[job.run_id] = task
        self._stalled.pop(job.run_id, None)
        return job

    def receive(self, run_id: str, message: Message) -> bool:
        """Act on what a job's worker says; returns whether the job should go on."""
        self._stalled.pop(run_id, None)
        if isinstance(message, Waiting) and message.stalled_seconds:
            self._stalled[run_id] = message.stalled_seconds
        if isinstance(message, Unfit):
            raise Stopped(message.message)
        if isinstance(message, Crashed):
            self.crashed(run_id, message.cause)
        elif isinstance(message, Report):
            self.commit(run_id, message)
        return run_id in self._live

    def commit(self, run_id: str, report: Report) -> bool:
        """Record a report; returns whether its job should go on."""
        if isinstance(report.event, Ended) and report.event.trace:
            print(f"{run_id} on {report.node}: {report.event.trace}", file=sys.stderr)
        if not (goes_on := self._live[run_id].commit(report)):
            del self._live[run_id]
        return goes_on

    def lost(self, run_id: str) -> None:
        """The job ended through no fault of its own."""
        self._cut_off.append(self._live.pop(run_id))

    def crashed(self, run_id: str, reason: str) -> None:
        """The job's process died on a node that lives."""
        task = self._live.pop(run_id)
        task.note_crash()
        if task.crashes < MAX_CRASHES:
            self._cut_off.append(task)
        else:
            task.give_up(f"its process died {MAX_CRASHES} times in a row: {reason}")
