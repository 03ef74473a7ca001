"""How many runs the cluster has room for, as its nodes come and go."""

import math
import time
from collections import Counter
from collections.abc import Sequence

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.executor.workload import Workload
from study.system.machine import is_local

_SECONDS_BETWEEN_POLLS = 2.0
_SECONDS_TO_ANSWER = 20.0


class Slots:
    """Counts the runs that fit on the cluster at one time, by CPUs, memory and shares of GPUs."""

    def __init__(self, workload: Workload) -> None:
        self._workload, self._resources = workload, workload.plan.resources
        self._memory = int(workload.memory_bytes)
        self._fractions = {arm: workload.gpu_fraction(arm) for arm in workload.plan.arms}
        self._enlarged: dict[str, float] = {}
        """The shares of the runs for which their arm's was too small."""
        self._listed: list[dict[str, float]] = []
        self._polled = -math.inf

    @property
    def _nodes(self) -> list[dict[str, float]]:
        if time.monotonic() - self._polled >= _SECONDS_BETWEEN_POLLS:
            self._listed = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self._polled = time.monotonic()
        return self._listed

    def _share(self, fraction: float) -> float:
        has_gpus = self._resources.gpus or any(node.get("GPU") for node in self._nodes)
        return fraction if has_gpus else 0

    def request(self, arm: str, run_id: str) -> dict[str, float]:
        """What to ask Ray for."""
        gpus = self._enlarged.get(run_id, self._share(self._fractions[arm]))
        return {"cpus": self._resources.cpus, "gpus": gpus, "memory": self._memory_request(gpus)}

    def enlarge(self, run_id: str, share: float) -> bool:
        """Give a run that has run out of GPU memory twice the share; False if there is no more."""
        if not 0 < share < 1:
            return False
        self._enlarged[run_id] = min(1, 2 * share)
        return True

    def _suitable(self, gpus: float) -> list[dict[str, float]]:
        least = {"CPU": self._resources.cpus, "GPU": gpus}
        return [node for node in self._nodes if all(node.get(k, 0) >= n for k, n in least.items())]

    def _memory_request(self, gpus: float) -> float:
        """The estimate is rough, so a run that exceeds every node gets the largest to itself."""
        offered = (node.get("memory", 0) for node in self._suitable(gpus))
        return min(self._memory, max(offered, default=self._memory))

    def _fitting(self, gpus: float) -> int:
        slots, memory = 0, self._memory_request(gpus)
        for node in self._suitable(gpus):
            limits = [node["CPU"] // self._resources.cpus]
            if memory:
                limits.append(node.get("memory", 0) // memory)
            if gpus:
                limits.append(node["GPU"] * int(1 / gpus + 1e-9))
            slots += int(min(limits))
        return slots

    def existing(self) -> int:
        """How many runs fit on the nodes that are alive."""
        return self._fitting(self._share(min(self._fractions.values())))

    def wanted(self, gpus: float = 0) -> int:
        """How many runs with this share of a GPU to submit at a time.

        On a cluster this is more than fit, because the autoscaler sees those that wait as demand.
        """
        slots = self._fitting(gpus)
        slots += 0 if is_local(self._workload.address) else max(1, slots // 2)
        return max(1, min(slots, self._workload.most or slots))

    def arms_with_room(self, shares: Sequence[float]) -> set[str]:
        """Beside the submitted runs, which have these shares of a GPU."""
        if len(shares) >= self.wanted():
            return set()
        load = sum(count / self.wanted(share) for share, count in Counter(shares).items() if share)
        fitting = {
            fraction
            for fraction in set(self._fractions.values())
            if not (share := self._share(fraction)) or load + 1 / self.wanted(share) < 1 + 1e-9
        }
        return {arm for arm, fraction in self._fractions.items() if fraction in fitting}


def node_answers(node_id: str) -> bool:
    """Return whether a node runs a trivial task; Ray lists a dead node as alive for a while."""
    here = NodeAffinitySchedulingStrategy(node_id, soft=False)
    task = ray.remote(lambda: True).options(num_cpus=0, max_retries=0, scheduling_strategy=here)
    ping = task.remote()
    try:
        return bool(ray.get(ping, timeout=_SECONDS_TO_ANSWER))
    except ray.exceptions.RayError:
        ray.cancel(ping)
        return False
