"""Between Tune's trials and a scheduler's jobs."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from study.errors import Stopped
from study.executor.delivery import Delivery
from study.executor.slots import Slots, node_answers
from study.executor.trainable import Greeting, Parcel
from study.scheduling.scheduler import Scheduler
from study.system.version import check_fingerprint
from study.worker.messages import Ended, Message, Report

_FAILED_STARTS_PER_SLOT = 4


@dataclass
class _Assignment:
    run_id: str
    parcel: Parcel
    gpus: float
    node_id: str | None = None


class Dispatcher:
    """Knows which of Tune's trials does which run."""

    def __init__(self, scheduler: Scheduler, slots: Slots, tick: Callable[[int], None]) -> None:
        self._scheduler, self._slots, self._tick = scheduler, slots, tick
        self._assigned: dict[str, _Assignment] = {}
        self._failed_starts = 0
        self.error: Exception | None = None

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Tune would turn an error of ours, such as a full disk, into text or a trial's failure."""
        if self.error is not None:
            raise self.error
        try:
            yield
        except Exception as error:
            self.error = error
            raise

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        with self._keeping_errors():
            self._tick(self._slots.existing())
            if self._scheduler.finished:
                return Searcher.FINISHED
            arms = self._slots.arms_with_room([each.gpus for each in self._assigned.values()])
            if not arms or (job := self._scheduler.next_job(arms)) is None:
                return None
            parcel = Parcel(pickle.dumps((job, self._scheduler.plan.resources, Delivery.of(job))))
            request = self._slots.request(job.arm, job.run_id)
            self._assigned[trial_id] = _Assignment(job.run_id, parcel, request["gpus"])
            return {"job": parcel, **request}

    def receive(self, trial_id: str, parcel: Parcel) -> bool:
        """Whether the trial goes on."""
        with self._keeping_errors():
            assignment, message = self._assigned[trial_id], parcel.take()
            if isinstance(message, Greeting):
                check_fingerprint(f"the node {message.address}", message.fingerprint)
                assignment.node_id, self._failed_starts = message.node_id, 0
                assignment.parcel.take()
            elif _lacked_memory(message) and self._slots.enlarge(
                assignment.run_id, assignment.gpus
            ):
                self._scheduler.lost(self._assigned.pop(trial_id).run_id)
            elif not self._scheduler.receive(assignment.run_id, message):
                del self._assigned[trial_id]
            return trial_id in self._assigned

    def died(self, trial: Trial) -> None:
        with self._keeping_errors():
            assignment = self._assigned.pop(trial.trial_id)
            assignment.parcel.take()
            cause = _cause(trial)
            if assignment.node_id is not None and node_answers(assignment.node_id):
                self._scheduler.crashed(assignment.run_id, cause)
                return
            self._scheduler.lost(assignment.run_id)
            self._failed_starts += assignment.node_id is None
            if self._failed_starts > _FAILED_STARTS_PER_SLOT * self._slots.wanted():
                raise Stopped(f"workers cannot start; is amcstudy installed on every node? {cause}")


def _lacked_memory(message: Message) -> bool:
    event = message.event if isinstance(message, Report) else None
    return isinstance(event, Ended) and event.lacked_gpu_memory


def _cause(trial: Trial) -> str:
    """The line of Ray's long message that says why."""
    log = Path(trial.error_file).read_text(errors="replace") if trial.error_file else "unknown"
    lines = log.strip().splitlines()
    return next((line for line in lines if "memory" in line), lines[-1]).strip()[:500]
