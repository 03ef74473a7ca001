"""A folder goes on under the default pruner that it began with."""

import shutil

import pytest

from study import load
from study.driver.running import driving, prepare
from tests.support import ROOT, records, write_study
from tests.synthetic import fill


def filled(directory, **changes):
    path = write_study(directory, seeds=1, **changes)
    return load(fill(path, directory, lambda job, signal: job.settings["lr"]))


def pruner_of(path, out):
    return prepare(path, out=out).plan.pruner


def test_a_folder_of_format_1_extends_under_the_median_pruner(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "format-1")
    before, text = records(folder), (path := folder / "study.yaml").read_text()
    assert (named := ", sampler: tpe, pruner: median") in text
    path.write_text(text.replace(named, ""))
    added = "methods.added={model: cnn, width: {values: [0.05, 0.1]}, epochs: 1}"
    with driving(prepare(path, out=tmp_path, overrides=[added])) as campaign:
        assert {run.id for run in campaign.current_runs()} == set(before)
        assert campaign.next_job().arm.startswith("added")
        assert {arm.identity["search.pruner"] for arm in campaign.plan.searches} == {"median"}
    # Its copy of the study file must give the same search in a new folder.
    assert named in path.read_text()


@pytest.mark.parametrize("objective", ["val_accuracy", ["val_accuracy", "macs"]])
def test_more_trials_and_arms_keep_the_earlier_default(tmp_path, objective):
    first = filled(tmp_path, search={"trials": 2, "pruner": "median"}, objective=objective).runs
    methods = {"build": {}, "added": {"hidden": 4}}
    runs = filled(tmp_path, search={"trials": 3}, methods=methods, objective=objective).runs
    trials = runs.query("stage == 'search'")
    assert set(first.query("stage == 'search'")["run_id"]) < set(trials["run_id"])
    assert (len(trials), trials["superseded"].any(), "pruned" in set(trials["status"])) == (6, 0, 0)


@pytest.mark.parametrize(
    ("began", "tried"), [("median", "screening"), ("median", "none"), ("screening", "median")]
)
def test_trying_another_pruner_can_be_undone(tmp_path, began, tried):
    for pruner in (began, tried):
        filled(tmp_path, search={"trials": 1, "pruner": pruner})
        assert pruner_of(tmp_path / "study.yaml", tmp_path) == pruner
    assert pruner_of(write_study(tmp_path, search={}), tmp_path) == began


def test_a_folder_that_never_had_a_default_gets_the_present_one(tmp_path):
    assert pruner_of(write_study(tmp_path, search={}), tmp_path) == "screening"
    filled(tmp_path, search={"trials": 1, "pruner": "halving"})
    assert pruner_of(write_study(tmp_path, search={}), tmp_path) == "screening"
