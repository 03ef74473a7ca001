"""A real study is signalled, hangs, and meets a Ray that is slow to start."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from study import load
from tests.support import (
    AMCSTUDY,
    EVERY_EPOCH,
    EXECUTORS,
    MODEL,
    amcstudy,
    ask,
    lives,
    parameters,
    records,
    started,
    wait_for,
    write_study,
)

pytestmark = pytest.mark.end_to_end


def scratch_of(driver):
    """The folder in /tmp that the driver has given to Ray, once Ray has begun to start."""
    for process in psutil.Process(driver.pid).children():
        try:
            words = " ".join(process.cmdline()).replace("=", " ").split()
        except psutil.Error:
            continue
        for word in words:
            if word.startswith("/tmp/amc"):
                return Path(*Path(word).parts[:3])
    return None


@pytest.mark.parametrize(
    ("ending", "to", "when", "executor"),
    [
        pytest.param(signal.SIGTERM, "every process", "training", "ray", marks=pytest.mark.faults),
        (signal.SIGTERM, "every process", "training", "direct"),
        pytest.param(signal.SIGTERM, "the driver", "training", "ray", marks=pytest.mark.faults),
        pytest.param(signal.SIGTERM, "every process", "starting", "ray", marks=pytest.mark.faults),
        pytest.param(
            signal.SIGHUP, "a closed terminal", "training", "ray", marks=pytest.mark.faults
        ),
        (signal.SIGHUP, "a closed terminal", "training", "direct"),
    ],
)
def test_a_signal_stops_a_study_as_ctrl_c_does(tmp_path, ending, to, when, executor):
    path = write_study(
        tmp_path, parameters=parameters(lr=0.05, epochs=1000), seeds=1, **EVERY_EPOCH
    )
    folder, (screen, terminal) = tmp_path / "tiny", pty.openpty()
    output = terminal if to == "a closed terminal" else subprocess.PIPE
    options = {"env": os.environ | {"PAUSE": "0.1"}, "stdout": output, "stderr": subprocess.STDOUT}
    with started(
        AMCSTUDY, "run", path, "--out", tmp_path, *EXECUTORS[executor], **options
    ) as driver:
        scratch = wait_for(lambda: scratch_of(driver)) if executor == "ray" else None
        wait_for((folder / "records/plan.json").exists)
        if when == "training":
            wait_for(lambda: any(run.epochs for run in records(folder).values()))
        family = psutil.Process(driver.pid).children(recursive=True)
        os.close(terminal)
        os.close(screen)
        if to == "a closed terminal":
            os.killpg(driver.pid, ending)
        for process in [driver, *(family if to == "every process" else ())]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(ending)
        said = driver.communicate(timeout=120)[0]
    assert driver.returncode == 128 + ending, said
    if said is not None:
        assert said.splitlines()[-1] == "Interrupted. The same command resumes."
        assert len(said.splitlines()) < 6, said
    assert scratch is None or not scratch.exists()
    wait_for(lambda: not any(map(lives, family)), 60)
    if when == "training":
        assert [(run.status, run.crashes) for run in records(folder).values()] == [("running", 0)]
        assert ask(folder / "mlflow.db", "SELECT status FROM runs") == [("SCHEDULED",)]


HABITS = """
        if self.fault == "sleep":
            time.sleep(1e6)
        while self.fault == "spin":
            pass
        if self.fault == "slow":
            time.sleep(0.5)
        if self.fault == "meddle":
            nn.ReLU.forward = lambda self, x: 0 * x
            os.environ["PAUSE"] = "not a number"
        if self.fault == "crash":
"""


@pytest.mark.faults
def test_a_run_that_hangs_is_named_and_ended_and_no_run_affects_the_next(tmp_path):
    """The slow run's epoch takes twice as long as the limit."""
    (tmp_path / "net.py").write_text(MODEL.replace('\n        if self.fault == "crash":\n', HABITS))
    faults = ["none", "sleep", "spin", "meddle", "slow"]
    space = parameters(lr=0.05, epochs=1, batch_size=10, fault={"grid": faults})
    resources = {"stall_seconds": 2, "concurrent": 1}
    path = write_study(tmp_path, parameters=space, seeds=1, resources=resources)
    done = amcstudy("run", path, "--out", tmp_path, code=1)
    results = load(tmp_path / "tiny")
    runs = results.runs.set_index("fault")
    assert list(runs["status"]) == ["complete", "failed", "failed", "failed", "complete"]
    assert runs["reason"]["sleep"].startswith("it hung: one step of the network had not ended")
    assert runs["seconds"]["sleep"] < runs["seconds"]["spin"]
    assert f"{runs['run_id']['spin']} has been in one step for" in done.stdout
    assert 'File "net.py", line' in (tmp_path / "tiny/ray.log").read_text()
    losses = results.epochs.set_index("fault")["val_loss"]
    assert losses["slow"] == losses["none"]


SLOW_START = """
import sys
from ray._private.node import Node
from study.cli.main import app

start, failures = Node.start_ray_processes, iter(range(int(sys.argv[1])))

def timing_out(self):
    start(self)
    if next(failures, None) is not None:
        raise Exception("The current node timed out during startup.")

Node.start_ray_processes = timing_out
app(sys.argv[2:])
"""


@pytest.mark.faults
@pytest.mark.parametrize(("timeouts", "code"), [(1, 0), (99, 1)])
def test_a_ray_that_times_out_is_started_again_or_named(tmp_path, timeouts, code):
    path = write_study(tmp_path, parameters=parameters(lr=0.05, epochs=1), seeds=1)
    command = [sys.executable, "-c", SLOW_START, str(timeouts), "run", path, "--out", tmp_path]
    done = subprocess.run(
        [*command, *EXECUTORS["ray"]], capture_output=True, text=True, check=False
    )
    assert done.returncode == code, done.stderr
    if code:
        assert re.fullmatch(r"error: Ray did not start .*timed out.*\n", done.stderr)
    else:
        assert "1/1 runs ended (1 complete)" in done.stdout
