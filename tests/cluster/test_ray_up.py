"""The walk of docs/cluster.md, on the repository's cluster.yaml. Run by `make test-cluster`."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from ruamel.yaml import YAML

from amccore import Signal, generate
from study import load
from tests.cluster.hosts import ADDRESSES, answers, make_bridge, room_for_hosts
from tests.cluster.lab import Lab
from tests.cluster.slurm import Slurm
from tests.support import (
    EVERY_EPOCH,
    MODEL,
    ROOT,
    assert_each_run_once,
    assert_not_repeated,
    assert_same_tables,
    drive,
    parameters,
    records,
    records_so_far,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.cluster
EXAMPLE = ROOT / "examples/own-code"
REPEATABLE = ("search.sampler=random", "search.pruner=none")
"""Nothing is pruned, so the order in which the runs end does not matter."""
SET = [word for each in REPEATABLE for word in ("--set", each)]
PACED = 'Path.home().joinpath("slow").exists() * 0.1'


@pytest.fixture(scope="module")
def lab():
    make_bridge()
    with room_for_hosts() as path, Lab(path) as made:
        for name in ADDRESSES:
            made.boot(name)
        made.ray("up", "--yes")
        made.wait_for_the_worker()
        yield made
        made.ray("down", "--yes")
        wait_for(lambda: not answers(ADDRESSES["head"], 6379), 60)


def own_study(directory):
    """A model in two files, and a data set of several pieces. It is slow where ~/slow exists."""
    path = write_study(directory, parameters=parameters(epochs=10), **EVERY_EPOCH)
    layers, _, build = MODEL.replace('float(os.environ.get("PAUSE", 0))', PACED).partition(
        "def build"
    )
    (directory / "layers.py").write_text(layers)
    (directory / "net.py").write_text(f"from layers import Net\n\ndef build{build}")
    frames = generate(Signal(modulations=["bpsk", "qpsk", "4ask"], symbols=64, snr_db=10), 100)
    ballast = np.random.default_rng(0).bytes(70_000_000)
    np.savez(directory / "my data.npz", X=frames.iq[:, 0], y=frames.labels, ballast=ballast)
    study = json.loads(path.read_text()) | dict.fromkeys(["signal", "frames", "test"])
    path.write_text(json.dumps(study | {"dataset": "my data.npz", "search": {"trials": 9}}))
    return path


def test_the_cluster_is_closed_and_pinned(lab):
    assert answers(ADDRESSES["head"], 6379)
    assert not answers(ADDRESSES["head"], 8265)
    stranger = (
        "RAY_AUTH_TOKEN=wrong timeout 60 python -c \"import ray; ray.init('auto')\" 2>&1; true"
    )
    assert "Authentication" in lab.ray("exec", stranger)
    pins = (ROOT / "constraints.txt").read_text().split()
    (pinned,) = (pin for pin in pins if pin.startswith("optuna=="))
    for home in lab.homes.values():
        assert pinned in subprocess.check_output(
            [home / "amcstudy/.venv/bin/pip", "freeze"], text=True
        )


def test_a_campaign_outlives_its_client_its_worker_and_its_head(lab, tmp_path):
    path, folder = own_study(tmp_path / "mine"), tmp_path / "results/tiny"
    on_head = lab.homes["head"] / "results/tiny"
    command = ("amcstudy", "run", path, *SET, "--cluster", lab.file)

    def runs(where, **wanted):
        found = records_so_far(where).values()
        return [run for run in found if wanted.items() <= vars(run).items()]

    for home in lab.homes.values():
        (home / "slow").touch()
    with lab.start(*command, cwd=tmp_path):
        wait_for(lambda: runs(folder, node="worker", status="complete"))
        assert "; running" in lab.run("amcstudy", "status", folder)
        assert "trial0" in lab.run("amcstudy", "query", folder, "--sql", "SELECT run_id FROM runs")
    before = len(runs(on_head, status="complete"))
    wait_for(lambda: len(runs(on_head, status="complete")) > before)
    assert len(list(lab.homes["worker"].rglob("my data.npz"))) == 1
    assert not list(lab.homes["worker"].glob("**/sources/layers.py"))

    with lab.start(*command, cwd=tmp_path) as client:
        assert any("Attached to it" in line for line in client.stdout)
        (victim,) = wait_for(
            lambda: [r for r in runs(on_head, node="worker", status="running") if len(r.epochs) < 5]
        )
        lab.kill("worker")
        wait_for(lambda: runs(folder, id=victim.id, node="head"))
        lab.destroy("head")
        lab.boot("head")
        assert "`ray up`" in client.communicate()[0]
        assert client.returncode == 1
    copied = records(folder)
    assert 0 < len(runs(folder, status="complete")) < 11
    assert any(run.checkpoint for run in copied.values())

    (lab.homes["worker"] / "slow").unlink()
    lab.boot("worker")
    lab.ray("down", "--yes")
    lab.ray("up", "--yes")
    assert "11/11 runs ended (11 complete); finished" in lab.run(*command, cwd=tmp_path)
    assert_not_repeated(copied | {victim.id: victim}, folder)
    assert {run.crashes for run in records(folder).values()} == {0}
    assert_each_run_once(folder)
    assert_same_tables(load(folder), drive(path, *REPEATABLE))


def test_one_command_starts_several_studies_at_once(lab, tmp_path):
    paths = [
        write_study(tmp_path / name, name=name, parameters=parameters(lr=0.05)) for name in "ab"
    ]
    said = lab.run("amcstudy", "run", *paths, "--cluster", lab.file, cwd=tmp_path)
    assert (
        said.rindex("Started on")
        < said.index("a: 2/2 runs ended")
        < said.index("b: 2/2 runs ended")
    )
    for name in "ab":
        assert_each_run_once(tmp_path / "results" / name)


def test_a_node_with_other_code_gets_no_work(lab, tmp_path):
    lab.wait_for_the_worker()
    source = lab.homes["worker"] / "amcstudy/amccore/streams.py"
    source.write_text((text := source.read_text()) + "\n# edited\n")
    path = write_study(tmp_path, name="other", parameters=parameters(epochs=500))
    said = lab.run("amcstudy", "run", path, "--cluster", lab.file, code=2, cwd=tmp_path)
    source.write_text(text)
    assert f"the node {ADDRESSES['worker']} has another version" in said
    assert "worker" not in {run.node for run in records(tmp_path / "results/other").values()}


def test_a_ray_job_joins_the_cluster_and_leaves_its_results_at_home(lab, tmp_path):
    lab.file.write_text(lab.file.read_text().replace("dashboard=false", "dashboard=true"))
    lab.ray("up", "--yes", "--restart-only")
    lab.wait_for_the_worker()
    assert not answers(ADDRESSES["head"], 8265)
    shutil.copytree(EXAMPLE, lab.homes["head"] / "mine")
    entrypoint = " ".join(["amcstudy", "run", "study.yaml", *SET])
    assert "succeeded" in lab.ray("exec", f"ray job submit --working-dir mine -- {entrypoint}")
    results = load(lab.homes["head"] / "results/own-code")
    assert set(results.runs["node"]) == {"head", "worker"}
    assert_same_tables(results, drive(EXAMPLE / "study.yaml", *REPEATABLE, out=tmp_path))

    entrypoint = YAML(typ="safe").load(ROOT / "examples/kuberay.yaml")["spec"]["entrypoint"]
    study = write_study(lab.homes["head"] / "study", parameters=parameters(lr=0.05))
    entrypoint = entrypoint.replace("/study/study.yaml", str(study))
    entrypoint = entrypoint.replace("s3://BUCKET", str(study.parent))
    assert "succeeded" in lab.ray("exec", f"ray job submit -- {entrypoint}")
    assert [run.status for run in records(study.parent / "studies/tiny").values()] == 2 * [
        "complete"
    ]


def test_the_sbatch_example_resumes_after_a_requeue_and_spares_another_ray(lab):
    slurm, folder = Slurm(lab), lab.directory / "results/tiny"
    path = write_study(lab.directory / "batch", parameters=parameters(epochs=8), **EVERY_EPOCH)
    small = "--cpus-per-task=1 --mem=3G"
    job = slurm.run(
        f"PAUSE=0.1 sbatch --parsable {small} checkout/examples/slurm.sbatch {path} {' '.join(SET)}"
    )
    log = lab.directory / f"slurm-{job}.out"

    def state():
        return slurm.run(f"squeue --noheader --states=all --jobs={job} --format=%T")

    wait_for(lambda: {run.node for run in records_so_far(folder).values()} >= {"head", "worker"})
    slurm.run(f"scancel --batch --signal=USR1 {job}")
    wait_for(lambda: state() == "PENDING")
    before = records(folder)
    assert any(run.status == "running" for run in before.values())
    # SLURM would let a requeued job wait for two minutes.
    slurm.run(f"scontrol update JobId={job} StartTime=now")
    wait_for(lambda: state() in ("COMPLETED", "FAILED"), 400)
    assert state() == "COMPLETED", log.read_text()
    assert_not_repeated(before, folder)
    assert_each_run_once(folder)
    lab.wait_for_the_worker()
    for name in ADDRESSES:
        wait_for(lambda name=name: "/tmp/amc-" not in slurm.run("ps -eo args", name), 30)
