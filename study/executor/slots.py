"""How many runs the cluster has room for, as its nodes come and go."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.executor.workload import Workload
from study.system.machine import is_local

SECONDS_BETWEEN_POLLS = 2.0
_SECONDS_TO_ANSWER = 20.0

_Nodes = dict[str, dict[str, float]]
"""The resources of each, by its id."""


@dataclass(frozen=True)
class Request:
    """What a run asks Ray for."""

    cpus: int
    gpus: float
    memory: float
    avoided: tuple[str, ...] = ()
    """The ids of the nodes on which it is not to run."""

    @property
    def text(self) -> str:
        """
        >>> Request(2, 0.25, 1.5e9).text, Request(1, 0, 0).text
        ('2 CPUs, 0.25 of a GPU, 1.5 GB', '1 CPU')
        """
        parts = ["1 CPU" if self.cpus == 1 else f"{self.cpus} CPUs"]
        if self.gpus:
            parts.append("a GPU" if self.gpus == 1 else f"{self.gpus:g} of a GPU")
        if self.memory:
            parts.append(f"{self.memory / 1e9:.1f} GB")
        return ", ".join(parts)


class Slots:
    """Counts the runs that fit on the cluster at one time, by CPUs, memory and shares of GPUs.

    `shares` are always those of a GPU that the submitted runs have asked for.
    """

    def __init__(self, workload: Workload) -> None:
        self._workload, self._resources = workload, workload.plan.resources
        self._memory = int(workload.memory_bytes)
        self._fractions = {arm: workload.gpu_fraction(arm) for arm in workload.plan.arms}
        self._enlarged: dict[str, float] = {}
        """The shares of the runs for which their arm's was too small."""
        self._listed: _Nodes = {}
        self._polled = -math.inf

    @property
    def _nodes(self) -> _Nodes:
        if time.monotonic() - self._polled >= SECONDS_BETWEEN_POLLS:
            self._listed = {n["NodeID"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
            self._polled = time.monotonic()
        return self._listed

    @property
    def _with_cards(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, node in self._nodes.items() if node.get("GPU")))

    def _request(self, gpus: float, avoided: tuple[str, ...] = ()) -> Request:
        """The estimate of memory is rough, so a run that exceeds every node gets the largest to itself.

        While there is no node, it asks for none: an autoscaler may not know what its nodes will have.
        """
        offered = (node.get("memory", 0) for node in self._suitable(gpus).values())
        memory = min(self._memory, max(offered, default=0))
        return Request(self._resources.cpus, gpus, memory, avoided)

    def _share(self, fraction: float) -> float:
        return fraction if self._resources.gpus or self._with_cards else 0

    def request(self, arm: str, run_id: str, shares: Sequence[float] = ()) -> Request:
        if run_id in self._enlarged and self._with_cards:
            return self._request(self._enlarged[run_id])
        share = self._share(self._fractions[arm])
        if self._may_overflow(share, shares) and not self.cards_take(share, shares, queued=False):
            return self._request(0, self._with_cards)
        return self._request(share)

    def _may_overflow(self, share: float, shares: Sequence[float]) -> bool:
        """Whether the nodes without a card take one more run that would gain from a card."""
        return shares.count(0) < self._with_queue(self._overflow_slots(share))

    def _overflow_slots(self, share: float) -> int:
        """A network that needs a whole card would take days on a CPU, and hold up the study."""
        may = 0 < share < 1 and self._resources.gpus is None
        return self.fitting(self._request(0, self._with_cards)) if may else 0

    def cards_take(self, share: float, shares: Sequence[float], *, queued: bool) -> bool:
        """Whether they have room for one more share: at once, or in the queue."""
        load = 0.0
        for each, count in Counter([*shares, share]).items():
            if each:
                slots = self.wanted(each) if queued else self.fitting(self._request(each))
                load += count / slots if slots else math.inf
        return load < 1 + 1e-9

    def enlarge(self, run_id: str, share: float) -> bool:
        """Give a run that has run out of GPU memory twice the share; False if there is no more."""
        if not 0 < share < 1:
            return False
        self._enlarged[run_id] = min(1, 2 * share)
        return True

    def _suitable(self, gpus: float) -> _Nodes:
        least = {"CPU": self._resources.cpus, "GPU": gpus}
        return {
            name: node
            for name, node in self._nodes.items()
            if all(node.get(kind, 0) >= amount for kind, amount in least.items())
        }

    def fitting(self, request: Request) -> int:
        """How many such runs the nodes that are alive could hold."""
        slots = 0
        for name, node in self._suitable(request.gpus).items():
            limits = [node["CPU"] // request.cpus]
            if request.memory:
                limits.append(node.get("memory", 0) // request.memory)
            if request.gpus:
                limits.append(node["GPU"] * int(1 / request.gpus + 1e-9))
            slots += 0 if name in request.avoided else int(min(limits))
        return slots

    def existing(self) -> int:
        """How many of the study's runs fit on the nodes that are alive."""
        share = self._share(min(self._fractions.values()))
        return self.fitting(self._request(share)) + self._overflow_slots(share)

    def _with_queue(self, slots: int) -> int:
        """On a cluster more are submitted than fit: the autoscaler sees those that wait as demand."""
        return slots if is_local(self._workload.address) else slots + (slots + 1) // 2

    def wanted(self, gpus: float = 0) -> int:
        """How many runs with this share of a GPU to submit at a time."""
        slots = self._with_queue(self.fitting(self._request(gpus)))
        return max(1, min(slots, self._workload.most or slots))

    def arms_with_room(self, shares: Sequence[float]) -> set[str]:
        if len(shares) >= self.wanted():
            return set()
        fitting = {
            fraction
            for fraction in set(self._fractions.values())
            if not (share := self._share(fraction))
            or self.cards_take(share, shares, queued=True)
            or self._may_overflow(share, shares)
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
