"""How busy one driver keeps many workers. Their model sleeps, so a few cores can stand for many."""

import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.measuring import Figure, scratch, study_file
from study.driver.crew import Crew
from study.driver.running import execute, prepare
from study.executor.workload import Workload
from study.scheduling.budget import OutOfTime
from study.scheduling.campaign import Campaign
from study.scheduling.scheduler import Capacity
from study.system.machine import Machine

_MODEL = """
import time
import torch
from torch import nn

class Sleeper(nn.Module):
    def __init__(self, n_classes):
        super().__init__()
        self.output = nn.Linear(8, n_classes)
        self.register_buffer("ballast", torch.ones({values}))

    def forward(self, x):
        # Planning trains on a few frames, and need not wait.
        if self.training and len(x) > 8:
            began = time.time()
            time.sleep({seconds})
            with open({log!r}, "a") as log:
                log.write(f"{{began}} {{time.time()}}\\n")
        return self.output(x.flatten(1))

def build(input_shape, n_classes):
    return Sleeper(n_classes)
"""
_EPOCH_SECONDS, _EPOCHS, _WINDOW_SECONDS = 5, 16, 100
_MOST_WORKERS = 48
_CASES = {"small checkpoints": (0, 0.38e9), "100 MB checkpoints": (100e6, 1.15e9)}
"""The bytes of a checkpoint, and about those of a worker."""
_BYTES_BESIDE_WORKERS = 4e9


def measure() -> Iterator[Figure]:
    for name, (checkpoint_bytes, worker_bytes) in _CASES.items():
        room = psutil.virtual_memory().available - _BYTES_BESIDE_WORKERS
        workers = min(_MOST_WORKERS, int(room / worker_bytes))
        with scratch() as directory:
            busy, detail = _busy(directory, workers, checkpoint_bytes)
        yield Figure(f"Busy slots, {name}", 100 * busy, "%", at_least=95, detail=detail)


def _study(directory: Path, checkpoint_bytes: float) -> Path:
    # A checkpoint holds the latest weights and the best, at four bytes a value.
    values, log = int(checkpoint_bytes / 8), str(directory / "slept")
    (directory / "net.py").write_text(_MODEL.format(values=values, seconds=_EPOCH_SECONDS, log=log))
    lr = {"min": 0, "max": 1}
    study = {
        "signal": {"modulations": ["bpsk", "qpsk"], "symbols": 4, "snr_db": 0},
        "frames": {"train": 8, "val": 2, "test": 2},
        "parameters": {"model": "./net.py:build", "epochs": _EPOCHS, "batch_size": 16, "lr": lr},
        "search": {"trials": 1000, "pruner": "none"},
        "seeds": 1,
    }
    return study_file(directory, study)


def _busy(directory: Path, workers: int, checkpoint_bytes: float) -> tuple[float, dict[str, float]]:
    """The fraction of the slots' time that is spent in epochs, from when all have begun."""
    detail: dict[str, float] = {"workers": workers}
    began: list[float] = []

    def tick(campaign: Campaign, capacity: Capacity) -> None:
        if not began and campaign.live - capacity.queued == workers:
            began.extend((time.time() + _EPOCH_SECONDS, time.process_time()))
            psutil.cpu_percent()
        # An epoch is logged when it ends.
        if began and time.time() > began[0] + _WINDOW_SECONDS + _EPOCH_SECONDS:
            files = campaign.store.folder.checkpoints.glob("*.safetensors")
            detail["checkpoint_mb"] = max(path.stat().st_size for path in files) / 1e6
            detail["driver_cores"] = (time.process_time() - began[1]) / (time.time() - began[0])
            detail["machine_cpu_percent"] = psutil.cpu_percent()
            detail["used_gb"] = psutil.virtual_memory().used / 1e9
            raise OutOfTime

    machine = Machine(workers, 0, Machine.here().memory)
    with (
        patch.object(Machine, "here", lambda: machine),
        patch.object(Workload, "memory_bytes", 1e8),
        Crew("local") as crew,
    ):
        path = _study(directory, checkpoint_bytes)
        execute(prepare(path, out=directory, address="local"), crew, tick=tick)
    slept = np.loadtxt(directory / "slept").clip(began[0], began[0] + _WINDOW_SECONDS)
    return float(np.diff(slept).sum()) / (workers * _WINDOW_SECONDS), detail
