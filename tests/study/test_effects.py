"""The table `effects`, on studies whose true accuracies are known."""

import pytest

from amccore.streams import stream
from study import load, load_classifier
from study.errors import BadInput
from tests.support import call, drive, parameters, plan_of, write_study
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


def by_setting(job, signal):
    return truth(job, signal) - 0.01 * job.seed - abs(job.settings["lr"] - 0.1)


def test_an_ablation_moves_one_parameter_of_the_winner(tmp_path):
    space = parameters(epochs=1, lr={"min": 0.1, "max": 0.3}, hidden={"values": [4, 8, 16]})
    results = run(
        tmp_path, by_setting, parameters=space, search={"trials": 8}, ablate=["lr", "hidden"]
    )
    runs, rows = results.runs, results.effects.query("metric == 'accuracy'")
    (won,) = runs.query("stage == 'search' and selected").itertuples()
    finals = runs.query("stage == 'final'")
    rates, others = [0.1, 0.15, 0.2, 0.25, 0.3], [n for n in (4, 8, 16) if n != won.hidden]
    assert finals.groupby(["lr", "hidden"])["seed"].agg(list).to_dict() == {
        settings: [0, 1, 2, 3]
        for settings in [
            *((lr, won.hidden) for lr in [*rates, won.lr]),
            *((won.lr, n) for n in others),
        ]
    }
    expected = [won.lr - lr for lr in rates] + [0.0075 * (n - won.hidden) for n in others]
    assert list(rows["difference"]) == pytest.approx(expected, abs=0.002)
    assert set(rows["reference"]) == {f"{won.lr:.3g}", str(won.hidden)}
    assert results.summary["accuracy"].notna().all()
    assert "finished" in call("status", results.folder)


@pytest.mark.parametrize("separately", [False, True])
def test_penalty_weights_are_ablated_together_and_one_by_one(tmp_path, separately):
    def weighted(job, signal):
        return 0.5 + sum(0.01 * k * job.settings[f"penalty_weights_{k}"] for k in (1, 2, 3))

    domain = {"values": [0, 1]}
    space = {"model": "dilnet", "width": 0.05, "epochs": 1}
    space["penalty_weights"] = [domain] * 3 if separately else domain
    study = {
        "parameters": space,
        "search": {"trials": 8},
        "ablate": "penalty_weights",
        "test": None,
    }
    rows = run(tmp_path, weighted, **study).effects
    assert set(zip(rows["value"], rows["reference"], strict=True)) == {("0", "1")}
    assert rows.set_index("parameter")["difference"].to_dict() == pytest.approx(
        {"penalty_weights": -0.06} | {f"penalty_weights_{k}": -0.01 * k for k in (1, 2, 3)}
    )


def test_ablating_later_trains_only_the_ablations_and_leaves_the_winner_in_use(tmp_path):
    path, jobs = write_study(tmp_path, parameters=parameters(lr={"values": [0, 0.05]})), []
    before = drive(path)
    summary, run_id = before.summary, load_classifier(before.folder).run_id
    after = drive(path, "ablate=[lr]", jobs=jobs)
    assert [job.settings["lr"] for job in jobs] == [0, 0]
    assert load_classifier(after.folder).run_id == run_id
    assert list(drive(path, jobs=jobs).summary["accuracy"]) == list(summary["accuracy"])
    assert len(drive(path, "ablate=[lr]", jobs=jobs).effects) == len(jobs) == 2


@pytest.mark.parametrize(
    ("name", "fix"), [("lrr", "did you mean lr"), ("epochs", "choose from lr")]
)
def test_only_what_is_searched_can_be_ablated(tmp_path, name, fix):
    with pytest.raises(BadInput, match=f"ablate.0: no arm searches {name}; {fix}"):
        plan_of(write_study(tmp_path, ablate=[name]))


def test_an_ablation_of_a_series_with_a_winner_at_each_snr_covers_every_snr(tmp_path):
    def accuracy(job, signal):
        best = 4 if signal.snr_db == 0 else 8
        return 0.5 + 0.05 * signal.snr_db - 0.03 * (job.settings["hidden"] != best)

    space = parameters(lr=0.1, epochs=1, hidden={"values": [4, 8]})
    each = {"train": {"snr_db": {"grid": [0, 4, 8]}}, "test": None, "ablate": "hidden"}
    results = run(tmp_path, accuracy, parameters=space, search={"trials": 2}, **each)
    rows = results.effects.query("metric == 'accuracy'")
    assert rows.set_index("value")["difference"].to_dict() == pytest.approx(
        {"4": -0.02, "8": -0.01}
    )
    assert list(results.robustness["mean_accuracy"]) == pytest.approx([0.7, 0.68, 0.69])
    assert "30/30 runs ended (30 complete); finished" in call("status", results.folder)


def test_ablations_that_an_edit_has_moved_come_back_with_ablate(tmp_path):
    path = write_study(
        tmp_path, parameters=parameters(lr={"values": [0, 0.05]}), search={"trials": 2}
    )
    wider = "parameters.lr={values: [0, 1e-9, 0.05]}"
    for overrides in (["ablate=[lr]"], ["ablate=[lr]", wider], [wider]):
        drive(path, *overrides)
    assert len(drive(path, "ablate=[lr]", wider, jobs=(jobs := [])).effects) == 4
    assert jobs == []
