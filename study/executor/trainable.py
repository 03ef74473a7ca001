"""The Tune trainable: an actor that has one job after another done, each in a fork of itself."""

import pickle
import socket
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from study.system.version import FINGERPRINT
from study.worker.isolation import isolated
from study.worker.messages import Message, Unfit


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
    """Each step gives one of the job's reports."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        bundle = {"CPU": config["cpus"], "GPU": config["gpus"], "memory": config["memory"]}
        if not config["avoided"]:
            return tune.PlacementGroupFactory([bundle])
        elsewhere = {"ray.io/node-id": f"!in({','.join(config['avoided'])})"}
        return tune.PlacementGroupFactory([bundle], bundle_label_selector=[elsewhere])

    def setup(self, config: dict[str, Any]) -> None:
        self._steps = self._do(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._steps.close()
        self.setup(new_config)
        return True

    def cleanup(self) -> None:
        self._steps.close()

    def step(self) -> dict[str, Any]:
        return {"parcel": Parcel(next(self._steps))}

    @staticmethod
    def _do(config: dict[str, Any]) -> Generator[Greeting | Message]:
        # The job stays pickled until the driver has seen that this node has the same code.
        node_id = ray.get_runtime_context().get_node_id()
        yield Greeting(node_id, ray.util.get_node_ip_address(), FINGERPRINT)
        job, resources, delivery = pickle.loads(config["job"].take())
        try:
            job = job if delivery is None else delivery.for_this_node(job)
        except OSError as error:
            advice = "Fix that, and run the same command to resume"
            yield Unfit(f"{socket.gethostname()} cannot get a copy of {error}. {advice}")
            return
        yield from isolated(job, resources, gpus=config["gpus"])
