"""Real Ray clusters whose nodes are processes of this machine. Run by `make test-cluster`."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from ray.cluster_utils import AutoscalingCluster, Cluster

from tests.cluster.hosts import make_bridge
from tests.support import (
    AMCSTUDY,
    amcstudy,
    parameters,
    records,
    records_so_far,
    started,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.cluster
SMALL = {"object_store_memory": 10**8}
WITH_A_MADE_UP_CARD = """
import json, sys, ray, study

log = sys.argv[2] + "/placed"

def prepare_worker():
    from study.executor import trainable
    from study.worker.isolation import isolated

    def noting(job, resources, gpus):
        with open(log, "a") as file:
            print(json.dumps([ray.get_runtime_context().get_node_id(), gpus]), file=file)
        return isolated(job, resources, gpus=0)

    trainable.isolated = noting

ray.init(sys.argv[3], runtime_env={"worker_process_setup_hook": prepare_worker})
study.run(sys.argv[1], out=sys.argv[2], address=sys.argv[3])
"""


@pytest.fixture(autouse=True)
def _surroundings(monkeypatch):
    make_bridge()
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        for name in ("HOME", "RAY_TMPDIR"):
            monkeypatch.setenv(name, home)
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("PAUSE", "0.1")
        yield


@contextmanager
def cluster_with(**head):
    cluster = Cluster(
        initialize_head=True, head_node_args=SMALL | {"include_dashboard": False} | head
    )
    try:
        yield cluster
    finally:
        cluster.shutdown()


def seeds_of(directory, count, **changes):
    return write_study(directory, parameters=parameters(lr=0.05), seeds=count, **changes)


def complete(folder):
    return sum(run.status == "complete" for run in records_so_far(folder).values())


class Autoscaled(AutoscalingCluster):
    """Ray's own reads a file that its wheel lacks. So does its newer autoscaler, with this provider."""

    def _generate_config(self, head_resources, worker_node_types, autoscaler_v2):
        flags = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
        provider = {"type": "fake_multinode", **dict.fromkeys(flags, True)}
        head = {"resources": head_resources, "node_config": {}, "max_workers": 0}
        lists = ("initialization", "setup", "head_setup", "worker_setup")
        return {
            "cluster_name": "grown",
            "provider": provider,
            "max_workers": 2,
            "head_node_type": "ray.head.default",
            "available_node_types": {"ray.head.default": head, **worker_node_types},
            "auth": {},
            "docker": {},
            "file_mounts": {},
            "cluster_synced_files": [],
            "idle_timeout_minutes": 5,
            **{f"{each}_commands": [] for each in (*lists, "head_start_ray", "worker_start_ray")},
        }


def test_a_cluster_without_workers_grows_from_zero(tmp_path):
    """As on most clouds, the autoscaler is not told how much memory a node will have."""
    kind = {"resources": {"CPU": 1, **SMALL}, "node_config": {}, "min_workers": 0, "max_workers": 2}
    cluster = Autoscaled({"CPU": 0, **SMALL}, {"cpu": kind})
    cluster.start(override_env={"RAY_enable_autoscaler_v2": "0"})
    try:
        amcstudy("run", seeds_of(tmp_path, 2), "--out", tmp_path, "--address", "auto", timeout=120)
    finally:
        cluster.shutdown()
    assert complete(tmp_path / "tiny") == 2


def test_nodes_with_and_without_a_card_both_work_and_either_may_go(tmp_path):
    def placed():
        lines = (
            (tmp_path / "placed").read_text().splitlines() if complete(tmp_path / "tiny") else []
        )
        return [tuple(json.loads(line)) for line in lines]

    with cluster_with(num_cpus=0) as cluster:
        plain = cluster.add_node(num_cpus=1, **SMALL)
        card = cluster.add_node(num_cpus=1, num_gpus=1, **SMALL)
        words = (seeds_of(tmp_path, 9), tmp_path, cluster.address)
        with started(sys.executable, "-c", WITH_A_MADE_UP_CARD, *words) as driver:
            wait_for(lambda: len(placed()) >= 4)
            assert set(placed()) == {(plain.node_id, 0), (card.node_id, 0.25)}
            cluster.remove_node(card, allow_graceful=False)
            assert driver.wait(240) == 0
    assert complete(tmp_path / "tiny") == 9


def test_a_later_study_gets_its_part_and_one_that_cannot_run_says_why(tmp_path):
    def driver(name, seeds, **changes):
        path = seeds_of(tmp_path / name, seeds, name=name, **changes)
        options = ("--out", tmp_path / "results", "--progress-to", tmp_path / name / "progress")
        env = os.environ | {"RAY_ADDRESS": cluster.address}
        return started(AMCSTUDY, "run", path, *options, env=env, stdout=subprocess.DEVNULL)

    def says(name, words):
        return (file := tmp_path / name / "progress").exists() and words in file.read_text()

    with (
        cluster_with(num_cpus=2) as cluster,
        driver("long", 500) as long,
        driver("large", 1, resources={"cpus": 3}),
    ):
        wait_for(lambda: says("large", "waiting: no node has what a run needs (3 CPUs)"))
        wait_for(lambda: says("long", "2 running"))
        with driver("short", 2) as short:
            wait_for(lambda: says("short", "waiting: other"))
            assert short.wait(180) == 0
        wait_for(lambda: says("long", "2 running"))
        assert long.poll() is None
    assert {run.crashes for run in records(tmp_path / "results/long").values()} == {0}
