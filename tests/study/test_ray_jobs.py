"""A command in the surroundings of a Ray job. `make test-cluster` submits a real one."""

import pytest

import study
from study.driver.running import prepare
from study.errors import Stopped
from tests.support import call, write_study


@pytest.mark.faults
def test_ray_address_is_joined(tmp_path, monkeypatch, port):
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{port}")
    path = write_study(tmp_path, resources={"cpus": 1000})
    assert "tiny: 1 arm" in call("plan", path)
    assert "this machine has" in call("plan", path, "--address", "local", code=2)
    with pytest.raises(Stopped, match=f"no Ray cluster answers at 127.0.0.1:{port}"):
        study.run(path, out=tmp_path)


def test_results_stay_out_of_a_folder_that_ray_evicts(tmp_path, monkeypatch):
    upload = tmp_path / "session_1/runtime_resources/working_dir_files/_ray_pkg_2"
    monkeypatch.chdir(write_study(upload).parent)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert prepare("study.yaml").folder == tmp_path / "results/tiny"
    assert prepare("study.yaml", out=tmp_path / "mine").folder == tmp_path / "mine/tiny"
