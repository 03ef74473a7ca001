"""What this machine has to give."""

import os
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch


@dataclass(frozen=True)
class Machine:
    cpus: int
    gpus: int
    memory: int

    @classmethod
    def here(cls) -> "Machine":
        """Within the limits that `taskset`, a batch system or a container sets."""
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        cpus, memory = cpus or 1, psutil.virtual_memory().total
        if quota := _container_limit("cpu.max"):
            cpus = min(cpus, max(1, quota[0] // quota[1]))
        if limit := _container_limit("memory.max"):
            memory = min(memory, limit[0])
        # A build of torch for CPUs counts no cards, and would leave them idle without a word.
        return cls(cpus, max(torch.cuda.device_count(), torch.cuda._device_count_nvml()), memory)


def is_local(address: str | None) -> bool:
    """`local` asks for a private Ray on this machine, even where the work is too short to need one."""
    return address in (None, "local")


def _container_limit(name: str) -> list[int]:
    path = Path("/sys/fs/cgroup") / name
    words = path.read_text().split() if path.exists() else ["max"]
    return [] if words[0] == "max" else [int(word) for word in words]
