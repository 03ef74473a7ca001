"""What a scheduler's jobs ask of the machines."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from study.planning.estimate import PROCESS_BYTES, RunCost
from study.plugins.components import gains_from_gpu
from study.storage.plan import Plan, Resources
from study.system.machine import Machine, is_local

_SMALL_RUN_BYTES = 1e9
_SMALL_RUN_GPU_FRACTION = 0.25
"""A small network leaves a GPU mostly idle, so four of them share one."""


@dataclass(frozen=True)
class Workload:
    plan: Plan
    costs: Mapping[str, RunCost]
    """By arm, where they have been estimated."""
    address: str | None
    seconds: float = 0
    """Of all runs together, as estimated for this machine."""

    @cached_property
    def local_slots(self) -> int:
        """How many runs this machine has the cores and the memory for, if the study allows as many."""
        machine, resources = Machine.here(), self.plan.resources
        slots = min(machine.cpus // resources.cpus, int(machine.memory / self.memory_bytes))
        return max(1, min(slots, resources.concurrent or slots))

    @property
    def most(self) -> int | None:
        """Runs at a time."""
        return self.local_slots if is_local(self.address) else self.plan.resources.concurrent

    @property
    def memory_bytes(self) -> float:
        """For one run. All ask for the same, since Ray reuses an actor only for an equal request."""
        return max((each.memory_bytes for each in self.costs.values()), default=PROCESS_BYTES)

    def gpu_fraction(self, arm: str) -> float:
        """The share of a card that a run of the arm takes at first, if there are any cards."""
        if not gains_from_gpu(self.plan.arms[arm].model):
            return 0
        if self.plan.resources.gpus is not None:
            return self.plan.resources.gpus
        is_large = arm in self.costs and self.costs[arm].activation_bytes >= _SMALL_RUN_BYTES
        return 1 if is_large else _SMALL_RUN_GPU_FRACTION


def shortage(resources: Resources) -> tuple[str, str] | None:
    """The key for which one run asks more than this machine has, and a message that says so."""
    machine = Machine.here()
    for key in ("cpus", "gpus"):
        asked, present = getattr(resources, key) or 0, getattr(machine, key)
        if asked > present:
            return key, f"each run asks for {asked:g}, and this machine has {present}"
    return None
