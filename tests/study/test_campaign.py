"""Searching, selecting and extending, driven without Ray."""

from dataclasses import replace

import pandas as pd
import pytest

from dashboards.report import write_report
from study import load
from study.driver.running import driving, prepare
from study.scheduling.scheduler import MAX_CRASHES
from study.storage.folder import Folder
from study.worker import generated
from study.worker.job import work
from tests.support import (
    EVERY_EPOCH,
    MODEL,
    STUDY,
    assert_same_tables,
    drive,
    parameters,
    write_study,
)


def finals(results):
    return results.runs.query("stage == 'final' and selected")


def test_the_winner_is_retrained_on_fresh_seeds_and_scored_everywhere(tmp_path):
    results = drive(write_study(tmp_path))
    trials = results.runs.query("stage == 'search'")
    winner = trials.query("selected").squeeze()
    assert winner["val_accuracy"] == trials["val_accuracy"].max() > 0.6
    assert set(finals(results)["lr"]) == {winner["lr"]}
    assert not set(finals(results)["seed"]) & set(trials["seed"])
    assert len(results.scores) == 2 * 2
    kept = sorted(path.stem for path in results.folder.rglob("*.safetensors"))
    assert kept == sorted(finals(results)["run_id"])


def test_test_frames_cannot_reach_selection(tmp_path, monkeypatch):
    """Whatever the test frames hold, every trial, epoch and winner is the same."""
    changes = {"validate": {"beta": 1}, "objective": "worst_val_accuracy"}
    honest = drive(write_study(tmp_path / "honest", **changes))
    real, asked = generated.generate, []

    def poisoned(signal, *arguments, split, **options):
        frames = real(signal, *arguments, split=split, **options)
        asked.append((split, arguments[1:]))
        return replace(frames, iq=1j * frames.iq) if split == "test" else frames

    monkeypatch.setattr(generated, "generate", poisoned)
    monkeypatch.setenv("AMCSTUDY_CACHE", str(tmp_path))
    spoiled = drive(write_study(tmp_path / "spoiled", **changes))
    assert not spoiled.scores["correct"].equals(honest.scores["correct"])
    for table, columns in (
        ("runs", ["run_id", "selected", "best_epoch", "lr"]),
        ("epochs", ["val_loss"]),
    ):
        pd.testing.assert_frame_equal(
            getattr(spoiled, table)[columns], getattr(honest, table)[columns]
        )
    assert {seed for split, seed in asked if split == "test"} == {(0,), (1,)}


@pytest.mark.parametrize("pruner", ["screening", "median", "hyperband", "halving"])
def test_a_search_in_instalments_equals_one_in_one_go(tmp_path, pruner):
    changes = {
        "search": {"trials": 12, "pruner": pruner},
        "parameters": parameters(epochs=4),
        "seeds": 1,
    }
    whole = drive(write_study(tmp_path / "whole", **changes)).runs.query("stage == 'search'")
    for trials in (2, 7, 9, 12):
        parts = drive(write_study(tmp_path / "parts", **changes), f"search.trials={trials}")
    columns = ["lr", "status", "epochs_done", "val_accuracy", "selected"]
    pd.testing.assert_frame_equal(parts.runs.query("stage == 'search'")[columns], whole[columns])
    pruned = whole.query("status == 'pruned'")
    assert len(pruned) > 0
    assert (pruned["epochs_done"] < 4).all()
    assert whole["lr"].is_unique


def test_a_small_space_is_covered_before_anything_repeats_on_a_new_seed(tmp_path):
    space = parameters(lr=0.05, hidden={"values": [2, 4, 8]}, epochs=1)
    trials = drive(write_study(tmp_path, parameters=space, search={"trials": 5})).runs.head(5)
    assert sorted(trials["hidden"][:3]) == [2, 4, 8]
    assert not trials.duplicated(["hidden", "seed"]).any()


def test_a_pareto_search_prunes_nothing_and_the_first_objective_picks(tmp_path):
    space = parameters(hidden={"min": 1, "max": 32, "log": True})
    for objectives, pick in ((["val_accuracy", "macs"], "max"), (["macs", "val_accuracy"], "min")):
        path = write_study(
            tmp_path / pick, parameters=space, objective=objectives, search={"trials": 8}
        )
        trials = drive(path).runs.query("stage == 'search'")
        assert set(trials["status"]) == {"complete"}
        assert trials.query("selected and pareto")[objectives[0]].item() == trials[
            objectives[0]
        ].agg(pick)
        for trial in trials.itertuples():
            rivals = trials[
                (trials["macs"] <= trial.macs) & (trials["val_accuracy"] >= trial.val_accuracy)
            ]
            assert trial.pareto == (len(rivals[["macs", "val_accuracy"]].drop_duplicates()) == 1)


def test_a_winner_tuned_once_serves_every_arm(tmp_path):
    search = {"trials": 2, "condition": {"snr_db": 4}}
    results = drive(write_study(tmp_path, search=search, train={"beta": {"grid": [1, 2]}}))
    assert results.runs.groupby("stage").size().to_dict() == {"final": 4, "search": 2}
    assert results.runs.query("selected")["lr"].nunique() == 1


def test_failures_are_recorded_and_the_study_goes_on(tmp_path, monkeypatch):
    space = parameters(lr=0.05, fault={"grid": ["none", "raise", "diverge"]})
    path = write_study(tmp_path, parameters=space)
    results = drive(path)
    outcomes = results.runs.drop_duplicates("fault").set_index("fault")
    assert outcomes["status"].to_dict() == {
        "none": "complete",
        "raise": "failed",
        "diverge": "diverged",
    }
    assert outcomes.loc["raise", "reason"] == "RuntimeError: <b>broken</b> & 'sad' (net.py:24)"
    counted = results.summary.groupby("fault")[["seeds", "seeds_failed"]].max()
    assert counted.T.to_dict("list") == {"diverge": [0, 2], "none": [2, 0], "raise": [0, 2]}

    monkeypatch.setenv("MENDED", str(tmp_path))
    jobs = []
    drive(path, jobs=jobs)
    assert jobs == []
    retried = drive(path, retry_failed=True, jobs=jobs)
    assert [job.settings["fault"] for job in jobs] == ["raise"] * 2
    assert "failed" not in set(retried.runs["status"])


def test_crashes_count_only_in_a_row_and_lost_nodes_never(tmp_path):
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=1, **EVERY_EPOCH)
    prepared = prepare(path, out=tmp_path)
    with driving(prepared) as campaign:
        for _ in range(10):
            campaign.lost(campaign.next_job().run_id)
        for _ in range(MAX_CRASHES - 1):
            campaign.crashed(campaign.next_job().run_id, "boom")
        job = campaign.next_job()
        campaign.commit(job.run_id, next(work(job)))
        campaign.crashed(job.run_id, "boom")
        for _ in range(MAX_CRASHES - 1):
            campaign.crashed(campaign.next_job().run_id, "boom")
        assert campaign.finished
    run = load(prepared.folder).runs.squeeze()
    assert (run["status"], run["epochs_done"]) == ("failed", 1)
    assert "boom" in run["reason"]


@pytest.mark.parametrize(
    ("overrides", "trained", "only_scored"),
    [
        ([], 0, 0),
        (["seeds=3"], 1, 0),
        (["test.beta={grid: [2, 1]}"], 0, 2),
        (["parameters.hidden={grid: [4, 8]}"], 5, 0),
        (["train=[{beta: 1}, {name: plain}]"], 5, 0),
        (["resources.concurrent=1"], 0, 0),
    ],
)
def test_an_extension_does_only_the_new_work(finished, tmp_path, overrides, trained, only_scored):
    jobs = []
    extended = drive(finished, *overrides, jobs=jobs)
    assert [job.weights is None for job in jobs] == [True] * trained + [False] * only_scored
    assert all(len(job.cells) == 2 for job in jobs if job.final)
    assert_same_tables(extended, drive(finished, *overrides, out=tmp_path / "afresh"))


def test_the_folders_own_study_file_continues_the_study(finished):
    out, jobs = finished.parent / "results", []
    drive(finished, "seeds=3")
    finished.with_name("net.py").unlink()
    drive(out / "tiny/study.yaml", out=out, jobs=jobs)
    assert jobs == []


def test_a_cell_of_some_classes_keeps_their_labels(tmp_path):
    test = [{"name": "all"}, {"name": "one", "modulations": ["16qam"]}]
    confusion = drive(write_study(tmp_path, test=test, frames=STUDY["frames"])).confusion
    rows = confusion.query("true_class == '16qam'").groupby("test")
    one, everything = (
        rows.get_group(n)[["seed", "predicted_class", "count"]] for n in ("one", "all")
    )
    assert one.values.tolist() == everything.values.tolist()
    assert set(confusion.query("test == 'one'")["true_class"]) == {"16qam"}


def test_clean_frames_are_a_cell_like_any(finished):
    summary = drive(finished, "test.snr_db={grid: [0, 8, .inf]}").summary
    assert list(summary["test_snr_db"]) == [0, 8, float("inf")]
    assert list(summary["seeds"]) == [2] * 3
    write_report(Folder(finished.parent / "results/tiny"))


def test_a_cell_that_cannot_be_scored_costs_no_other(tmp_path):
    (tmp_path / "net.py").write_text(MODEL.replace("x[:, 0]", "x[:, 0].abs().log()"))
    path = write_study(tmp_path, parameters=parameters(lr=0.05))
    results = drive(path, "test.snr_db={grid: [0, .inf, 8]}")
    assert list(results.summary["seeds"]) == [2, 2, 0]
    assert results.runs["reason"].str.contains("in the cell snr_db=inf").all()
    assert set(drive(path, retry_failed=True).runs["status"]) == {"complete"}


def test_a_study_tuned_once_takes_larger_training_sets(tmp_path):
    path, jobs = write_study(tmp_path, search={"trials": 1, "condition": {"snr_db": 4}}), []
    drive(path)
    drive(path, "frames.train={grid: [30, 60]}", jobs=jobs)
    assert [job.train_frames for job in jobs] == [60, 60]
    runs = drive(path, "frames.train={grid: [60, 30]}").runs.query("stage == 'search'")
    assert runs[["train_frames", "superseded"]].values.tolist() == [[60, False], [30, True]]
