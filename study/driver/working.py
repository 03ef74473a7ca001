"""Having a scheduler's jobs done, with Ray or without it, while the views follow the records."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import IO

from study.driver.crew import Crew
from study.executor.direct import run_directly
from study.executor.workload import Workload
from study.scheduling.budget import OutOfTime
from study.scheduling.scheduler import Capacity, Scheduler
from study.storage.folder import Folder
from study.storage.store import Store
from study.system.machine import Machine

_SECONDS_WORTH_RAY = 600
"""Ray takes about ten seconds to start and stop, and the estimate of a study's time is rough."""


def work_through(
    store: Store,
    scheduler: Scheduler,
    workload: Workload,
    crew: Crew,
    tick: Callable[[Capacity], None],
    finish: Callable[[Folder], None],
) -> None:
    """`tick` is called often, and `finish` once all jobs have ended.

    If `tick` raises OutOfTime, they end there.
    """
    with (follower := crew.follower()).following(store.folder.path):
        if not scheduler.finished:
            with _chatter_to(store.folder.log) as log, store.writing_behind():
                try:
                    _run_jobs(scheduler, workload, crew, log, tick)
                except OutOfTime:
                    crew.server.close()
        follower.catch_up()
        finish(store.folder)


def _run_jobs(
    scheduler: Scheduler,
    workload: Workload,
    crew: Crew,
    log: IO[str],
    tick: Callable[[Capacity], None],
) -> None:
    slots = workload.local_slots
    takes_gpus = Machine.here().gpus and any(map(workload.gpu_fraction, workload.plan.arms))
    is_plain = workload.plan.resources.cpus == 1 and not takes_gpus
    is_short = workload.address is None and workload.seconds / slots < _SECONDS_WORTH_RAY
    if is_plain and is_short and not _program_has_started_ray():
        run_directly(scheduler, crew.server, log, slots, tick)
        return
    crew.server.close()
    # Imported here so that a study that needs no Ray never pays for it.
    from study.executor.tuner import run_jobs

    run_jobs(scheduler, workload, tick)


def _program_has_started_ray() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def _chatter_to(log: Path) -> Iterator[IO[str]]:
    """Ray's messages, and what runs print, go to the log, which starts anew with each driver."""
    sys.stdout.flush()
    with (
        log.open("w", encoding="utf-8", errors="replace", buffering=1) as file,
        redirect_stdout(file),
        redirect_stderr(file),
    ):
        yield file
