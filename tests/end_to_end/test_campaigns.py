"""`run --cluster`, with real rsync and Ray. The head is another home folder, and ssh a script.

`make test-cluster` takes the walk on real hosts.
"""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from study import load
from study.cluster import connection
from study.cluster.copy import LocalCopy
from study.cluster.messages import Order
from study.driver.running import driving, prepare
from study.executor.login import Login
from study.storage.folder import Folder
from study.storage.store import Store
from study.worker.job import work
from tests.radio import CARRIER, SYMBOL_RATE, burst, on_air, write_sigmf
from tests.support import (
    AMCSTUDY,
    EVERY_EPOCH,
    ROOT,
    amcstudy,
    assert_each_run_once,
    assert_not_repeated,
    assert_same_tables,
    drive,
    need,
    parameters,
    records,
    records_so_far,
    started,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.faults
SSH = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift 2; done
shift
cd "$HEAD" || exit 255
HOME=$HEAD exec sh -c "$*"
"""


class Laptop:
    def __init__(self, directory):
        need("rsync")
        self.directory, self.head = directory, directory / "the head"
        self.folder = directory / "results/tiny"
        (directory / "ssh").write_text(SSH)
        (directory / "ssh").chmod(0o755)
        text = (ROOT / "cluster.yaml").read_text().replace("HEAD_ADDRESS", "127.0.0.1")
        (directory / "cluster.yaml").write_text(text)
        own = {"HEAD": self.head, "PATH": f"{directory}:{os.environ['PATH']}"}
        own |= dict.fromkeys(("RAY_TMPDIR", "TMPDIR"), directory)
        self.options = {"cwd": directory, "env": os.environ | {k: str(v) for k, v in own.items()}}
        self.new_head()

    def new_head(self, pause=0):
        self.head.mkdir(exist_ok=True)
        path = f"{Path(AMCSTUDY).parent}:$PATH"
        settings = f"PATH={path} RAY_ADDRESS=local PAUSE={pause}"
        (self.head / ".bashrc").write_text(
            f"printf Welcome; unset TMPDIR RAY_TMPDIR; export {settings}"
        )

    def __call__(self, *words, code=0):
        done = amcstudy(*words, "--cluster", "cluster.yaml", code=code, **self.options)
        return done.stdout + done.stderr

    def attached(self, *words):
        command = (AMCSTUDY, "run", *words, "--cluster", "cluster.yaml")
        return started(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **self.options)


@pytest.fixture
def laptop(tmp_path):
    yield Laptop(tmp_path)
    for pid in tmp_path.glob("*/.amcstudy/campaigns/*/pid"):
        if not pid.with_name("exit").exists():
            os.kill(int(pid.read_text()), signal.SIGTERM)


def test_detaching_stopping_and_a_new_head(laptop, tmp_path):
    search = {"trials": 3, "sampler": "random", "pruner": "none"}
    path = write_study(
        tmp_path / "mine", parameters=parameters(epochs=6), search=search, **EVERY_EPOCH
    )
    laptop.new_head(pause=0.5)
    assert "Started on 127.0.0.1" in laptop("run", path, "--detach")
    assert "as last fetched from a cluster" in amcstudy("status", laptop.folder).stdout
    assert "end it first with `amcstudy stop" in laptop("run", path, "--set", "seeds=3", code=2)
    with laptop.attached(path) as client:
        wait_for(lambda: any(run.epochs for run in records_so_far(laptop.folder).values()))
        assert "has been stopped" in laptop("stop", laptop.folder)
        assert "Attached to it" in client.communicate()[0]
        assert client.returncode == 143
    copied = records(laptop.folder)
    assert copied == records(laptop.head / "results/tiny")
    assert "no campaign called tiny" in laptop("stop", laptop.folder, code=2)

    laptop.head.rename(tmp_path / "lost")
    laptop.new_head()
    assert "5/5 runs ended (5 complete); finished" in laptop("run", path)
    assert_not_repeated(copied, laptop.folder)
    assert_each_run_once(laptop.folder)
    assert_same_tables(load(laptop.folder), drive(path))
    assert (laptop.folder / "report.html").exists()
    drive(laptop.folder / "study.yaml", out=laptop.folder.parent, jobs=(jobs := []))
    assert jobs == []


def test_recordings_and_weights_are_sent_and_an_unseen_end_keeps_its_exit_code(laptop, tmp_path):
    mine, name = tmp_path / "my files", "it's $HOME; é*"
    link = {"modulations": ["bpsk", "qpsk"], "symbols": 64, "samples_per_symbol": 2, "pulse": "rrc"}
    plain = {"signal": link | {"snr_db": 10}, "parameters": parameters(lr=0.05), "seeds": 1}
    drive(write_study(mine, **plain))
    write_sigmf(mine / "on air.sigmf-meta", on_air(burst("bpsk", 2000)))
    air = {"symbol_rate": SYMBOL_RATE, "carrier": CARRIER, "label": "bpsk"}
    changes = {
        "name": name,
        "parameters": parameters(lr=0.05, init="results/tiny", fault={"grid": ["none", "raise"]}),
        "test": [{"recording": "on air.sigmf-meta", **air}],
    }
    path = write_study(mine, **plain | changes)
    laptop("run", path, "--detach", "--budget", "1h", "--mirror", "my mirror")
    campaign = laptop.head / ".amcstudy/campaigns" / name
    wait_for((campaign / "exit").exists)
    said = laptop("run", path, "--budget", "1h", "--mirror", "my mirror", code=1)
    assert ("Attached to it" in said, "<b>broken</b>" in said) == (True, True)
    folder = tmp_path / "results" / name
    assert "Traceback" in (folder / "ray.log").read_text()
    assert records(folder) == records(laptop.head / "my mirror" / name)
    assert list(json.loads((folder / "manifest.json").read_text())["data"].values()) == [
        "on air.sigmf-meta"
    ]
    assert_same_tables(load(folder), drive(path), apart_from=["reason"])


def test_a_cluster_that_is_not_there(laptop, tmp_path):
    path = write_study(tmp_path / "mine")
    (laptop.head / ".bashrc").write_text("PATH=/usr/bin:/bin")
    assert "gives no answer" in laptop("run", path, code=1)
    laptop.head.rename(tmp_path / "lost")
    assert "127.0.0.1 cannot be reached" in laptop("run", path, code=1)
    for text, cause in (
        ("cluster_name: a\n\tprovider: {}", "line 2, column 1"),
        ("", "holds no keys"),
        ("provider: {type: LOCAL}", "Ray finds no head by this file"),
    ):
        (tmp_path / "cluster.yaml").write_text(text)
        assert cause in laptop("run", path, code=2)


def ended_unseen(laptop, path, *overrides):
    """The head's folder after a campaign whose end no laptop has fetched."""
    (home := laptop.head / ".amcstudy/campaigns/tiny").mkdir(parents=True)
    order = Order(study="any", budget=None, retry_failed=False, mirror=None)
    (home / "order").write_text(order.model_dump_json())
    (home / "exit").write_text("0")
    return drive(path, *overrides, out=laptop.head / "results").folder


def test_stop_names_a_run_whose_file_is_damaged_on_the_head(laptop, tmp_path):
    there = ended_unseen(laptop, write_study(tmp_path / "mine", parameters=parameters(lr=0.05)))
    (weights,) = there.glob("models/*seed1.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1])
    said = laptop("stop", laptop.folder, code=1)
    assert [line.split()[0] for line in said.splitlines()] == ["tiny", "error:"]
    assert (f"lacks {weights.stem}," in said, "has all" in said) == (True, False)
    assert records(there).keys() - records(laptop.folder).keys() == {weights.stem}


@pytest.mark.parametrize(("was_run_here_since", "seeds"), [(False, 2), (True, 1)])
def test_stop_keeps_the_later_plan(laptop, tmp_path, was_run_here_since, seeds):
    path = write_study(tmp_path / "mine", parameters=parameters(lr=0.05))
    there = ended_unseen(laptop, path)
    with driving(prepare(path, out=laptop.folder.parent, overrides=["seeds=1"])):
        if not was_run_here_since:
            Folder(laptop.folder).away.touch()
    assert "has all that it had committed" in laptop("stop", laptop.folder)
    assert Store(Folder(laptop.folder)).plan().seeds == seeds
    assert records(laptop.folder) == records(there)


def test_an_empty_laptop_sends_the_study_under_the_defaults_of_the_head(laptop, tmp_path):
    path = write_study(tmp_path / "mine", search={"trials": 2}, seeds=1)
    before = records(drive(path, "search.pruner=median", out=laptop.head / "results").folder)
    laptop("run", path)
    assert records(laptop.folder) == before


def test_on_a_slow_link_only_the_last_fetch_waits_for_checkpoints(laptop, tmp_path, monkeypatch):
    path = write_study(tmp_path / "mine", **EVERY_EPOCH)
    with driving(prepare(path, out=laptop.head / "results")) as campaign:
        job = campaign.next_job()
        for report in work(job):
            campaign.commit(job.run_id, report)
            if campaign.runs[job.run_id].checkpoint is not None:
                break
    monkeypatch.setenv("HEAD", str(laptop.head))
    monkeypatch.setattr(connection, "_SECONDS_FOR_CHECKPOINTS", 0.05)
    slow = ("sh", "-c", 'sleep 0.3; exec "$0" "$@"', str(tmp_path / "ssh"))
    laptop.folder.mkdir(parents=True)
    copy = LocalCopy(connection.Connection(Login(slow, "me@head")), Folder(laptop.folder))
    assert copy.update(None, is_final=False) == [job.run_id]
    assert copy.update(None, is_final=True) == []
    assert records(laptop.folder) == campaign.runs
