"""`init`: a study that starts from the weights of another."""

import shutil

import numpy as np
import pytest
import torch

from study import BadInput, load_classifier
from study.driver.running import prepare
from tests.support import STUDY, drive, parameters, write_study


@pytest.fixture
def home(finished):
    return finished.parent


def tuning(home, changes=(), **settings):
    chosen = parameters(**{"init": "results/tiny", "lr": 0, "epochs": 1} | settings)
    return write_study(home, name="tuned", parameters=chosen, **dict(changes))


def weights_by_seed(folder):
    finals = drive(folder / "study.yaml", out=folder.parent).runs.query(
        "stage == 'final' and selected"
    )
    return [
        dict(load_classifier(folder, x).classifier.module.named_parameters())
        for x in finals["run_id"]
    ]


@pytest.mark.parametrize(
    "classes",
    [
        ["bpsk", "qpsk", "16qam"],
        ["16qam", "bpsk", "qpsk"],
        ["8psk", "bpsk"],
        ["qpsk", "gfsk", "bpsk"],
    ],
)
def test_each_seed_starts_from_its_own_weights_and_each_class_from_its_own_row(home, classes):
    tuned = drive(tuning(home, {"signal": STUDY["signal"] | {"modulations": classes}})).folder
    first, second = weights_by_seed(home / "results/tiny")
    assert not torch.equal(first["points.0.weight"], second["points.0.weight"])
    for ours, theirs in zip(weights_by_seed(tuned), (first, second), strict=True):
        for name in ("output.1.weight", "output.1.bias"):
            known = dict(zip(STUDY["signal"]["modulations"], theirs.pop(name), strict=True))
            for own, row in zip(classes, ours.pop(name), strict=True):
                assert [k for k in known if torch.equal(row, known[k])] == [
                    k for k in known if k == own
                ]
        assert all(torch.equal(ours[name], theirs[name]) for name in ours)


def test_runs_follow_the_weights_and_not_the_path(home):
    original = (home / "study.yaml").read_text()
    first = drive(tuning(home, init={"grid": ["none", "results/tiny"]})).summary
    assert first["init"].nunique() == 2
    shutil.move(home / "results/tiny", home / "moved/tiny")
    path = tuning(home, init={"grid": ["none", "moved/tiny"]})
    assert (drive(path, jobs=(jobs := [])).summary.equals(first), jobs) == (True, [])
    (home / "other.yaml").write_text(original)
    drive(home / "other.yaml", "frames.train=31", out=home / "moved")
    drive(path, jobs=jobs)
    assert [job.initial is not None for job in jobs] == [True, True]


@pytest.mark.parametrize(
    ("changes", "settings", "cause"),
    [
        ({}, {"hidden": 5}, r"shape \(5, 2, 1\) here, and \(8, 2, 1\) in init"),
        ({}, {"model": "cnn"}, "only one of this network and that of init has"),
        ({"seeds": 3}, {}, "no trained run of seed 2"),
        ({}, {"init": "results"}, "not a study folder"),
        ({}, {"init": "results/tiny#other"}, "write results/tiny#ARM"),
    ],
)
def test_weights_that_do_not_fit_are_refused(home, changes, settings, cause):
    with pytest.raises(BadInput, match=cause):
        prepare(tuning(home, changes, **settings), out=home / "results")


def test_weights_that_have_seen_the_test_frames_are_refused(tmp_path):
    frames = np.random.default_rng(0).normal(size=(60, 2, 32))
    np.savez(tmp_path / "mine.npz", X=frames, y=["a", "b"] * 30)
    data = {"dataset": "mine.npz", "signal": None, "frames": None, "test": None, "seeds": 1}
    drive(write_study(tmp_path, parameters=parameters(lr=0.1, epochs=1), **data))
    assert len(drive(path := tuning(tmp_path, data)).scores) == 1
    for override in ("split_seed=1", "dataset={file: mine.npz, classes: {a: c, b: d}}"):
        with pytest.raises(BadInput, match="another split of this data set"):
            prepare(path, out=tmp_path / "results", overrides=[override])
