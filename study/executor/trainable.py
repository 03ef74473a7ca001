"""The Tune trainable: an actor that does one job after another."""

import pickle
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray import tune

from amccore.hardware import best_device
from study.version import FINGERPRINT
from study.worker.job import work
from study.worker.messages import Report


class Parcel:
    """Carries a job or a report past Tune, which copies, logs and keeps every config and result.

    The receiver takes the content out, so what Tune keeps is empty.
    """

    def __init__(self, content: Any) -> None:
        self._content = content

    def __deepcopy__(self, memo: object) -> "Parcel":
        return self

    def take(self) -> Any:
        content, self._content = self._content, None
        return content


@dataclass(frozen=True)
class Greeting:
    """A job's first result: where it has landed."""

    node_id: str
    address: str
    fingerprint: str


class Worker(tune.Trainable):
    """Each step gives one report, so no work goes on while a report is not yet committed."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"CPU": config["cpus"], "GPU": config["gpus"]}])

    def setup(self, config: dict[str, Any]) -> None:
        self._steps = self._do(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._steps.close()
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        return {"parcel": Parcel(next(self._steps))}

    @staticmethod
    def _do(config: dict[str, Any]) -> Generator[Greeting | Report]:
        # The job stays pickled until the driver has seen that this node has the same code.
        node_id = ray.get_runtime_context().get_node_id()
        yield Greeting(node_id, ray.util.get_node_ip_address(), FINGERPRINT)
        torch.set_num_threads(config["cpus"])
        job = pickle.loads(config["job"].take())
        yield from work(job, best_device() if config["gpus"] else "cpu")
