"""Whole runs with a mirror: in a folder, and on a real S3 server that is killed midway."""

import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from pyarrow import fs

import study
from study import BadInput, load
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
    """A MinIO server on loopback, which keeps its objects when it is killed."""

    def __init__(self, directory, port):
        super().__init__()
        need("minio")
        self._directory, self._address = directory, f"127.0.0.1:{port}"
        self.env = os.environ | {
            "AWS_ENDPOINT_URL": f"http://{self._address}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PAUSE": "0.05",
        }

    def start(self):
        env = {"PATH": os.environ["PATH"], "HOME": str(self._directory)}
        env |= {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        (self._directory / "data/bucket").mkdir(parents=True, exist_ok=True)
        command = [
            "minio",
            "server",
            "--quiet",
            "--address",
            self._address,
            self._directory / "data",
        ]
        self.server = self.enter_context(started(*command, env=env))
        wait_for(self._is_ready, 60)

    def _is_ready(self):
        with suppress(OSError), urlopen(f"http://{self._address}/minio/health/cluster"):
            return True
        return False

    def records(self):
        """As the bucket has them, read with no code of ours."""
        settings = {"endpoint_override": self._address, "scheme": "http", "region": "us-east-1"}
        bucket = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, **settings)
        copy = Path(tempfile.mkdtemp(dir=self._directory.parent))
        # Meanwhile a checkpoint may be deleted, or a record replaced after its size was asked for.
        with suppress(FileNotFoundError, BadInput):
            fs.copy_files("bucket/my lab/tiny", str(copy), source_filesystem=bucket)
            return records_so_far(copy)
        return {}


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
            wait_for(lambda: ended(first) == 1 and s3.records())
            s3.server.kill()
            wait_for(lambda: ended(first) == 3)
            driver.send_signal(signal.SIGSTOP)
            s3.start()
            wait_for(lambda: s3.records() == records(first))
            said += amcstudy(*command, "--out", second.parent, env=s3.env, code=2).stderr
            assert "another amcstudy is writing it" in said
        copied = s3.records()
        said += amcstudy(*command, "--out", second.parent, env=s3.env).stdout
        assert s3.records() == records(second)
    assert sum(run.status == "complete" for run in copied.values()) >= 3
    assert_not_repeated(copied, second)
    shutil.rmtree(tmp_path / "s3")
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
