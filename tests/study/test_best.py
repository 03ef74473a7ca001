"""`amcstudy best` prints a file that gives the winners' results again, wherever it is saved."""

import shutil

import pytest

from study.driver.running import driving, prepare
from tests.support import ROOT, call, drive, parameters, write_study

SMALL = {"frames": {"train": 10, "val": 10, "test": 10}, "search": {"trials": 2}}
DILNET = {"model": "dilnet", "width": 0.05, "epochs": 1}
STUDIES = {
    "a winner for each condition, size and grid point": {
        "parameters": parameters(epochs=1, hidden={"grid": [4, 8]}),
        "train": [{"beta": 1}, {"name": "mixed", "beta": {"values": [1, 2]}}],
        "test": {"beta": 1},
        "frames": {"train": {"grid": [6, 10]}, "val": 10, "test": 10},
        "baseline": {"hidden": 4},
        "seeds": 1,
    },
    "methods that reach only some conditions and sizes": {
        "parameters": parameters(epochs=1),
        "methods": {"small": {"when": {"train_frames": 6}}, "normal": {"when": {"beta": 2}}},
        "train": {"beta": {"grid": [1, 2]}},
        "frames": {"train": {"grid": [6, 10]}, "val": 10, "test": 10},
        "seeds": 1,
    },
    "layers, conditions and lists": {
        "parameters": DILNET | {"optimizer": {"values": ["adamw", "sgd"]}, "momentum": 0.5},
        "methods": {
            "layers": {"penalty_weights": [{"min": 0, "max": 1}, 0.2, {"values": [1, 2]}]},
            "grid": {"penalty_weights": {"grid": [0, 1]}, "augment": ["rotate", "flip"]},
            "bayes": {"model": "bayes", "when": {"beta": 2}},
        },
        "train": {"beta": {"grid": [1, 2]}},
        "search": {"trials": 2, "condition": {"beta": 2}},
        "baseline": "layers",
        "seeds": 1,
    },
}


def assert_retrains(results, tmp_path):
    (elsewhere := tmp_path / "else" / "where").mkdir(parents=True)
    (elsewhere / "best.yaml").write_text(call("best", results.folder))
    again = drive(elsewhere / "best.yaml")
    assert set(again.runs["stage"]) == {"final"}
    for table, columns in [
        ("scores", ["label", "test", "seed", "correct", "log_loss"]),
        ("comparisons", ["series", "baseline", "metric", "difference"]),
        ("effects", ["series", "baseline", "metric", "difference"]),
    ]:
        ours, theirs = (getattr(each, table).query("ablated.isna()") for each in (again, results))
        assert sorted(ours[columns].values.tolist()) == sorted(theirs[columns].values.tolist())


@pytest.mark.parametrize("study", STUDIES)
def test_the_winners_are_retrained_and_compared_as_before(tmp_path, study):
    assert_retrains(drive(write_study(tmp_path, **SMALL | STUDIES[study])), tmp_path)


@pytest.mark.end_to_end
def test_own_code_comes_from_the_folder(tmp_path):
    shutil.copytree(ROOT / "examples/own-code", tmp_path / "code")
    small = ["seeds=1", "search.trials=1", "frames={train: 10, val: 10, test: 10}"]
    results = drive(tmp_path / "code/study.yaml", *small, out=tmp_path)
    shutil.rmtree(tmp_path / "code")
    assert_retrains(results, tmp_path)


def test_a_fine_tuned_winner_starts_from_the_same_weights_and_is_not_ablated(tmp_path):
    drive(write_study(tmp_path, **SMALL, name="first", parameters=parameters(lr=0.1), seeds=1))
    space = parameters(init="results/first", lr={"values": [0.1, 0.2]})
    assert_retrains(
        drive(write_study(tmp_path, **SMALL, parameters=space, ablate="lr", seeds=1)), tmp_path
    )


def test_there_is_no_file_before_there_are_winners(tmp_path):
    with driving(prepare(write_study(tmp_path), out=tmp_path)):
        assert "has no winner yet" in call("best", tmp_path / "tiny", code=2)
