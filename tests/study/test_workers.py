"""The forked workers of a study that runs without Ray."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import study
from study.driver.running import driving, prepare
from study.executor.workload import Workload
from study.worker.isolation import isolated
from study.worker.job import work
from tests.support import (
    EVERY_EPOCH,
    MODEL,
    lives,
    parameters,
    plan_of,
    records,
    wait_for,
    write_study,
)

LEAVES_A_PROCESS = """
        if not (note := Path(os.environ["NOTE"])).exists():
            worker = os.getppid()
            if os.fork() == 0:
                time.sleep(1e6)
            note.write_text(str(worker))
            time.sleep(1e6)
        if self.fault == "crash":
"""
OUTLIVED = """
import pathlib, study, sys, threading, time
threading.Thread(target=study.run, args=[sys.argv[1]], kwargs={"out": sys.argv[2]}).start()
while not pathlib.Path(sys.argv[2], "tiny", "manifest.json").exists():
    time.sleep(0.01)
"""


def test_a_killed_worker_is_noticed_although_its_job_left_a_process(tmp_path, monkeypatch):
    code = MODEL.replace('\n        if self.fault == "crash":\n', LEAVES_A_PROCESS)
    (tmp_path / "net.py").write_text(code)
    monkeypatch.setenv("NOTE", str(note := tmp_path / "note"))
    # Scripts put a Path there, which imports pass over.
    monkeypatch.setattr(sys, "path", [*sys.path, Path("lib")])
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=1)
    driver = threading.Thread(target=study.run, args=[path], kwargs={"out": tmp_path}, daemon=True)
    driver.start()
    worker = psutil.Process(int(wait_for(lambda: note.exists() and note.read_text(), 60)))
    left = worker.children(recursive=True)
    worker.kill()
    driver.join(60)
    assert [run.status for run in records(tmp_path / "tiny").values()] == ["complete"]
    assert len(left) == 2
    wait_for(lambda: not any(map(lives, left)), 10)


def test_work_without_estimates_keeps_to_the_cores_whatever_the_study_allows(tmp_path):
    plan = plan_of(write_study(tmp_path, resources={"concurrent": 500}))
    assert Workload(plan, {}, None).most <= len(os.sched_getaffinity(0))
    assert Workload(plan, {}, "auto").most == 500


@pytest.mark.faults
def test_a_study_in_a_thread_is_finished_after_the_main_thread_has_ended(tmp_path):
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=1)
    subprocess.run([sys.executable, "-c", OUTLIVED, path, tmp_path], check=True, timeout=120)
    assert study.load(tmp_path / "tiny").runs["status"].tolist() == ["complete"]


def test_large_checkpoints_arrive_whole_and_in_order(tmp_path):
    ballast = 'self.fault = fault\n        self.register_buffer("ballast", torch.rand(2 * 10**6))'
    (tmp_path / "net.py").write_text(MODEL.replace("self.fault = fault", ballast))
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=1, **EVERY_EPOCH)
    with driving(prepare(path, out=tmp_path)) as campaign:
        job = campaign.next_job()
    events = [each.event for each in isolated(job, campaign.plan.resources, gpus=0)]
    expected = [each.event for each in work(job)]
    assert list(map(type, events)) == list(map(type, expected))
    for ours, theirs in zip(events[:3], expected, strict=False):
        assert len(ours.checkpoint) > 10**7
        assert ours.checkpoint == theirs.checkpoint
