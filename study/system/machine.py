"""What this machine has to give."""

from dataclasses import dataclass

import torch

from study.system.limits import usable_cpus, usable_memory


@dataclass(frozen=True)
class Machine:
    cpus: int
    gpus: int
    memory: int

    @classmethod
    def here(cls) -> "Machine":
        """Within the limits that `taskset`, a batch system or a container sets."""
        # A build of torch for CPUs counts no cards, and would leave them idle without a word.
        gpus = max(torch.cuda.device_count(), torch.cuda._device_count_nvml())
        return cls(usable_cpus(), gpus, usable_memory())


def is_local(address: str | None) -> bool:
    """`local` asks for a private Ray on this machine, even where the work is too short to need one."""
    return address in (None, "local")
