"""A real driver is killed, interrupted and starved of disk. The long ones need `make test-faults`."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from study import load
from tests.support import (
    AMCSTUDY,
    EACH_EXECUTOR,
    EVERY_EPOCH,
    EXECUTORS,
    amcstudy,
    ask,
    assert_each_run_once,
    assert_same_tables,
    drive,
    lives,
    need,
    parameters,
    records,
    started,
    wait_for,
    write_study,
)

SERIAL = {"resources": {"concurrent": 1, "checkpoint_seconds": 0}}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def epochs(folder):
    if not (folder / "records/plan.json").exists():
        return {}
    return {name: run.epochs for name, run in records(folder).items()}


def assert_kept(before, folder):
    """Epochs hold their duration, so one that was trained again would differ."""
    after = epochs(folder)
    assert all(after[name][: len(done)] == done for name, done in before.items())
    return after


def wait_for_an_epoch(folder):
    def count():
        return sum(map(len, epochs(folder).values()))

    before = count()
    wait_for(lambda: count() > before)


@pytest.mark.faults
def test_a_driver_killed_at_each_kind_of_commit_ends_as_an_unbroken_one(tmp_path):
    """test_folder.py stops a study at every single commit, without Ray."""
    path = write_study(
        tmp_path, parameters=parameters(epochs=2), search={"trials": 2}, seeds=1, **SERIAL
    )
    seen, folder, kept = tmp_path / "seen", tmp_path / "killed/tiny", {}
    seen.touch()
    doomed = [sys.executable, Path(__file__).with_name("doomed.py"), seen]
    while code := subprocess.call([*doomed, "run", path, "--out", folder.parent], **QUIET):
        assert code == -signal.SIGKILL
        kept = assert_kept(kept, folder)
    assert_kept(kept, folder)
    points = seen.read_text().splitlines()
    assert {"records/plan.json", "checkpoints/", "tiny/report.html"} < set(points)
    assert sum(point.startswith(("trial", "final")) for point in points) == 3 + 5
    assert_each_run_once(folder)
    assert_same_tables(load(folder), drive(path))


@pytest.mark.faults
@pytest.mark.parametrize("concurrent", [1, 2])
def test_a_driver_killed_at_random_moments(tmp_path, concurrent):
    """With Ray and without it by turns, and with runs that lose the epochs after a checkpoint."""
    resources = {"concurrent": concurrent, "checkpoint_seconds": 3}
    sizes = {"search": {"trials": 9}, "seeds": 6, "resources": resources}
    path = write_study(tmp_path, parameters=parameters(epochs=5), **sizes)
    folder, kept, rng = tmp_path / "killed/tiny", {}, random.Random(concurrent)
    env = os.environ | {"PAUSE": str(0.25 * concurrent)}
    for executor in 5 * list(EXECUTORS.values()):
        command = (AMCSTUDY, "run", path, "--out", folder.parent, *executor)
        with started(*command, env=env, **QUIET) as driver:
            if rng.random() < 0.75:
                wait_for_an_epoch(folder)
            time.sleep(rng.uniform(0, 5))
            assert driver.poll() is None
            driver.kill()
            driver.wait()
        kept = assert_kept(kept, folder)
    amcstudy("run", path, "--out", folder.parent)
    assert_kept(kept, folder)
    assert_each_run_once(folder)
    if concurrent == 1:
        assert_same_tables(load(folder), drive(path))


def is_worker(process):
    """Whether it is the parent of a job's process."""
    return process.name().startswith("ray::Worker") or (
        "study.worker.server" in process.parent().cmdline() and process.children()
    )


@pytest.mark.faults
@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_live_study_is_watched_guarded_interrupted_and_resumed(tmp_path, executor):
    path = write_study(tmp_path, parameters=parameters(lr=0.05, epochs=12), **EVERY_EPOCH)
    folder, command = tmp_path / "tiny", ("run", path, "--out", tmp_path)
    env = os.environ | {"PAUSE": "0.5"}
    with started(
        AMCSTUDY,
        *command,
        *EXECUTORS[executor],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as driver:
        wait_for_an_epoch(folder)
        wait_for((folder / "tables/confusion.parquet").exists)
        assert "; running" in amcstudy("status", folder).stdout
        assert "being run by another" in amcstudy(*command, code=2).stderr

        family = psutil.Process(driver.pid).children(recursive=True)
        next(filter(is_worker, family)).kill()
        wait_for(lambda: any(run.crashes for run in records(folder).values()))

        os.killpg(driver.pid, signal.SIGINT)
        assert "Traceback" not in driver.stdout.read()
        assert driver.wait() == 130
    assert "2 interrupted" in amcstudy("status", folder).stdout
    assert ask(folder / "mlflow.db", "SELECT DISTINCT status FROM runs") == [("SCHEDULED",)]
    kept = epochs(folder)
    amcstudy(*command)
    assert_kept(kept, folder)
    assert_each_run_once(folder)
    assert_same_tables(load(folder), drive(path))


@pytest.mark.parametrize("executor", EACH_EXECUTOR)
@pytest.mark.end_to_end
def test_nothing_outlives_a_killed_driver(tmp_path, executor):
    env = os.environ | {"PAUSE": "0.2"}
    command = ("run", write_study(tmp_path, **EVERY_EPOCH), "--out", tmp_path, *EXECUTORS[executor])
    with started(AMCSTUDY, *command, env=env, **QUIET) as driver:
        wait_for_an_epoch(tmp_path / "tiny")
        family = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()

    assert len(family) > 3
    wait_for(lambda: not any(map(lives, family)), 60)


@pytest.mark.faults
def test_a_disk_that_really_fills_stops_the_study_until_there_is_room(tmp_path):
    need("unshare")
    path = write_study(tmp_path, parameters=parameters(hidden=2000, lr=0.01), seeds=4, **SERIAL)
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=600k tmpfs disk
        "$0" run study.yaml --out disk 2> full.txt; echo "exit $?" >> full.txt
        mount -o remount,size=100m disk
        "$0" run study.yaml --out disk && cp -r disk/tiny .
    """
    subprocess.run(["unshare", "-rm", "sh", "-c", script, AMCSTUDY], cwd=tmp_path, check=True)
    said = (tmp_path / "full.txt").read_text()
    assert "No space left on device" in said
    assert said.endswith("exit 1\n")
    assert "Traceback" not in said
    assert_each_run_once(tmp_path / "tiny")
    assert_same_tables(load(tmp_path / "tiny"), drive(path))


RAY_KILLS_THE_GREEDY = """
import sys, ray
from ray.exceptions import OutOfMemoryError
from study.cli.main import app
from study.worker.messages import Report

get = ray.get

def killing(future, **options):
    found = get(future, **options)
    message = found["parcel"]._content if isinstance(found, dict) and "parcel" in found else None
    if isinstance(message, Report) and getattr(message.event, "cost", None):
        if message.event.cost.n_parameters > 500:
            raise OutOfMemoryError("1 worker(s) were killed due to the node running low on memory.")
    return found

ray.get = killing
app(sys.argv[1:])
"""


@pytest.mark.faults
def test_a_worker_that_ray_kills_for_memory_fails_only_its_run(tmp_path):
    """The error is raised as Ray's memory monitor has it raised, since no test may fill the machine."""
    path = write_study(tmp_path, parameters=parameters(lr=0.05, hidden={"grid": [8, 99]}), seeds=1)
    words = ["run", path, "--out", tmp_path, "--address", "local"]
    done = subprocess.run([sys.executable, "-c", RAY_KILLS_THE_GREEDY, *words], check=False)
    small, greedy = load(tmp_path / "tiny").runs.itertuples()
    assert (done.returncode, small.status, greedy.status) == (1, "complete", "failed")
    assert "low on memory" in greedy.reason
