"""How many runs the cluster has room for, as its nodes come and go."""

import time
from collections.abc import Mapping

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.storage.plan import Resources

_SECONDS_BETWEEN_POLLS = 2.0
_SECONDS_TO_ANSWER = 20.0


class Slots:
    """Counts the runs that fit on the cluster at one time."""

    def __init__(
        self, resources: Resources, gpu_fractions: Mapping[str, float], *, grows: bool
    ) -> None:
        """`gpu_fractions` is each arm's default fraction of a GPU; `grows` is whether nodes may join."""
        self._resources, self._gpu_fractions, self._grows = resources, gpu_fractions, grows
        self._least_fraction = resources.gpus or min(gpu_fractions.values())
        self._nodes: list[dict[str, float]] = []
        self._polled = -_SECONDS_BETWEEN_POLLS

    def _uses_gpus(self) -> bool:
        if self._resources.gpus is None:
            return any(node.get("GPU") for node in self._nodes)
        return self._resources.gpus > 0

    def request(self, arm: str) -> dict[str, float]:
        """Return the CPUs and GPUs to ask Ray for, for one run of `arm`."""
        fraction = self._resources.gpus or self._gpu_fractions[arm]
        return {"cpus": self._resources.cpus, "gpus": fraction if self._uses_gpus() else 0}

    def existing(self) -> int:
        """Return how many runs fit on the nodes that are alive."""
        if time.monotonic() - self._polled >= _SECONDS_BETWEEN_POLLS:
            self._nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self._polled = time.monotonic()
        slots = 0
        for node in self._nodes:
            fit = int(node.get("CPU", 0)) // self._resources.cpus
            if self._uses_gpus():
                fit = min(fit, int(node.get("GPU", 0)) * int(1 / self._least_fraction + 1e-9))
            slots += fit
        return slots

    def wanted(self) -> int:
        """Return how many runs to submit at a time.

        On a cluster this is more than fit, because the autoscaler sees those that wait as demand.
        """
        slots = self.existing()
        slots += max(1, slots // 2) if self._grows else 0
        return max(1, min(slots, self._resources.concurrent or slots))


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
