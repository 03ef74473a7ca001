"""A fresh Tuner for a scheduler: its searcher hands out the jobs, and Tune's hooks commit the reports."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from study.executor.dispatcher import Dispatcher
from study.executor.launcher import connected
from study.executor.neighbours import Neighbours
from study.executor.overrides import attribute_set, environment_set
from study.executor.slots import Slots
from study.executor.trainable import Worker
from study.executor.workload import Workload
from study.scheduling.scheduler import Capacity, Scheduler
from study.system.machine import is_local
from study.system.stopping import handlers_restored

_TUNE_ENVIRONMENT = {
    # The records hold everything, so Tune keeps no logs, and all but no state, of its own.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher) -> None:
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
    def __init__(self, dispatcher: Dispatcher) -> None:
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
        """The trial that gets the next free worker: the oldest for which none is starting.

        Tune would end the one that is starting, so short runs would never fill a new slot. It has
        no other hook at which a trial that waits, or a worker that idles, can be given up.
        """
        tuner = tune_controller._tune_controller
        workers, actors = tuner._actor_manager, tuner._trial_to_actor
        waiting = [each for each in tuner.get_live_trials() if each.status == Trial.PENDING]
        asking = {
            t.trial_id: t for t in waiting if t in actors and t not in tuner._resetting_trials
        }
        for trial_id in self._dispatcher.review(asking, has_workers=workers.num_live_actors > 0):
            waiting.remove(trial := asking[trial_id])
            tuner.stop_trial(trial)
            tuner._unstage_trial_with_resources(trial)
        if not waiting and self._dispatcher.is_making_room:
            tuner._cleanup_cached_actors(force_all=True)
        unplaced = (
            t for t in waiting if t not in actors or not workers.is_actor_started(actors[t])
        )
        return min(unplaced, key=lambda each: int(each.experiment_tag.split("_")[0]), default=None)


_task_failed = RayActorManager._actor_task_failed


def _any_task_failed(
    manager: RayActorManager, tracked_actor_task: Any, exception: Exception
) -> None:
    """Tune gives up the whole study on an error that it does not expect.

    Such are a worker that Ray has killed for memory, and a checkpoint that was lost with its node.
    """
    if not isinstance(exception, RayActorError | RayTaskError):
        exception = RayActorError(error_msg=str(exception).partition("\n")[0])
    _task_failed(manager, tracked_actor_task, exception)


def run_jobs(
    scheduler: Scheduler,
    workload: Workload,
    tick: Callable[[Capacity], None],
) -> None:
    """Do all of a scheduler's jobs.

    `tick` is called at every turn of Tune's loop.
    """
    with (
        warnings.catch_warnings(action="ignore"),
        handlers_restored(),
        connected(workload.address) as scratch,
        environment_set(_TUNE_ENVIRONMENT),
        attribute_set(RayActorManager, "_actor_task_failed", _any_task_failed),
    ):
        neighbours = None if is_local(workload.address) else Neighbours()
        dispatcher = Dispatcher(scheduler, Slots(workload), tick, neighbours)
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


def _tuner(dispatcher: Dispatcher, scratch: Path) -> tune.Tuner:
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
