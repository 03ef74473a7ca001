"""Between Tune's trials and a scheduler's jobs."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from study.errors import Stopped
from study.executor.delivery import Delivery
from study.executor.neighbours import Need, Neighbours
from study.executor.sharing import Part
from study.executor.slots import SECONDS_BETWEEN_POLLS, Request, Slots, node_answers
from study.executor.trainable import Greeting, Parcel
from study.scheduling.scheduler import Capacity, Scheduler
from study.system.version import check_fingerprint
from study.worker.messages import Ended, Message, Report

_FAILED_STARTS_PER_SLOT = 4


@dataclass
class _Assignment:
    run_id: str
    arm: str
    parcel: Parcel
    request: Request
    node_id: str | None = None


class Dispatcher:
    """Knows which of Tune's trials does which run."""

    def __init__(
        self,
        scheduler: Scheduler,
        slots: Slots,
        tick: Callable[[Capacity], None],
        neighbours: Neighbours | None = None,
    ) -> None:
        self._scheduler, self._slots, self._tick = scheduler, slots, tick
        self._neighbours, self._others, self._reviewed = neighbours, list[Need](), time.monotonic()
        self._is_kept_out = False
        self._delivery: Delivery | None = None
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

    @property
    def _part(self) -> Part:
        return Part(self._slots.existing(), self._others)

    @property
    def is_making_room(self) -> bool:
        """Whether another study waits for some of this one's slots."""
        return self._part.limit is not None

    def _queued(self) -> list[Request]:
        return [each.request for each in self._assigned.values() if each.node_id is None]

    def _shares(self, without: str = "") -> list[float]:
        return [each.request.gpus for trial, each in self._assigned.items() if trial != without]

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        with self._keeping_errors():
            part, shares = self._part, self._shares()
            self._tick(self._capacity(part))
            if self._scheduler.finished:
                return Searcher.FINISHED
            if part.limit is not None and len(shares) >= part.limit:
                return None
            arms = self._slots.arms_with_room(shares)
            if not arms or (job := self._scheduler.next_job(arms)) is None:
                return None
            # All jobs of a study have the same files.
            self._delivery = self._delivery or Delivery.of(job)
            parcel = Parcel(pickle.dumps((job, self._scheduler.plan.resources, self._delivery)))
            request = self._slots.request(job.arm, job.run_id, shares)
            self._assigned[trial_id] = _Assignment(job.run_id, job.arm, parcel, request)
            return {"job": parcel, **vars(request)}

    def _capacity(self, part: Part) -> Capacity:
        queued, obstacle = self._queued(), None
        running = len(self._assigned) - len(queued)
        if queued and not running:
            if not any(map(self._slots.fitting, queued)):
                obstacle = f"no node has what a run needs ({queued[0].text})"
            elif self._is_kept_out:
                holders = "other studies hold" if part.neighbours else "other work on Ray holds"
                obstacle = f"{holders} what a run needs ({queued[0].text})"
        return Capacity(max(part.equal, running), len(queued), obstacle)

    def review(self, waiting: Iterable[str], *, has_workers: bool) -> list[str]:
        """Every few seconds, hear from other studies, and take back jobs that should go elsewhere.

        `waiting` are the trials that have no worker yet. Those that are returned must be stopped.
        """
        if time.monotonic() - self._reviewed < SECONDS_BETWEEN_POLLS:
            return []
        with self._keeping_errors():
            self._reviewed, self._is_kept_out = time.monotonic(), not has_workers
            if self._neighbours is not None:
                submitted = len(self._assigned)
                need = self._part.need(submitted, submitted - len(self._queued()))
                self._others = self._neighbours.exchange(need)
            # One at a time, since each changes where the next should go.
            misplaced = next(filter(self._is_misplaced, waiting), None)
            if misplaced is None:
                return []
            self._assigned[misplaced].parcel.take()
            self._scheduler.lost(self._assigned.pop(misplaced).run_id)
            return [misplaced]

    def _is_misplaced(self, trial_id: str) -> bool:
        """Whether the nodes that it waits for have gone, or a card has become free for it."""
        old, slots = self._assigned[trial_id], self._slots
        new = slots.request(old.arm, old.run_id, self._shares(without=trial_id))
        if not slots.fitting(old.request):
            return new != old.request
        would_move = bool(new.gpus and not old.request.gpus)
        return would_move and slots.cards_take(new.gpus, self._shares(), queued=False)

    def receive(self, trial_id: str, parcel: Parcel) -> bool:
        """Whether the trial goes on."""
        with self._keeping_errors():
            assignment, message = self._assigned[trial_id], parcel.take()
            if isinstance(message, Greeting):
                check_fingerprint(f"the node {message.address}", message.fingerprint)
                assignment.node_id, self._failed_starts = message.node_id, 0
                assignment.parcel.take()
            elif _lacked_memory(message) and self._slots.enlarge(
                assignment.run_id, assignment.request.gpus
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
