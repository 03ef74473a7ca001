"""A scheduler's jobs on this machine's CPUs, where they are too short to be worth starting Ray."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import IO

from study.errors import Stopped
from study.executor.forkserver import ForkServer
from study.scheduling.scheduler import Capacity, Scheduler
from study.system.version import check_fingerprint

_SECONDS_BETWEEN_TICKS = 1.0


def run_directly(
    scheduler: Scheduler,
    server: ForkServer,
    log: IO[str],
    slots: int,
    tick: Callable[[Capacity], None],
) -> None:
    """Do all of a scheduler's jobs, `slots` at a time."""
    idle: list[Connection] = []
    busy: dict[Connection, str] = {}
    with ExitStack() as stack:
        while not scheduler.finished:
            tick(Capacity(slots))
            while len(busy) < slots and (job := scheduler.next_job()):
                worker = idle.pop() if idle else stack.enter_context(_new_worker(server, log))
                _tell(worker, (job, scheduler.plan.resources))
                busy[worker] = job.run_id
            for ready in wait(list(busy), _SECONDS_BETWEEN_TICKS if busy else 0):
                assert isinstance(ready, Connection)
                try:
                    message = ready.recv()
                except (EOFError, OSError):
                    scheduler.crashed(busy.pop(ready), "its worker was killed")
                    continue
                _tell(ready, goes_on := scheduler.receive(busy[ready], message))
                if not goes_on:
                    del busy[ready]
                    idle.append(ready)


def _new_worker(server: ForkServer, log: IO[str]) -> Connection:
    try:
        worker = server.worker(log)
        check_fingerprint("a new process", worker.recv())
    except (EOFError, ConnectionError):
        raise Stopped("the process that starts the workers has died; run again") from None
    return worker


def _tell(worker: Connection, message: object) -> None:
    # A worker that has died is noticed when it is next read from.
    with suppress(ConnectionError):
        worker.send(message)
