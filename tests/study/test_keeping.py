"""An edit keeps every run that it does not touch."""

import copy
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amccore.streams import stream
from study import load, load_classifier
from study.storage.folder import Folder
from study.storage.store import Store
from study.views.optuna_db import write_optuna_db
from study.views.tracking import Tracker
from tests.support import (
    STUDY,
    ask,
    assert_each_run_once,
    call,
    drive,
    parameters,
    records,
    stressed,
    write_study,
)
from tests.synthetic import fill


def trials(results):
    return results.runs.query("stage == 'search' and not superseded").set_index("run_id")


def test_a_widened_range_keeps_its_trials_and_tries_the_new_values_first(finished):
    out, wider = finished.parent / "results", "parameters.lr.min=1e-4"
    before = trials(load(out / "tiny"))
    said = call("plan", finished, "--out", out, "--set", wider)
    assert "To do:  0 trials, 0 final runs" in said
    assert "Raise search.trials" in said
    said = call("plan", finished, "--out", out, "--set", wider, "--set", "search.trials=5")
    assert "Kept:   5 runs" in said
    assert "To do:  2 trials, up to 2 final runs" in said
    after = trials(drive(finished, wider, "search.trials=5", jobs=(jobs := [])))
    assert list(after.index[:3]) == list(before.index)
    assert list(after["trial"]) == [0, 1, 2, 3, 4]
    assert [job.settings["lr"] < 1e-3 for job in jobs] == [True, True]
    call("report", out / "tiny")
    assert "drawn from earlier ranges" in (out / "tiny/report.html").read_text()


def test_a_narrowed_range_keeps_the_trials_within_it_and_makes_up_the_budget(finished):
    rates = trials(load(finished.parent / "results/tiny"))["lr"].sort_values()
    after = trials(drive(finished, f"parameters.lr.max={rates.iloc[1] * 1.001}"))
    assert (len(after), set(after.index) & set(rates.index)) == (3, set(rates.index[:2]))


def test_a_pruned_trial_is_kept_only_with_those_that_it_lost_to(tmp_path):
    space = parameters(epochs=8, lr={"min": 0, "max": 1})
    search = {"trials": 8, "sampler": "random", "pruner": "halving"}

    def searched(**bounds):
        path = write_study(tmp_path, parameters=space | {"lr": space["lr"] | bounds}, search=search)
        return load(fill(path, tmp_path, lambda job, signal: job.settings["lr"] / 2))

    before = trials(searched())
    assert trials(searched(max=2)).index.equals(before.index)
    losers = before[before["lr"] < before.query("status == 'complete'")["lr"].min()]
    assert set(losers["status"]) == {"pruned"}
    after = searched(max=losers["lr"].max())
    assert not set(trials(after).index) & set(losers.index)
    assert trials(after).query("selected")["lr"].item() == trials(after)["lr"].max()


def test_a_parameter_that_is_now_searched_keeps_the_trials_at_its_old_value(finished):
    drive(finished, "parameters.hidden={values: [8, 4]}", "search.trials=4", jobs=(jobs := []))
    assert [job.settings["hidden"] for job in jobs if not job.final] == [4]


def test_dropping_a_grid_value_repeats_no_run_of_the_others(tmp_path):
    space = parameters(lr=0.1, epochs=1, optimizer="sgd", weight_decay={"grid": [0, 2]})
    drive(path := write_study(tmp_path, parameters=space, seeds=1))
    drive(path, "parameters.weight_decay={grid: [2]}", jobs=(jobs := []))
    assert jobs == []


def test_fixing_the_winners_settings_keeps_its_final_runs(finished):
    before = load(finished.parent / "results/tiny")
    lr = trials(before).query("selected")["lr"].item()
    after = drive(finished, f"parameters.lr={lr!r}", jobs=(jobs := []))
    assert (jobs, after.runs.query("not superseded")["stage"].tolist()) == ([], ["final"] * 2)


@pytest.mark.end_to_end
def test_a_renamed_method_keeps_its_runs_stress_tests_and_notes(finished):
    folder = finished.parent / "results/tiny"
    store, before = Store(Folder(folder)), load(folder).scores
    stressed(folder, "cfo=0:0.1")
    Tracker(store).sync(store.snapshot(), driven=False)
    tracked = ask(folder / "mlflow.db", "SELECT run_uuid FROM runs ORDER BY 1")
    after = drive(finished, "methods={mine: {}}", jobs=(jobs := []))
    assert (jobs, stressed(folder, "cfo=0:0.1")) == ([], [])
    assert after.scores[["run_id", "correct"]].equals(before[["run_id", "correct"]])
    assert set(after.runs["method"]) == set(after.stress["method"]) == {"mine"}
    assert load_classifier(folder, "mine").run_id in set(before["run_id"])
    Tracker(store).sync(store.snapshot(), driven=False)
    assert ask(folder / "mlflow.db", "SELECT run_uuid FROM runs ORDER BY 1") == tracked
    assert ask(folder / "mlflow.db", "SELECT DISTINCT value FROM tags WHERE key = 'method'") == [
        ("mine",)
    ]
    call("report", folder)
    assert 'id="inputs"' in (folder / "report.html").read_text()


def test_a_renamed_search_goes_on_as_it_would_have(finished, tmp_path):
    renamed = drive(finished, "methods={mine: {}}", "search.trials=8", "seeds=3")
    plain = drive(finished, "search.trials=8", "seeds=3", out=tmp_path / "plain")
    assert list(trials(renamed)["lr"]) == list(trials(plain)["lr"])
    assert list(renamed.scores["log_loss"]) == list(plain.scores["log_loss"])


def test_each_kept_run_is_once_in_every_view(finished):
    folder = drive(finished, "methods={mine: {}}", "parameters.lr.max=1", "search.trials=4").folder
    store = Store(Folder(folder))
    Tracker(store).sync(store.snapshot(), driven=False)
    write_optuna_db(store.folder, store.snapshot())
    assert not load(folder).runs["superseded"].any()
    assert_each_run_once(folder)


START = {
    "methods": {"a": {"hidden": 4}, "b": {"hidden": {"values": [6, 8]}}},
    "parameters": STUDY["parameters"] | {"epochs": 1},
    "signal": STUDY["signal"],
    "search": {"trials": 3},
    "seeds": 2,
}
RATES = [
    0.01,
    {"values": [0.01, 0.1]},
    {"min": 1e-4, "max": 1, "log": True},
    {"min": 0.02, "max": 0.3},
]
EDITS = st.one_of(
    st.tuples(st.just(("parameters", "lr")), st.sampled_from(RATES)),
    st.tuples(
        st.just(("parameters", "optimizer")), st.sampled_from(["sgd", {"values": ["adamw", "sgd"]}])
    ),
    st.tuples(st.just(("search", "trials")), st.integers(2, 5)),
    st.tuples(st.just(("seeds",)), st.integers(1, 3)),
    st.tuples(st.just(("signal", "snr_db")), st.sampled_from([0, 8])),
    st.tuples(st.sampled_from([("rename",), ("drop",), ("fix",)]), st.integers(0, 1)),
)


def edited(study, key, value):
    study, names = copy.deepcopy(study), list(study["methods"])
    if key == ("rename",):
        old = names[value % len(names)]
        study["methods"] = {
            name + "x" if name == old else name: x for name, x in study["methods"].items()
        }
    elif key == ("drop",) and len(names) > 1:
        del study["methods"][names[value]]
    elif key == ("fix",):
        study["code"] = value
    elif key != ("drop",):
        (study[key[0]] if key[1:] else study)[key[-1]] = value
    return study


def content(settings, snr_db, code, seed):
    """All that decides the result of a run here."""
    return repr(
        [*(settings[name] for name in ("hidden", "lr", "optimizer")), float(snr_db), code, seed]
    )


def result(what):
    return round(0.05 * int(stream(what).integers(8, 20)), 2)


@settings(max_examples=8)
@given(st.lists(EDITS, min_size=2, max_size=5))
@pytest.mark.faults
def test_random_edits_and_their_undoing_repeat_lose_and_pool_no_run(edits):
    """Each run claims a score that follows from its content, so a run in a wrong place shows."""
    with tempfile.TemporaryDirectory() as scratch:
        home, done, versions, seen = Path(scratch), Counter(), [START], []
        original = (write_study(home).parent / "net.py").read_text()

        def run(study):
            code = study.get("code", 0)
            (home / "net.py").write_text(original + "FIXED = True\n" * code)

            def what(job):
                return content(job.settings, job.signal.snr_db, code, job.seed)

            def note(job):
                done[what(job)] += job.weights is None

            path = write_study(home, **{key: x for key, x in study.items() if key != "code"})
            results = load(fill(path, home, lambda job, signal: result(what(job)), fails=note))
            current = results.runs.query("not superseded")
            for row in current.to_dict("records"):
                assert row["train_snr_db"] == study["signal"]["snr_db"]
                assert (row["hidden"] == 4) == row["method"].startswith("a")
                assert row["val_accuracy"] == result(
                    content(row, row["train_snr_db"], code, row["seed"])
                )
            searched = current.query("stage == 'search'").groupby("method").size()
            assert set(searched) <= {study["search"]["trials"]}
            assert set(results.summary["seeds"]) == {study["seeds"]}
            assert set(results.summary["method"]) == set(study["methods"])
            assert max(done.values()) == 1
            assert len(records(results.folder)) == len(done)
            return {name: getattr(results, name) for name in ("runs", "scores", "summary")}

        for edit in edits:
            versions.append(edited(versions[-1], *edit))
        seen = [run(study) for study in versions]
        runs_made = len(done)
        for study, before in zip(versions[-2::-1], seen[-2::-1], strict=True):
            after = run(study)
            assert after["scores"].equals(before["scores"])
            assert after["summary"].equals(before["summary"])
        assert len(done) == runs_made
