"""An edit loses no result, and pools none with another's."""

import shutil

import pytest

from study import load, load_classifier
from study.driver.running import driving, prepare
from study.storage.folder import Folder
from study.storage.store import Store
from study.views.tracking import Tracker
from study.worker.job import work
from tests.support import ask, assert_same_tables, call, drive, records, write_study
from tests.synthetic import fill


def weights(folder):
    return {path.stem for path in (folder / "models").iterdir()}


def test_an_old_winner_stands_until_the_new_one_is_whole(tmp_path):
    path = write_study(tmp_path, search={"trials": 1, "pruner": "none"})
    before = drive(path)
    folder, summary, old = before.folder, before.summary, set(before.scores["run_id"])
    unbroken = drive(path, "search.trials=8", out=tmp_path / "unbroken")
    assert not old & set(unbroken.scores["run_id"])
    prepared = prepare(path, out=folder.parent, overrides=["search.trials=8"])

    def stop_after_one_job():
        with driving(prepared) as campaign:
            job = campaign.next_job()
            for report in work(job):
                campaign.commit(job.run_id, report)

    for _ in range(7 + 1):
        stop_after_one_job()
        assert load(folder).summary.equals(summary)
        assert load_classifier(folder).run_id in old
    status = call("status", folder)
    assert "9/10 runs ended (9 complete); stopped" in status
    assert "An earlier winner's results stand" in status
    stop_after_one_job()
    after = load(folder)
    assert after.summary.equals(unbroken.summary)
    assert set(after.runs.query("superseded")["run_id"]) == old < weights(folder)
    assert not old & set(after.epochs["run_id"])

    with driving(prepare(path, out=folder.parent, overrides=["search.trials=8", "seeds=3"])):
        pass
    assert load(folder).summary.equals(unbroken.summary.assign(seeds_planned=3))
    assert drive(path, jobs=(jobs := [])).summary.equals(summary)
    assert jobs == []


def test_a_new_winner_whose_final_runs_fail_displaces_nothing(tmp_path):
    path = write_study(tmp_path, search={"trials": 1})
    folder = fill(path, tmp_path, lambda job, signal: 0.5)
    before, old = load(folder).summary, weights(folder)
    write_study(tmp_path, search={"trials": 2})
    fill(path, tmp_path, lambda job, signal: 0.9, fails=lambda job: job.final and "out of memory")
    call("clean", folder)
    assert (load(folder).summary.equals(before), weights(folder)) == (True, old)
    assert "2 failed" in call("status", folder)


@pytest.mark.parametrize(
    ("override", "cause", "trained"),
    [
        ("signal.symbols=32", "signal.symbols", 5),
        ("train.beta=1", "signal.beta", 5),
        ("frames.train=31", "frames.train", 5),
        ("frames.val=31", "frames.val", 5),
        ("parameters.lr={min: 0.5, max: 1}", "parameters.lr", 5),
        ("objective=[val_accuracy, macs]", "objective", 3),
        ("validate.beta=1", "validate", 5),
        ("search.pruner=none", "search.pruner", 3),
        ("methods={other: {hidden: 4}}", "methods", 5),
        ("seeds=1", "the number of trials or seeds", 0),
        ("frames.test=31", None, 0),
        ("test.snr_db=8", None, 0),
    ],
)
def test_an_edit_runs_as_a_new_study_would_and_can_be_undone(
    finished, tmp_path, override, cause, trained
):
    out = finished.parent / "results"
    original = load(shutil.copytree(out / "tiny", tmp_path / "original"))
    said = call("plan", finished, "--out", out, "--set", override)
    assert f"A change of {cause} supersedes" in said if cause else "supersedes" not in said
    edited = drive(finished, override, jobs=(jobs := []))
    assert sum(job.weights is None for job in jobs) == trained
    # Final runs that a new search has kept have other ids than in a new study.
    afresh = drive(finished, override, out=tmp_path / "afresh")
    assert_same_tables(edited, afresh, apart_from=["run_id"] if trained == 3 else [])
    assert set(original.runs["run_id"]) <= set(edited.runs["run_id"])
    assert weights(original.folder) <= weights(edited.folder)
    undone = drive(finished, jobs=(jobs := []))
    assert jobs == []
    assert_same_tables(undone, original)


def test_clean_deletes_superseded_weights_alone_and_they_are_trained_again_if_needed(finished):
    folder = finished.parent / "results/tiny"
    before, old = load(folder).scores, weights(folder)
    new = set(drive(finished, "frames.train=31").scores["run_id"])
    assert load_classifier(folder, min(old)).run_id == min(old)
    assert "weights of 2 superseded runs" in call("clean", folder)
    assert (weights(folder), len(records(folder))) == (new, 10)
    assert drive(finished, jobs=(jobs := [])).scores.equals(before)
    assert {job.run_id for job in jobs} == old == weights(folder) - new
    assert [len(records(folder)[run_id].epochs) for run_id in old] == [3, 3]


def test_mlflow_shows_the_present_scores_and_keeps_the_earlier_ones(finished):
    store = Store(Folder(finished.parent / "results/tiny"))

    def shown(*overrides):
        scores = drive(finished, *overrides).scores
        Tracker(store).sync(store.snapshot(), driven=False)
        points = ask(
            store.folder.mlflow,
            "SELECT run_uuid, step, metrics.value FROM metrics JOIN tags USING (run_uuid) WHERE "
            "metrics.key LIKE 'accuracy_by%' AND tags.key = 'selected' AND tags.value = 'true'",
        )
        expected = scores[["test_snr_db", "accuracy"]].values.tolist()
        assert sorted(list(point[1:]) for point in points) == sorted(expected)
        return {point[0] for point in points}

    first = shown()
    assert not first & shown("frames.test=31")
    assert not first & shown("frames.train=31")
    assert shown("frames.test=20") == shown() != set()
    assert ask(store.folder.mlflow, "SELECT DISTINCT lifecycle_stage FROM runs") == [("active",)]
