"""The driver's own cost, with a network so small that the workers do next to nothing."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from amccore.contract import Cost, Epoch
from benchmarks.measuring import Figure, scratch, study_file
from study.driver.running import driving, execute, prepare
from study.scheduling.campaign import Campaign
from study.worker.messages import EpochEnded, Report

_MODEL = """
from torch import nn

def build(input_shape, n_classes):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(n_classes))
"""
_TRIALS, _WINDOW = 2000, 200
_CHECKPOINTS = {"DilNet": 1.5e6, "full-size GSENet": 170e6}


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

    execute(prepare(_study(directory, **changes), out=directory), tick=tick)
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
        "Driver's cost per run, at 2,000 trials over at 200",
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
    for name, size in _CHECKPOINTS.items():
        rate = 1 / (through_tune + _commit_seconds(os.urandom(int(size))))
        yield Figure(
            f"Epoch reports with checkpoints of {name}", rate, "a second", detail={"mb": size / 1e6}
        )


def _commit_seconds(checkpoint: bytes, epochs: int = 10) -> float:
    """Wall time, with the disk's."""
    with scratch() as directory, driving(prepare(_study(directory), out=directory)) as campaign:
        job = campaign.next_job()
        started = time.perf_counter()
        for number in range(1, epochs + 1):
            epoch = Epoch(number, 1.0, 0.5, 1.0, 0.5, None, True, 1.0)
            campaign.commit(
                job.run_id,
                Report(EpochEnded(epoch, checkpoint, Cost(1, 1), "cpu", "float32"), "", 1),
            )
        return (time.perf_counter() - started) / epochs
