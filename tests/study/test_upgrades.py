"""A study goes on under other code only if that code computes the same."""

import os
import shutil
import subprocess
import sys

import pytest

from study import load
from study.storage.folder import Folder
from study.storage.store import Store
from tests.support import ROOT, call, drive, write_study

EDITS = {
    "a model": ("amccore/models/statistical.py", "nn.SiLU()", "nn.ReLU()", {"pointset"}),
    "a feature": ("amccore/features/samples.py", "power = 2 *", "power = 3 *", {"cnn"}),
    "the loop": (
        "amccore/training/optimizers.py",
        "_FRACTION = 0.05",
        "_FRACTION = 0.5",
        {"cnn", "pointset"},
    ),
    "a schedule": (
        "amccore/training/optimizers.py",
        "return 1.0\n",
        "return 0.1\n",
        {"cnn", "pointset"},
    ),
    "a default": ("amccore/models/statistical.py", "lr=1e-2", "lr=2e-2", {"pointset"}),
    "the generator": (
        "amccore/signals/noising.py",
        "power / 2",
        "power / 3",
        {"cnn", "pointset", "bayes"},
    ),
    "only names": ("amccore/models/statistical.py", "units", "widths", set()),
}
SCRIPT = """
import gc; gc.disable()
import os, sys, study
from pathlib import Path
from tests.support import drive
try:
    study.load_classifier("results/tiny", sys.argv[1])
    print("loaded")
except study.BadInput as error:
    print(error)
drive(Path("study.yaml"), "seeds=2")
sys.stdout.flush()
os._exit(0)
"""


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    home = tmp_path_factory.mktemp("before")
    methods = {name: {"model": name} for name in ("cnn", "pointset", "bayes")}
    drive(write_study(home, methods=methods, parameters={"epochs": 1, "width": 0.1}, seeds=1))
    return home


@pytest.mark.faults
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_of_amcstudy_supersedes_the_runs_whose_results_it_changes(before, tmp_path, edit):
    file, old, new, changed = EDITS[edit]
    home = shutil.copytree(before, tmp_path / "home")
    for package in ("amccore", "search_spaces", "study"):
        shutil.copytree(ROOT / package, home / package)
    assert old in (code := (home / file).read_text())
    (home / file).write_text(code.replace(old, new))
    said = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, "cnn" if edit == "a feature" else "pointset"],
        cwd=home,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
    )
    weights_mean_otherwise = edit in ("a model", "a feature")
    assert ("no longer compute what they did" if weights_mean_otherwise else "loaded") in said
    results = load(home / "results/tiny")
    assert set(results.runs.query("superseded")["method"]) == changed
    assert set(results.summary["seeds"]) == {2}
    if changed:
        undone = drive(home / "study.yaml", jobs=(jobs := []))
        assert (jobs, undone.scores.equals(load(before / "results/tiny").scores)) == ([], True)


@pytest.mark.parametrize("renamed", [False, True])
def test_runs_of_format_1_that_dropped_half_of_each_layer_are_not_pooled(tmp_path, renamed):
    space = {"model": "cooperative_cnn", "width": 0.05, "epochs": 1, "stride": 2}
    store = Store(Folder(drive(write_study(tmp_path, parameters=space, seeds=1)).folder))
    (arm,) = (plan := store.plan()).arms.values()
    del arm.space.fixed["dropout"]
    store.commit_plan(plan.replacing(arms={arm.id: arm.model_copy(update={"behaviour": {}})}))
    assert "dropout: 0.5" in call("best", store.folder.path)
    methods = {"other": {}} if renamed else None
    results = drive(write_study(tmp_path, parameters=space, seeds=1, methods=methods))
    assert sorted(results.runs["superseded"]) == [False, True]
