"""What a scheduler's jobs ask of the machines."""

from collections.abc import Mapping
from dataclasses import dataclass

from study.planning.estimate import PROCESS_BYTES, RunCost
from study.plugins.components import gains_from_gpu
from study.storage.plan import Plan

_SMALL_RUN_BYTES = 1e9
_SMALL_RUN_GPU_FRACTION = 0.25
"""A small network leaves a GPU mostly idle, so four of them share one."""


@dataclass(frozen=True)
class Workload:
    plan: Plan
    costs: Mapping[str, RunCost]
    """By arm, where they have been estimated."""
    address: str | None
    most: int | None
    """Runs at a time."""
    seconds: float
    """As estimated for this machine, with `most` runs at a time."""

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
