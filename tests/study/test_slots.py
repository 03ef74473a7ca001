"""Which runs are given CPUs, memory and shares of GPUs. The nodes are made up; the jobs are real."""

import pickle
from collections import Counter
from dataclasses import replace

import pytest

from study import load
from study.driver.running import driving, prepare
from study.executor import dispatcher as dispatching
from study.executor import slots
from study.executor.dispatcher import Dispatcher
from study.executor.trainable import Parcel
from study.executor.workload import Workload
from study.worker.job import work
from tests.support import EVERY_EPOCH, assert_same_tables, drive, parameters, plan_of, write_study

CPU, GPU = {"CPU": 4.0, "memory": 16e9}, {"CPU": 8.0, "GPU": 1.0, "memory": 32e9}


@pytest.fixture
def cluster_of(monkeypatch):
    def make(nodes, plan, costs=(), address="local"):
        def listed():
            alive = ({"NodeID": str(n), "Resources": each} for n, each in enumerate(nodes))
            return [*(each | {"Alive": True} for each in alive), {"Alive": False, "Resources": GPU}]

        monkeypatch.setattr(slots.ray, "nodes", listed)
        monkeypatch.setattr(Workload, "local_slots", 1000)
        return slots.Slots(Workload(plan, dict(costs), address))

    return make


@pytest.mark.parametrize(
    ("nodes", "resources", "existing", "gpus"),
    [
        ([CPU, CPU], {}, 8, 0),
        ([CPU, CPU], {"cpus": 3}, 2, 0),
        ([CPU, GPU], {}, 8, 0.25),
        ([CPU, GPU], {"gpus": 0.25}, 4, 0.25),
        ([CPU, GPU], {"gpus": 0}, 12, 0),
        ([GPU, GPU], {"gpus": 0.1}, 16, 0.1),
        ([CPU], {"gpus": 1}, 0, 1),
    ],
)
def test_slots_follow_the_living_nodes(cluster_of, tmp_path, nodes, resources, existing, gpus):
    plan = plan_of(write_study(tmp_path, resources=resources))
    cluster = cluster_of(nodes, plan, address="auto")
    assert (cluster.existing(), cluster.request(*plan.arms, "run").gpus) == (existing, gpus)
    assert cluster.wanted() > existing


@pytest.mark.parametrize(("data", "existing", "asked"), [(5e9, 2 + 5, 5.6e9), (99e9, 1, 32e9)])
def test_runs_ask_for_memory_but_never_for_more_than_a_node_has(
    cluster_of, tmp_path, data, existing, asked
):
    prepared = prepare(write_study(tmp_path, resources={"gpus": 0}), out=tmp_path)
    costs = {arm: replace(cost, data_bytes=data) for arm, cost in prepared.estimates.items()}
    cluster = cluster_of([CPU, GPU], prepared.plan, costs)
    assert cluster.existing() == existing
    assert cluster.request(*costs, "run").memory == pytest.approx(asked, rel=1e-2)


@pytest.mark.parametrize("lr", [0.01, {"min": 0.01, "max": 0.1}])
def test_a_full_card_leaves_no_core_idle(cluster_of, tmp_path, lr):
    methods = {"net": {"model": "cnn", "width": 0.1}, "small": {"model": "pointset"}}
    sizes = {"seeds": 9, "search": {"trials": 9}, "resources": {"gpus": 0.5}}
    path = write_study(tmp_path, parameters={"lr": lr}, methods=methods, **sizes)
    with driving(prepare(path, out=tmp_path, address="auto")) as campaign:
        dispatcher = Dispatcher(campaign, cluster_of([GPU], campaign.plan), lambda _: None)
        configs = list(filter(None, map(dispatcher.suggest, map(str, range(20)))))
    given = [(pickle.loads(each["job"].take())[0].model.name, each["gpus"]) for each in configs]
    assert sorted(given) == 2 * [("cnn", 0.5)] + 6 * [("pointset", 0)]


GREEDY = """
import os
import torch
from torch import nn

class Greedy(nn.Linear):
    steps = 0

    def forward(self, x):
        self.steps += self.training
        if self.steps > 8 and float(os.environ.get("SHARE", 9)) < float(os.environ["NEEDS"]):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return super().forward(x.flatten(1))

def build(input_shape, n_classes):
    return Greedy(128, n_classes)
"""


@pytest.mark.parametrize(
    ("node", "needs", "shares", "status"),
    [
        (GPU, 0.4, [0.25, 0.5], "complete"),
        (GPU, 2, [0.25, 0.5, 1], "failed"),
        (CPU, 2, [0], "failed"),
    ],
)
def test_a_run_that_lacks_memory_resumes_on_a_larger_share(
    cluster_of, tmp_path, monkeypatch, node, needs, shares, status
):
    (tmp_path / "net.py").write_text(GREEDY)
    monkeypatch.setenv("NEEDS", str(needs))
    path = write_study(tmp_path, parameters=parameters(lr=0.05, epochs=9), seeds=1, **EVERY_EPOCH)
    given = []
    with driving(prepare(path, out=tmp_path)) as campaign:
        dispatcher = Dispatcher(campaign, cluster_of([node], campaign.plan), lambda _: None)
        while isinstance(config := dispatcher.suggest("trial"), dict):
            given.append(config["gpus"])
            monkeypatch.setenv("SHARE", str(config["gpus"]))
            for report in work(pickle.loads(config["job"].take())[0]):
                dispatcher.receive("trial", Parcel(report))
    results = load(tmp_path / "tiny")
    assert (given, list(results.runs["status"])) == (shares, [status])
    if status == "complete":
        assert_same_tables(results, drive(path))


def submitted(dispatcher, names=range(40)):
    configs = {str(name): dispatcher.suggest(str(name)) for name in names}
    return {name: config for name, config in configs.items() if config}


@pytest.mark.parametrize(
    ("activations", "requests"),
    [(1e6, {(0.25, ()): 6, (0, ("1",)): 6}), (2e9, {(1, ()): 2})],
)
def test_small_networks_overflow_to_the_nodes_without_a_card(
    cluster_of, tmp_path, activations, requests
):
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=30)
    prepared = prepare(path, out=tmp_path, address="auto")
    costs = {arm: replace(c, activation_bytes=activations) for arm, c in prepared.estimates.items()}
    with driving(prepared) as campaign:
        cluster = cluster_of([CPU, GPU], campaign.plan, costs, "auto")
        configs = list(submitted(Dispatcher(campaign, cluster, lambda _: None)).values())
    assert Counter((each["gpus"], each["avoided"]) for each in configs) == requests
    assert configs[0]["gpus"]


def test_a_run_that_was_asked_for_before_there_were_nodes_gets_the_card_that_comes(
    cluster_of, tmp_path, monkeypatch
):
    for module in (slots, dispatching):
        monkeypatch.setattr(module, "SECONDS_BETWEEN_POLLS", 0)
    path, nodes, seen = write_study(tmp_path), [], []
    with driving(prepare(path, out=tmp_path, address="auto")) as campaign:
        cluster = cluster_of(nodes, campaign.plan, address="auto")
        dispatcher = Dispatcher(campaign, cluster, seen.append)
        (first,) = submitted(dispatcher).values()
        assert (first["gpus"], first["memory"]) == (0, 0)
        assert seen[-1].obstacle == "no node has what a run needs (1 CPU)"
        assert dispatcher.review(["0"], has_workers=False) == []
        nodes.append(GPU)
        assert dispatcher.review(["0"], has_workers=False) == ["0"]
        assert [each["gpus"] for each in submitted(dispatcher).values()] == 3 * [0.25]
