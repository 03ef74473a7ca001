"""Studies that are given a GPU. Those marked `gpu` need a real one."""

import os
import subprocess
import sys

import pytest

from study import load
from tests.support import MODEL, amcstudy, parameters, records, write_study

DRIVER_SEES_A_CARD = """
import sys, torch
torch.cuda._device_count_nvml = lambda: 1
from study.cli.main import app
app(sys.argv[1:])
"""


@pytest.mark.faults
def test_a_card_that_cannot_be_used_stops_the_study_and_fails_no_run(tmp_path):
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=1)
    command = [sys.executable, "-c", DRIVER_SEES_A_CARD, "run", path, "--out", tmp_path]
    # No machine has a card of this number, so the test means the same on one that has others.
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "63"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
    assert done.returncode == 1
    assert done.stderr.startswith("error: the GPU of ")
    assert all(words in done.stderr for words in ("pip install torch==", "{gpus: 0}"))
    assert [(run.status, run.epochs) for run in records(tmp_path / "tiny").values()] == [
        ("running", ())
    ]


FAULTS = """
        if self.fault == "assert":
            logits = logits[torch.full((len(x),), 10**6, device=x.device)]
        if self.fault == "greedy":
            torch.empty(int(0.3 * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device=x.device)
        if self.fault == "crash":
"""


@pytest.mark.gpu
def test_runs_after_a_cuda_error_or_a_lack_of_memory_complete_on_the_card(tmp_path):
    (tmp_path / "net.py").write_text(MODEL.replace('\n        if self.fault == "crash":\n', FAULTS))
    space = parameters(lr=0.05, fault={"grid": ["assert", "none", "greedy"]})
    path = write_study(tmp_path, parameters=space, seeds=1, resources={"concurrent": 1})
    amcstudy("run", path, "--out", tmp_path, code=1)
    runs = load(tmp_path / "tiny").runs
    assert list(runs["status"]) == ["failed", "complete", "complete"]
    assert "device-side assert" in runs["reason"][0]
    assert list(runs["device"][1:]) == ["cuda", "cuda"]
    assert "CUDA out of memory" in (tmp_path / "tiny/ray.log").read_text()


@pytest.mark.gpu
def test_only_models_that_gain_from_the_card_use_it(tmp_path):
    methods = {name: {"model": name} for name in ("dilnet", "pointset", "bayes")}
    path = write_study(tmp_path, parameters={"epochs": 2}, methods=methods)
    amcstudy("run", path, "--out", tmp_path)
    devices = load(tmp_path / "tiny").runs.groupby("method")["device"].agg(set).to_dict()
    assert devices == {"dilnet": {"cuda"}, "pointset": {"cpu"}, "bayes": {"cpu"}}
