"""The walk of docs/cluster.md, on the repository's cluster.yaml. Run by `make test-cluster`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

import pytest
from ray.autoscaler._private.util import validate_config
from ruamel.yaml import YAML

from study import load
from tests.cluster.hosts import ADDRESSES, answers, host, make_bridge
from tests.support import (
    EVERY_EPOCH,
    ROOT,
    assert_each_run_once,
    assert_same_tables,
    drive,
    parameters,
    records,
    started,
    wait_for,
    write_study,
)

EXAMPLE = ROOT / "examples/own-code/study.yaml"
REPEATABLE = ("search.sampler=random", "search.pruner=none")
"""Nothing is pruned, so the order in which they end does not matter."""


@pytest.mark.parametrize("name", ["cluster.yaml", "docs/cluster-aws.yaml"])
def test_cluster_files_fit_rays_schema_and_open_nothing(name):
    config = YAML(typ="safe").load(ROOT / name)
    local = {
        "available_node_types": {"any": {"node_config": {}, "resources": {}}},
        "head_node_type": "any",
    }
    validate_config({**local, "max_workers": 1, "cluster_synced_files": [], **config})
    assert config["auth_mode"] == "token"
    assert "--include-dashboard=false" in config["head_start_ray_commands"][-1]
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"benchmarks"}
    assert packages < set(config["file_mounts"].values())
    assert all((ROOT / path).exists() for path in config["file_mounts"].values())


class Laptop:
    def __init__(self, directory):
        self.directory, self.key, self.file = (
            directory,
            directory / "key",
            directory / "cluster.yaml",
        )
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key], check=True)
        text = (ROOT / "cluster.yaml").read_text()
        for blank, value in {
            "HEAD_ADDRESS": ADDRESSES["head"],
            "WORKER_ADDRESS": ADDRESSES["worker"],
            "ssh_user: USER": "ssh_user: root",
            "# ssh_private_key: ~/.ssh/amcstudy": f"ssh_private_key: {self.key}",
        }.items():
            assert blank in text
            text = text.replace(blank, value)
        self.file.write_text(text)
        unwanted = shutil.ignore_patterns(".*", "results", "tests")
        shutil.copytree(ROOT, directory / "checkout", ignore=unwanted)

    def start(self, command, *arguments):
        own = dict.fromkeys(("HOME", "RAY_TMPDIR", "TMPDIR"), str(self.directory))
        return started(
            Path(sys.executable).with_name("ray"),
            command,
            self.file,
            *arguments,
            cwd=self.directory / "checkout",
            env=os.environ | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def ray(self, command, *arguments):
        with self.start(command, *arguments) as process:
            said = process.communicate()[0]
        assert process.returncode == 0, said
        return said

    def python(self, code):
        """What `code` prints as JSON when it is run on the head, as a driver."""
        script = f"import json, ray; ray.init('auto'); print('=' * 3 + json.dumps({code}))"
        return json.loads(
            self.ray("exec", f'python -c "{script}"').partition("===")[2].splitlines()[0]
        )


@pytest.fixture
def directory():
    # Not under /tmp, of which each host has its own.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        yield Path(path)


@pytest.mark.cluster
def test_a_campaign_survives_its_worker(directory):
    make_bridge()
    laptop, homes = Laptop(directory), {name: directory / name / "home" for name in ADDRESSES}
    # The checkout may be under /tmp, where the hosts could not see it.
    wheels = shutil.copytree(ROOT / ".wheels", directory / "wheels")
    folder = homes["head"] / "results/tiny"
    search = {"trials": 6, "sampler": "random", "pruner": "none"}
    path = write_study(
        directory / "mine", parameters=parameters(epochs=8), search=search, seeds=3, **EVERY_EPOCH
    )

    def runs():
        return list(records(folder).values()) if (folder / "records/plan.json").exists() else []

    def nodes():
        return laptop.python("sum(node['Alive'] for node in ray.nodes())")

    with (
        host("head", directory / "head", laptop.key, wheels),
        host("worker", directory / "worker", laptop.key, wheels) as worker,
    ):
        laptop.ray("up", "--yes")
        laptop.ray("rsync-up", f"{path.parent}/", "mine/")
        wait_for(lambda: nodes() == 2, 900)
        assert answers(ADDRESSES["head"], 6379)
        assert not answers(ADDRESSES["head"], 8265)
        stranger = (
            "RAY_AUTH_TOKEN=wrong timeout 60 python -c \"import ray; ray.init('auto')\" 2>&1; true"
        )
        assert "Authentication" in laptop.ray("exec", stranger)
        pinned = [
            pin
            for pin in (ROOT / "constraints.txt").read_text().split()
            if pin.startswith("optuna==")
        ]
        for home in homes.values():
            assert pinned[0] in subprocess.check_output(
                [home / "amcstudy/.venv/bin/pip", "freeze"], text=True
            )

        source = homes["worker"] / "amcstudy/amccore/streams.py"
        source.write_text(source.read_text() + "\n# edited\n")
        said = laptop.ray("exec", "amcstudy run mine/study.yaml --address auto; echo exit $?")
        assert f"the node {ADDRESSES['worker']} has another version" in said
        assert "exit 2" in said
        assert "worker" not in {run.node for run in runs()}
        laptop.ray("down", "--yes")
        (directory / "checkout/amccore/streams.py").write_text(source.read_text() + "# and again\n")
        laptop.ray("up", "--yes")
        wait_for(lambda: nodes() == 2, 300)
        assert source.read_text().endswith("# and again\n")

        laptop.ray("rsync-up", f"{EXAMPLE.parent}/", "example/")
        overrides = " ".join(f"--set {each}" for each in REPEATABLE)
        laptop.ray("exec", f"amcstudy run example/study.yaml --address auto {overrides}")
        assert not list(homes["worker"].rglob("radio.py"))

        laptop.ray(
            "exec", "nohup setsid -f amcstudy run mine/study.yaml --address auto > run.log 2>&1"
        )
        wait_for(lambda: any(run.node == "worker" and run.status == "complete" for run in runs()))
        assert "pending placement groups" in laptop.ray("exec", "ray status")
        assert "; running" in laptop.ray("exec", "amcstudy status results/tiny")
        (victim,) = wait_for(
            lambda: [
                r
                for r in runs()
                if (r.node, r.status) == ("worker", "running") and len(r.epochs) < 5
            ]
        )
        worker.kill()
        crashes = set()

        def finished():
            crashes.update(run.crashes for run in runs())
            return "Next:" in (homes["head"] / "run.log").read_text()

        wait_for(finished, 600)
        with laptop.start("exec", "--port-forward", 5000, "amcstudy ui results/tiny") as tunnel:
            assert any("Ctrl-C" in line for line in tunnel.stdout)
            assert not answers(ADDRESSES["head"], 5000)
            with urlopen(
                "http://127.0.0.1:5000/api/2.0/mlflow/experiments/get?experiment_id=1"
            ) as page:
                assert json.load(page)["experiment"]["name"] == "tiny"
        laptop.ray("rsync-down", "results/", str(directory / "fetched"))
        laptop.ray("down", "--yes")
        wait_for(lambda: not answers(ADDRESSES["head"], 6379), 60)

    fetched = directory / "fetched/tiny"
    results, resumed = load(fetched), records(fetched)[victim.id]
    assert crashes == {0}
    assert set(results.runs["status"]) == {"complete"}
    assert set(results.runs["node"]) == {"head", "worker"}
    assert (resumed.node, resumed.epochs[: len(victim.epochs)]) == ("head", victim.epochs)
    assert_each_run_once(fetched)
    assert_same_tables(results, drive(path))
    example = load(directory / "fetched/own-code")
    assert set(example.runs["node"]) == {"head", "worker"}
    assert_same_tables(example, drive(EXAMPLE, *REPEATABLE, out=directory / "alone"))
