"""The driver's own cost, with a network so small that the workers do next to nothing."""

import pickle
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.measuring import Figure, scratch, study_file
from study.driver.crew import Crew
from study.driver.running import driving, execute, prepare
from study.scheduling.campaign import Campaign
from study.worker.job import work

_MODEL = """
from torch import nn

def build(input_shape, n_classes):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(n_classes))
"""
_TRIALS, _WINDOW = 1000, 200
_CHECKPOINTED = {"DilNet": {"model": "dilnet"}, "full-size GSENet": {"model": "gsenet"}}
_LEAST_SECONDS_BETWEEN_CHECKPOINTS = 15


def _study(directory: Path, **changes: Any) -> Path:
    (directory / "net.py").write_text(_MODEL)
    study = {
        "signal": {"modulations": ["bpsk", "qpsk"], "symbols": 4, "snr_db": 0},
        "frames": {"train": 2, "val": 2, "test": 2},
        "parameters": {"model": "./net.py:build", "epochs": 1, "lr": {"min": 0, "max": 1}},
        "search": {"trials": _TRIALS + 20, "sampler": "random", "pruner": "none"},
        "seeds": 1,
    }
    return study_file(directory, study | changes)


def _clocked(directory: Path, count: Any, **changes: Any) -> dict[int, float]:
    """The CPU seconds that the driver had used when `count(campaign)` first took each value."""
    clock: dict[int, float] = {}

    def tick(campaign: Campaign, *_: object) -> None:
        clock.setdefault(count(campaign), time.process_time())

    prepared = prepare(_study(directory, **changes), out=directory, address="local")
    with Crew("local") as crew:
        execute(prepared, crew, tick=tick)
    return clock


def _cost(clock: dict[int, float], first: int, last: int) -> float:
    start, end = (min(n for n in clock if n >= mark) for mark in (first, last))
    return (clock[end] - clock[start]) / (end - start)


def measure() -> Iterator[Figure]:
    with scratch() as directory:
        clock = _clocked(directory, lambda campaign: len(campaign.runs))
    early, late = _cost(clock, 10, 10 + _WINDOW), _cost(clock, _TRIALS - _WINDOW, _TRIALS)
    detail = {"early_ms": 1e3 * early, "late_ms": 1e3 * late}
    yield Figure(
        "Driver's cost per run, at 1,000 trials over at 200",
        late / early,
        "x",
        at_most=1.25,
        detail=detail,
    )

    with scratch() as directory:
        clock = _clocked(
            directory,
            lambda campaign: sum(len(run.epochs) for run in campaign.runs.values()),
            parameters={"model": "./net.py:build", "epochs": 50},
            seeds=20,
        )
    through_tune = _cost(clock, 100, 900)
    yield Figure(
        "Epoch reports through Tune, by the driver's CPU time", 1 / through_tune, "a second"
    )
    for name, given in _CHECKPOINTED.items():
        yield _checkpoint_cost(name, given)


def _checkpoint_cost(name: str, parameters: dict[str, Any]) -> Figure:
    """Packing one, copying it as for a pipe, and committing it without the driver's write-behind."""
    with scratch() as directory:
        signal = {"modulations": ["bpsk", "qpsk"], "symbols": 512, "snr_db": 0}
        path = _study(directory, signal=signal, parameters=parameters | {"epochs": 4})
        with driving(prepare(path, out=directory)) as campaign:
            job, costs = replace(campaign.next_job(), checkpoint_seconds=0), []
            for report in islice(work(job), 4):
                started = time.perf_counter()
                campaign.commit(job.run_id, pickle.loads(pickle.dumps(report)))
                packing = report.seconds - report.event.epoch.seconds
                costs.append(packing + time.perf_counter() - started)
    seconds = statistics.median(costs[1:])
    detail = {"mb": len(report.event.checkpoint) / 1e6, "seconds": seconds}
    share = 100 * seconds / _LEAST_SECONDS_BETWEEN_CHECKPOINTS
    return Figure(f"Checkpoints of {name}, at most", share, "% of a run", at_most=5, detail=detail)
