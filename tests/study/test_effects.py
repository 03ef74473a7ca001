"""The table `effects`, on studies whose true accuracies are known."""

import pytest

from amccore.streams import stream
from study import load
from tests.support import parameters, write_study
from tests.synthetic import fill

FRAMES = {"train": 10, "val": 100, "test": 5000}


def truth(job, signal):
    """A unit of `hidden` gives half a point, or a point at 0 dB; `batch_size` gives nothing."""
    gain = job.settings["hidden"] * (0.01 if signal.snr_db == 0 else 0.005)
    mismatch = 0.05 * abs(signal.beta - job.signal.beta)
    noise = 0.001 * stream(job.seed, *map(str, job.settings.values())).normal()
    return 0.55 + 0.02 * signal.snr_db + gain - mismatch + 0.01 * job.seed + noise


def run(directory, accuracy=truth, **changes):
    study = {"frames": FRAMES, "seeds": 4, **changes}
    return load(fill(write_study(directory, **study), directory, accuracy))


def gridded(**grids):
    return parameters(lr=0.01, epochs=1) | {k: {"grid": v} for k, v in grids.items()}


def test_each_value_meets_the_reference_that_differs_in_it_alone(tmp_path):
    rows = run(tmp_path, parameters=gridded(hidden=[4, 8, 16], batch_size=[8, 16])).effects
    assert len(rows) == 2 * (2 * 2 + 3)
    found = rows.groupby(["parameter", "value", "reference", "metric"])
    assert found["difference"].mean().to_dict() == pytest.approx(
        {
            ("hidden", "4", "8", "accuracy"): -0.03,
            ("hidden", "4", "8", "worst_accuracy"): -0.04,
            ("hidden", "16", "8", "accuracy"): 0.06,
            ("hidden", "16", "8", "worst_accuracy"): 0.08,
            ("batch_size", "16", "8", "accuracy"): 0,
            ("batch_size", "16", "8", "worst_accuracy"): 0,
        },
        abs=0.002,
    )
    assert rows.groupby(["parameter", "value"])["verdict"].agg(set).to_dict() == {
        ("hidden", "4"): {"worse"},
        ("hidden", "16"): {"better"},
        ("batch_size", "16"): {"equivalent"},
    }
    assert list(rows["accuracy"] - rows["reference_accuracy"]) == pytest.approx(rows["difference"])


def test_the_baseline_names_the_reference_and_the_margin_decides_the_verdict(tmp_path):
    study = {"parameters": gridded(hidden=[4, 8, 16]), "baseline": {"hidden": 16}, "margin": 0.07}
    results = run(tmp_path, **study)
    rows = results.effects.query("metric == 'accuracy'")
    assert rows[["value", "reference", "verdict"]].values.tolist() == [
        ["4", "16", "worse"],
        ["8", "16", "equivalent"],
    ]
    shared = ["series", "baseline", "difference", "ci_low", "p_value", "verdict"]
    assert rows[shared].values.tolist() == results.comparisons[shared].values.tolist()


def test_a_training_condition_meets_training_under_the_test_condition(tmp_path):
    rows = run(
        tmp_path,
        parameters=gridded(),
        train={"beta": {"grid": [1, 2, 4]}},
        test={"beta": {"grid": [1, 4, 5]}},
    ).effects
    assert set(rows["parameter"]) == {"train_beta"}
    assert list(rows["reference"].astype(float)) == list(rows["test_beta"])
    assert rows.set_index(["value", "reference"])["difference"].to_dict() == pytest.approx(
        {("2", "1"): -0.05, ("4", "1"): -0.15, ("1", "4"): -0.15, ("2", "4"): -0.1}, abs=0.001
    )
