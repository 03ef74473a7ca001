"""Whole runs with a mirror: in a folder, and on a real S3 server that is killed midway."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest

import study
from study import load
from tests.cluster.hosts import answers
from tests.support import (
    AMCSTUDY,
    EVERY_EPOCH,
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
KEY, SECRET = "AKIAMIRRORTESTKEY", "mirror-test-secret"
SLOW = {
    "parameters": parameters(epochs=4),
    "search": {"trials": 4, "sampler": "random", "pruner": "none"},
    **EVERY_EPOCH,
}


class S3(ExitStack):
    """rclone's server, which checks signatures, and keeps each object as a file."""

    def __init__(self, directory, port):
        super().__init__()
        need("rclone")
        self.directory, self.port, self.study = directory, port, directory / "bucket/my lab/tiny"
        (directory / "bucket").mkdir(parents=True)
        self.env = os.environ | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PAUSE": "0.05",
        }

    def start(self):
        options = ["--addr", f"127.0.0.1:{self.port}", "--auth-key", f"{KEY},{SECRET}", "--config="]
        command = ["rclone", "serve", "s3", self.directory, *options]
        self.server = self.enter_context(started(*command, stderr=subprocess.DEVNULL))
        wait_for(lambda: answers("127.0.0.1", self.port), 30)


def ended(folder):
    return sum(run.status != "running" for run in records_so_far(folder).values())


def test_a_study_outlives_its_s3_server_and_then_its_machine(tmp_path, port):
    path, first, second = write_study(tmp_path, **SLOW), tmp_path / "a/tiny", tmp_path / "b/tiny"
    command = ["run", path, "--mirror", "s3://bucket/my lab", "--set", "resources.concurrent=1"]
    with S3(tmp_path / "s3", port) as s3:
        s3.start()
        wrong = s3.env | {"AWS_SECRET_ACCESS_KEY": SECRET + "x"}
        said = amcstudy(*command, "--out", first.parent, env=wrong, code=1).stderr
        assert "may hold work to resume from" in said
        with started(AMCSTUDY, *command, "--out", first.parent, env=s3.env) as driver:
            wait_for(lambda: ended(first) == 1 and any(s3.study.glob("records/runs/*.json")))
            s3.server.kill()
            wait_for(lambda: ended(first) == 3)
            driver.send_signal(signal.SIGSTOP)
            s3.start()
            wait_for(lambda: len(list(s3.study.glob("records/runs/*.json"))) >= 3)
            said += amcstudy(*command, "--out", second.parent, env=s3.env, code=2).stderr
            assert "another amcstudy is writing it" in said
            wait_for(lambda: records(s3.study) == records(first))
        copied = records(s3.study)
        said += amcstudy(*command, "--out", second.parent, env=s3.env).stdout
    assert_not_repeated(copied, second)
    assert records(s3.study) == records(second)
    assert_each_run_once(second)
    assert_same_tables(load(second), drive(path))
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        assert not any(each.encode() in file.read_bytes() for each in (KEY, SECRET)), file
    assert not any(each in said for each in (KEY, SECRET))


def test_a_mirror_that_is_down_is_caught_up_by_the_next_run(tmp_path, monkeypatch):
    path, mirror = write_study(tmp_path, parameters=parameters(lr=0.05)), tmp_path / "mirror"
    study.run(path, out=tmp_path, mirror=mirror)
    aside = mirror.rename(tmp_path / "aside")
    mirror.touch()
    monkeypatch.setattr("study.mirror.handle._SECONDS_OF_PATIENCE", 3)
    with pytest.raises(study.Stopped, match="is not up to date"):
        study.run(path, out=tmp_path, mirror=mirror, overrides=["seeds=3"])
    assert (ended(tmp_path / "tiny"), ended(aside / "tiny")) == (3, 2)
    monkeypatch.undo()
    mirror.unlink()
    aside.rename(mirror)
    study.run(path, out=tmp_path, mirror=mirror, overrides=["seeds=3"])
    assert records(mirror / "tiny") == records(tmp_path / "tiny")


def test_a_mirror_that_is_emptied_is_filled_again_and_a_signal_leaves_it_current(tmp_path):
    path, mirror = write_study(tmp_path, **SLOW), tmp_path / "mirror"
    command = ["run", path, "--out", tmp_path, "--mirror", mirror, "--set", "search.trials=50"]
    with started(AMCSTUDY, *command, env=os.environ | {"PAUSE": "0.05"}) as driver:
        wait_for(lambda: ended(mirror / "tiny"))
        shutil.rmtree(mirror.rename(tmp_path / "lost"), ignore_errors=True)
        wait_for((mirror / "tiny/manifest.json").exists)
        driver.terminate()
        assert driver.wait() == 143
    assert records(mirror / "tiny") == records(tmp_path / "tiny")
    assert [file.read_text() for file in mirror.glob("tiny/drivers/*")] == ["ended"]
