"""Small studies, and ways to run them."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from study import load
from study.cli.main import app
from study.driver.running import driving, prepare
from study.driver.stressing import planned
from study.planning.arms import make_plan
from study.planning.externals import Externals
from study.planning.history import History
from study.planning.stress_request import read_request
from study.scheduling.scheduler import Scheduler
from study.spec.document import read
from study.spec.schema import check
from study.storage.folder import Folder
from study.storage.store import Store
from study.tables.freshness import TABLES, table_path
from study.worker.job import work

ROOT = Path(__file__).parent.parent
AMCSTUDY = str(Path(sys.executable).with_name("amcstudy"))

MODEL = """
import os
import time
from pathlib import Path

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, n_classes, hidden, fault):
        super().__init__()
        self.fault = fault
        self.points = nn.Sequential(nn.Conv1d(2, hidden, 1), nn.BatchNorm1d(hidden), nn.ReLU())
        self.output = nn.Sequential(nn.Dropout(0.1), nn.Linear(hidden, n_classes))

    def forward(self, x):
        logits = self.output(self.points(x[:, 0]).mean(2))
        # Planning trains on a few frames, and should not meet the faults.
        if not self.training or len(x) < 5:
            return logits
        time.sleep(float(os.environ.get("PAUSE", 0)))
        if self.fault == "raise" and not Path(os.environ.get("MENDED", "/absent")).exists():
            raise RuntimeError("<b>broken</b> & 'sad'")
        if self.fault == "crash":
            os._exit(1)
        return logits * torch.nan if self.fault == "diverge" else logits


def build(input_shape, n_classes, hidden=8, fault="none"):
    return Net(n_classes, hidden, fault)
"""

STUDY = {
    "name": "tiny",
    "signal": {"modulations": ["bpsk", "qpsk", "16qam"], "symbols": 64, "snr_db": 8},
    "frames": {"train": 30, "val": 30, "test": 20},
    "test": {"snr_db": {"grid": [0, 8]}},
    "parameters": {
        "model": "./net.py:build",
        "epochs": 3,
        "batch_size": 16,
        "lr": {"min": 1e-3, "max": 0.3, "log": True},
    },
    # It prunes none of three trials, so that a test can count on all of them.
    "search": {"trials": 3, "pruner": "median"},
    "seeds": 2,
}
EVERY_EPOCH = {"resources": {"checkpoint_seconds": 0}}
EXECUTORS = {"direct": (), "ray": ("--address", "local")}
"""The options that choose each, for a study that is short."""
EACH_EXECUTOR = ["direct", pytest.param("ray", marks=pytest.mark.faults)]


def write_study(directory, **changes):
    """The tiny study with whole sections replaced, beside its model."""
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / "net.py").exists():
        (directory / "net.py").write_text(MODEL)
    path = directory / "study.yaml"
    path.write_text(json.dumps({**STUDY, **changes}, indent=1, ensure_ascii=False))
    return path


def parameters(**changes):
    return {**STUDY["parameters"], **changes}


def plan_of(study, size=None, overrides=()):
    """Without trying its models, which is quick."""
    spec = check(document := read(study, overrides, size))
    return make_plan(document, spec, Externals.read(document, spec), History(None))[0]


def drive(path, *overrides, out=None, retry_failed=False, jobs=None):
    """Run a study in this process, one job at a time and without Ray; `jobs` collects them."""
    prepared = prepare(path, out=out or path.parent / "results", overrides=overrides)
    with driving(prepared, retry_failed=retry_failed) as campaign:
        while job := campaign.next_job():
            if jobs is not None:
                jobs.append(job)
            for report in work(job):
                if not campaign.commit(job.run_id, report):
                    break
        assert campaign.finished
    return load(prepared.folder)


def stressed(folder, *ranges, db=None, frames=30, settings=()):
    """A stress test in this process; returns its probes."""
    plan = Store(Folder(folder)).plan()
    test, probes = planned(Folder(folder), read_request(ranges, db, 6, frames, plan, settings)), []
    campaign = Scheduler(plan, [test])
    while probe := campaign.next_job():
        probes.append(probe)
        for report in work(probe):
            campaign.commit(probe.run_id, report)
    assert campaign.finished
    return probes


def amcstudy(*arguments, code=0, **options):
    done = subprocess.run(
        [AMCSTUDY, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def call(*arguments, code=0):
    """A command in this process, which is quicker; returns all that it printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def records(folder):
    return Store(Folder(folder)).snapshot().runs


def records_so_far(folder):
    return records(folder) if Folder(folder).plan.exists() else {}


def assert_not_repeated(copied, folder):
    """Each epoch holds its own duration, so one that was trained again would differ."""
    for run_id, run in copied.items():
        now = records(folder)[run_id]
        assert (now.started, now.epochs[: len(run.epochs)]) == (run.started, run.epochs)
        assert run.status == "running" or now == run


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def lives(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def read_table(results, name):
    return pd.read_parquet(table_path(Folder(results.folder), name))


def assert_same_tables(ours, theirs, apart_from=()):
    """Times, the node and superseded runs aside."""

    def table(results, name):
        rows = read_table(results, name)
        rows = rows.query("not superseded") if name == "runs" else rows
        rows = rows.drop(columns=["seconds", "inference_us", "node", *apart_from], errors="ignore")
        return rows.reset_index(drop=True)

    for name in TABLES:
        pd.testing.assert_frame_equal(
            table(ours, name), table(theirs, name), check_exact=True, obj=name
        )


def ask(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def assert_each_run_once(folder):
    """In Parquet, MLflow and Optuna, with every epoch once. The files are read as they lie."""
    runs = pd.read_parquet(folder / "tables" / "runs.parquet")
    epochs = pd.read_parquet(folder / "tables" / "epochs.parquet")
    assert sorted(runs["run_id"]) == sorted(records(folder))
    for run_id, numbers in epochs.groupby("run_id")["epoch"]:
        assert list(numbers) == list(range(1, len(numbers) + 1)), run_id
    tracked = ask(folder / "mlflow.db", "SELECT value FROM tags WHERE key = 'run_id'")
    assert sorted(row[0] for row in tracked) == sorted(runs["run_id"])
    assert ask(folder / "mlflow.db", "SELECT count(*) FROM runs") == [(len(runs),)]
    curves = ask(
        folder / "mlflow.db",
        "SELECT tags.value, step, metrics.value FROM metrics JOIN tags USING (run_uuid) "
        "WHERE metrics.key = 'val_accuracy' AND tags.key = 'run_id'",
    )
    assert sorted(curves) == sorted(map(tuple, epochs[["run_id", "epoch", "val_accuracy"]].values))
    trials = ask(
        folder / "optuna.db", "SELECT value_json FROM trial_user_attributes WHERE key = 'run_id'"
    )
    searched = runs[runs["stage"] == "search"]["run_id"]
    assert sorted(json.loads(row[0]) for row in trials) == sorted(searched)


def need(*programs):
    """Skip on a machine that lacks a system program; in CI that is a failure."""
    for program in programs:
        if shutil.which(program) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")


@contextmanager
def started(*command, **options):
    """A process that is ended, with all that it has started, when the block is left."""
    # Under nohup, or in the background of a script, the tests inherit signals that are ignored.
    command = ("env", "--default-signal=HUP,INT", *command)
    with subprocess.Popen(
        list(map(str, command)), start_new_session=True, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


@contextmanager
def browser_page():
    """A Chromium page, with the errors and the requests that it has made."""
    need("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors, requests = browser.new_page(viewport={"width": 1500, "height": 900}), [], []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        yield page, errors, requests
        browser.close()
