"""A fresh Tuner for a scheduler: its searcher hands out the jobs, and Tune's hooks commit the reports."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from study.errors import Stopped
from study.executor.launcher import connected
from study.executor.overrides import environment_set
from study.executor.slots import Slots, node_answers
from study.executor.trainable import Greeting, Parcel, Worker
from study.scheduling.scheduler import Scheduler
from study.system.machine import is_local
from study.system.stopping import handlers_restored
from study.system.version import check_fingerprint

_FAILED_STARTS_PER_SLOT = 4
_TUNE_ENVIRONMENT = {
    # The records hold everything, so Tune keeps no logs, and all but no state, of its own.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


@dataclass
class _Assignment:
    run_id: str
    parcel: Parcel
    node_id: str | None = None


class _Dispatcher:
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
            if len(self._assigned) >= self._slots.wanted():
                return None
            if (job := self._scheduler.next_job()) is None:
                return None
            parcel = Parcel(pickle.dumps((job, self._scheduler.plan.resources)))
            self._assigned[trial_id] = _Assignment(job.run_id, parcel)
            return {"job": parcel, **self._slots.request(job.arm)}

    def receive(self, trial_id: str, parcel: Parcel) -> bool:
        """Whether the trial goes on."""
        with self._keeping_errors():
            assignment, message = self._assigned[trial_id], parcel.take()
            if isinstance(message, Greeting):
                check_fingerprint(f"the node {message.address}", message.fingerprint)
                assignment.node_id, self._failed_starts = message.node_id, 0
                assignment.parcel.take()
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


def _cause(trial: Trial) -> str:
    """The line of Ray's long message that says why."""
    log = Path(trial.error_file).read_text(errors="replace") if trial.error_file else "unknown"
    lines = log.strip().splitlines()
    return next((line for line in lines if "memory" in line), lines[-1]).strip()[:500]


class _Searcher(Searcher):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its parts for a restore that is never used."""
        return {}

    def suggest(self, trial_id: str) -> Any:
        return self._dispatcher.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has seen everything already; the searcher misses a trial's last result."""


class _TrialScheduler(FIFOScheduler):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatcher = dispatcher

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        goes_on = self._dispatcher.receive(trial.trial_id, result["parcel"])
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._dispatcher.died(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """As the parent's, which searches all the trials there ever were at each turn."""
        waiting = (t for t in tune_controller.get_live_trials() if t.status == Trial.PENDING)
        return min(waiting, key=lambda trial: int(trial.experiment_tag.split("_")[0]), default=None)


def run_jobs(
    scheduler: Scheduler,
    address: str | None,
    most: int | None,
    gpu_fractions: Mapping[str, float],
    tick: Callable[[int], None],
) -> None:
    """Do all of a scheduler's jobs, at `most` so many at a time.

    `tick` is called at every turn of Tune's loop, with the number of slots that exist.
    """
    with (
        warnings.catch_warnings(action="ignore"),
        handlers_restored(),
        connected(address) as scratch,
        environment_set(_TUNE_ENVIRONMENT),
    ):
        slots = Slots(
            scheduler.plan.resources.model_copy(update={"concurrent": most}),
            gpu_fractions,
            grows=not is_local(address),
        )
        dispatcher = _Dispatcher(scheduler, slots, tick)
        try:
            _tuner(dispatcher, scratch).fit()
        except Exception:
            if dispatcher.error is None:
                raise
        if dispatcher.error is not None:
            raise dispatcher.error
        # Tune catches Ctrl-C, winds down and returns as if it had finished.
        if not scheduler.finished:
            raise KeyboardInterrupt


def _tuner(dispatcher: _Dispatcher, scratch: Path) -> tune.Tuner:
    return tune.Tuner(
        Worker,
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(dispatcher),
            scheduler=_TrialScheduler(dispatcher),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(scratch),
            verbose=0,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    )
