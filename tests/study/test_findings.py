"""The findings of studies whose true accuracies are known."""

import re

import pytest
from mlflow.tracking import MlflowClient

from amccore.streams import stream
from study import load
from study.storage.folder import Folder
from study.storage.store import Store
from study.views.database import sqlite_uri
from study.views.tracking import Tracker
from tests.support import parameters, write_study
from tests.synthetic import fill

FIXED = parameters(lr=0.01, epochs=1)
MINUS = "\N{MINUS SIGN}"


def run(directory, accuracy, **changes):
    study = {"parameters": FIXED, "frames": {"train": 10, "val": 100, "test": 5000}, "seeds": 3}
    return load(
        fill(write_study(directory, **study | {"test": None} | changes), directory, accuracy)
    )


def test_a_parameter_has_one_line_with_each_value_against_the_reference(tmp_path):
    def by_window(job, signal):
        gap = {3: -0.05 + 0.001 * job.seed, 5: 0, 9: -0.001 * (1 + job.seed)}
        return 0.8 + gap[job.settings["tdia_window"]]

    space = {"model": "dilnet", "width": 0.05, "epochs": 1, "tdia_window": {"grid": [3, 5, 9]}}
    said = run(tmp_path, by_window, parameters=space).findings
    assert (
        said[0]
        .replace(MINUS, "-")
        .startswith(
            "TDIA window 3 against 5: -4.9 points (-5.1 to -4.7), worse (3 seeds); "
            "9 against 5: -0.2 points (-0.4 to 0.0), equivalent (3 seeds). "
        )
    )
    assert "These were tested as trained, where" in said[0]
    assert sum("TDIA" in each for each in said) == 1


def test_no_leader_comes_from_a_condition_in_which_all_are_near_chance(tmp_path):
    def accuracy(job, signal):
        is_wide = job.settings["hidden"] == 16
        wobble = 0.001 * job.seed * is_wide
        return (0.9 - 0.1 * is_wide if signal.beta == 2 else 0.34 + 0.05 * is_wide) + wobble

    methods = {"narrow": {}, "wide": {"hidden": 16}}
    first, *_ = run(tmp_path, accuracy, methods=methods, test={"beta": {"grid": [1, 2]}}).findings
    assert first.startswith("“narrow” averages 90.0 %")
    assert "as trained, under beta=2" in first
    assert (
        "leads the 2 series that were tested alike; the least sure lead is +9.9 points (9.7 to 10.1)"
        in first
    )
    assert "near or below chance (33.3 %) when tested under beta=1, with at most 39.1 %" in first


def test_a_baseline_among_arms_that_learned_nothing(tmp_path):
    methods = {"narrow": {}, "wide": {"hidden": 16}}
    said = run(tmp_path, lambda job, signal: 0.34, methods=methods, baseline="narrow").findings
    assert said[0].startswith(
        "Against the baseline “narrow”: all are near or below chance (33.3 %)"
    )


def test_arms_that_learned_nothing_give_no_verdict_to_quote(tmp_path):
    space = FIXED | {"hidden": {"grid": [8, 16]}}
    said = " ".join(run(tmp_path, lambda job, signal: 0.34, parameters=space).findings)
    assert said.startswith(
        "hidden: all are near or below chance (33.3 %), so nothing can be concluded."
    )
    assert "lead" not in said


def test_a_lead_that_the_seeds_do_not_bear_out_is_not_called_one(tmp_path):
    def noisy(job, signal):
        return 0.8 + (job.settings["hidden"] == 16) * 0.03 * (job.seed - 0.9)

    first, *_ = run(tmp_path, noisy, methods={"narrow": {}, "wide": {"hidden": 16}}).findings
    assert f"is shown to lead: its mean is +0.3 points ({MINUS}7.2 to 7.8) from that of" in first


def test_the_worst_mismatch_is_named_although_no_arm_was_trained_there(tmp_path):
    def accuracy(job, signal):
        return 0.9 - 0.1 * abs(signal.beta - job.signal.beta)

    grids = {"train": {"beta": {"grid": [1, 2]}}, "test": {"beta": {"grid": [1, 2, 5]}}}
    first, second, *_ = run(tmp_path, accuracy, **grids).findings
    assert (
        f"1 against 2 (“net.py:build | beta=1”, tested under beta=2): {MINUS}10.0 points" in first
    )
    assert re.match(
        r".* was not trained under beta=5.*beta=1” averages 50.0 %.*lowest of all", second
    )


def test_the_gap_to_bayes_is_paired_and_within_the_training_condition(tmp_path):
    def accuracy(job, signal):
        behind = (0.05 + 0.001 * job.seed) * (job.model.name != "bayes")
        return 0.8 + 0.05 * job.seed - behind * (1 if signal.snr_db == 8 else 5)

    methods, test = {"net": {}, "bayes": {"model": "bayes"}}, {"snr_db": {"grid": [0, 8]}}
    (said,) = (
        x for x in run(tmp_path, accuracy, methods=methods, test=test).findings if "Bayes" in x
    )
    assert said.replace(MINUS, "-").endswith(
        "(snr_db=8), the Bayes classifier averages 85.0 %. The nearest series, “net”, is -5.1 points "
        "(-5.3 to -4.9) from it."
    )


@pytest.mark.parametrize(
    ("trials", "effect", "expected"),
    [(4, 1, None), (6, 1, "lr mattered in"), (60, 0, r"lr explained no more .*\(60 trials\)")],
)
def test_a_search_says_only_what_it_could_have_seen(tmp_path, trials, effect, expected):
    def accuracy(job, signal):
        return 0.6 + (job.settings["lr"] if effect else 0.01 * stream(job.settings["lr"]).normal())

    search = {"trials": trials, "sampler": "random", "pruner": "none"}
    said = run(tmp_path, accuracy, parameters=parameters(epochs=1), search=search).findings
    found = [each for each in said if each.startswith("lr ")]
    assert [bool(re.match(expected, each)) for each in found] == ([True] if expected else [])


def test_an_interval_over_frames_says_so(tmp_path):
    assert "100.0 % (100.0 to 100.0, over frames)" in run(tmp_path, lambda *_: 1).findings[0]


def test_mlflow_keeps_a_description_that_the_user_has_written(tmp_path):
    def synced(seeds):
        store = Store(Folder(run(tmp_path, lambda job, _: 0.7 + job.seed / 50, seeds=seeds).folder))
        Tracker(store).sync(store.snapshot(), driven=False)
        client = MlflowClient(sqlite_uri(store.folder.mlflow))
        return client, client.get_experiment("1").tags

    assert "71.0 %" in synced(2)[1]["mlflow.note.content"]
    client, tags = synced(3)
    assert "72.0 %" in tags["mlflow.note.content"]
    client.set_experiment_tag("1", "mlflow.note.content", "mine")
    tags = synced(4)[1]
    assert (tags["mlflow.note.content"], "73.0 %" in tags["amcstudy.findings"]) == ("mine", True)


def test_many_low_snrs_do_not_make_a_real_effect_chance(tmp_path):
    def accuracy(job, signal):
        return {8: 0.5, 16: 0.85}[job.settings["hidden"]] if signal.snr_db == 8 else 0.34

    test = {"snr_db": {"grid": {"min": -12, "max": 8, "step": 4}}}
    said = run(
        tmp_path, accuracy, parameters=FIXED | {"hidden": {"grid": [8, 16]}}, test=test
    ).findings
    assert ("better" in said[0], "chance" in " ".join(said)) == (True, False)


def test_arms_are_ranked_on_the_seeds_that_all_have(tmp_path):
    def accuracy(job, signal):
        own = {4: -0.03, 8: 0, 16: -0.002 + 0.02 * (-1) ** (job.seed + 1)}[job.settings["hidden"]]
        return (0.85 if job.seed < 3 else 0.75) + own + 0.0001 * job.seed * (own < 0)

    space = FIXED | {"hidden": {"grid": [4, 8, 16]}}
    results = run(tmp_path, accuracy, parameters=space, seeds={"min": 3, "max": 12})
    line, leader, *_ = results.findings
    assert list(results.summary["seeds"]) == [3, 12, 12]
    assert "hidden=8” averages 77.5 %" in line
    assert leader.startswith("“net.py:build | hidden=8” averages 77.5 %")


def test_a_lead_must_hold_against_an_arm_that_scatters_too(tmp_path):
    def accuracy(job, signal):
        means = {8: 0.85, 4: 0.83, 16: 0.34 if job.seed == 2 else 0.93}
        return means[job.settings["hidden"]] + 1e-4 * job.seed * job.settings["hidden"]

    said = run(
        tmp_path, accuracy, parameters=FIXED | {"hidden": {"grid": [4, 8, 16]}}, seeds=5
    ).findings
    assert re.search(r"None of the 3 .* is shown to lead.*hidden=16”\.$", said[1])


def test_arms_that_failed_stay_in_sight(tmp_path):
    def fails(job):
        hidden = job.settings["hidden"]
        return "broken" if hidden == 8 or (hidden, job.seed) == (16, 1) else None

    space = parameters(epochs=1, hidden={"grid": [2, 4, 8, 16]})
    path = write_study(tmp_path, parameters=space, test=None, seeds=3)
    folder = fill(
        path, tmp_path, lambda job, _: 0.95 if job.settings["hidden"] == 16 else 0.34, fails=fails
    )
    _, first, *_, survivors, hopeless = load(folder).findings
    assert first.startswith(
        "All 2 series that were tested alike and lost no seed are near or below chance"
    )
    assert "hidden=16” (1 of 3 seeds failed), whose others average 95.0 %" in survivors
    assert hopeless.startswith("No trial completed for “net.py:build | hidden=8”")


def test_a_parameter_that_the_winner_lacks_is_said_not_to_be_ablated(tmp_path):
    space = FIXED | {
        "optimizer": {"values": ["adamw", "sgd"]},
        "momentum": {"min": 0.1, "max": 0.5},
    }
    study = {"parameters": space, "search": {"trials": 6}, "ablate": "momentum"}
    said = run(
        tmp_path, lambda job, _: 0.7 + 0.1 * ("momentum" not in job.settings), **study
    ).findings
    assert said[0].startswith("momentum was not ablated: it does not apply to the winner")
