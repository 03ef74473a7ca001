"""Doing each job in a process of its own, and ending one that hangs.

Whatever a run leaves behind ends with its process: weights, global settings, memory and a broken CUDA
context. The process is a fork of one that has imported everything but has never run a job, so it
starts in milliseconds.
"""

import faulthandler
import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import psutil
import torch
import torch._dynamo  # Each run's first optimizer would spend seconds on importing this.

from amccore.training.cards import UnusableCard, claim_card
from study.storage.plan import Resources
from study.system.stopping import ENDINGS
from study.worker.data import preload
from study.worker.job import work
from study.worker.messages import (
    Crashed,
    Ended,
    EpochEnded,
    Job,
    Message,
    Probe,
    Report,
    Unfit,
    Waiting,
)

_FORK = multiprocessing.get_context("fork")
_SECONDS_BETWEEN_LOOKS = 1.0
_OVER_LONGEST_STEP = 20
_BUSY_OVER_IDLE = 5
_IDLE_CPU_FRACTION = 0.02
_LARGE_BYTES = 10**7


def isolated(job: Job | Probe, resources: Resources, *, gpus: float) -> Generator[Message]:
    """As `work`, and says when a step seems to hang. Closing this ends the job.

    `gpus` is its fraction of a card. The job goes on while the caller holds a report, as far as
    the pipe's buffer lets it, or by one epoch after a large checkpoint.
    """
    preload(job.parts[0])
    steps = _Steps()
    ours, theirs = _FORK.Pipe()
    process = _FORK.Process(target=_serve, args=(theirs, steps, job, resources.cpus, gpus))
    process.start()
    theirs.close()
    try:
        watch, warned = _Watch(process, steps, resources.stall_seconds), False
        while True:
            if ours.poll(_SECONDS_BETWEEN_LOOKS):
                yield (message := ours.recv())
                if isinstance(message, Unfit) or isinstance(message.event, Ended):
                    return
            elif not process.is_alive():
                raise EOFError
            elif (seconds := watch.look()) >= watch.limit:
                yield _hung(process, seconds)
                return
            elif warned != (seconds >= watch.limit / 4):
                warned = not warned
                yield Waiting(seconds if warned else None)
    except (EOFError, OSError):
        process.join()
        code = process.exitcode or 0
        yield Crashed(f"exit code {code}" if code >= 0 else _killed_by(signal.Signals(-code)))
    finally:
        _kill(process)
        ours.close()


def _killed_by(number: signal.Signals) -> str:
    hint = ", as when memory runs out" if number == signal.SIGKILL else ""
    return f"killed by {number.name}{hint}"


def _hung(process: BaseProcess, seconds: float) -> Report:
    assert process.pid is not None
    os.kill(process.pid, signal.SIGUSR1)
    process.join(_SECONDS_BETWEEN_LOOKS)
    reason = (
        f"it hung: one step of the network had not ended after {seconds:.0f} s. ray.log shows where; "
        "if it was only slow, raise resources.stall_seconds"
    )
    return Report(Ended("failed", reason), socket.gethostname(), seconds)


def _kill(process: BaseProcess) -> None:
    """With any processes that the user's code has started."""
    with suppress(psutil.NoSuchProcess):
        for child in (
            psutil.Process(process.pid).children(recursive=True) if process.is_alive() else ()
        ):
            child.kill()
    process.kill()
    process.join()
    process.close()


class _Steps:
    """The job's calls of its network, in memory that both processes see."""

    def __init__(self) -> None:
        self.count = _FORK.RawValue("q", 0)
        """Rises as a step begins and as it ends, so it is odd during one."""
        self.longest = _FORK.RawValue("d", 0)

    @contextmanager
    def step(self) -> Iterator[None]:
        started = time.monotonic()
        self.count.value += 1
        try:
            yield
        finally:
            self.count.value += 1
            self.longest.value = max(self.longest.value, time.monotonic() - started)


class _Watch:
    """Times single steps and not epochs, so that an epoch may take as long as it likes.

    It counts its own looks and not the clock, so time in which the machine slept is left out.
    """

    def __init__(self, process: BaseProcess, steps: _Steps, least_seconds: float) -> None:
        self._process, self._steps = psutil.Process(process.pid), steps
        self._least_seconds = self.limit = least_seconds
        self._count, self._seconds, self._cpu_at_start = 0, 0.0, 0.0

    def look(self) -> float:
        """The seconds that the present step has taken; 0 between steps. Updates `limit`."""
        count, cpu = self._steps.count.value, self._cpu_seconds()
        if count != self._count or count % 2 == 0:
            self._count, self._seconds, self._cpu_at_start = count, 0.0, cpu
            return 0
        self._seconds += _SECONDS_BETWEEN_LOOKS
        busy = cpu - self._cpu_at_start > _IDLE_CPU_FRACTION * self._seconds
        least = self._least_seconds * (_BUSY_OVER_IDLE if busy else 1)
        self.limit = max(least, _OVER_LONGEST_STEP * self._steps.longest.value)
        return self._seconds

    def _cpu_seconds(self) -> float:
        """With that of its own processes, such as a compiler."""
        total = 0.0
        with suppress(psutil.NoSuchProcess):
            for member in (self._process, *self._process.children(recursive=True)):
                total += sum(member.cpu_times()[:4])
        return total


def _serve(driver: Connection, steps: _Steps, job: Job | Probe, cpus: int, gpus: float) -> None:
    # The collector would touch, and so copy, every object that the fork shares.
    gc.freeze()
    # A signal to the whole study is the driver's to act on. Programs that the run starts get theirs.
    for ending in ENDINGS:
        signal.signal(ending, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
    faulthandler.register(signal.SIGUSR1, sys.__stderr__ or 2, all_threads=False)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(cpus)
    try:
        device = claim_card(gpus) if gpus else "cpu"
    except UnusableCard as error:
        advice = "To train on CPUs instead, give the study resources: {gpus: 0}"
        driver.send(Unfit(f"the GPU of {socket.gethostname()} cannot be used: {error}. {advice}"))
    else:
        _send_all(driver, work(job, device, steps.step))
    # The parent ends this process, so that an exit always means a crash.
    driver.recv()


def _send_all(driver: Connection, reports: Iterator[Report]) -> None:
    """In order. The next epoch does not wait for a large checkpoint to pass through the pipe."""
    sending: Future[None] | None = None
    with ThreadPoolExecutor(1) as sender:
        for report in reports:
            sys.stdout.flush()
            sys.stderr.flush()
            if sending is not None:
                sending.result()
            event = report.event
            if isinstance(event, EpochEnded) and len(event.checkpoint or b"") > _LARGE_BYTES:
                sending = sender.submit(driver.send, report)
            else:
                driver.send(report)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
