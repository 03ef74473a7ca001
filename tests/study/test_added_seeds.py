"""Seeds are added only where a comparison is open."""

import pytest

from amccore.streams import stream
from study import load
from study.errors import BadInput
from tests.support import call, drive, parameters, plan_of, records, write_study
from tests.synthetic import fill

GAINS = {8: 0, 16: 0.2, 9: 0.0, 10: 0.01}
SPREADS = {8: 0, 16: 0.001, 9: 0.004, 10: 0.05}
STUDY = {
    "parameters": parameters(lr=0.01, epochs=1, hidden={"grid": list(GAINS)}),
    "frames": {"train": 10, "val": 100, "test": 5000},
    "test": None,
    "seeds": {"min": 3, "max": 24},
}


def truth(job, signal):
    hidden = job.settings["hidden"]
    return 0.6 + GAINS[hidden] + SPREADS[hidden] * (-1) ** job.seed + 0.002 * job.seed


def seeds(results):
    return results.runs.query("stage == 'final' and selected").groupby("hidden").size().to_dict()


def test_each_arm_gets_the_seeds_that_its_comparison_needs(tmp_path):
    results = load(fill(write_study(tmp_path, **STUDY), tmp_path, truth))
    assert seeds(results) == {8: 24, 16: 3, 9: 6, 10: 24}
    rows = results.effects.set_index("value")
    assert rows["verdict"].to_dict() == {"16": "better", "9": "equivalent", "10": "unresolved"}
    assert rows["seeds"].to_dict() == {"16": 3, "9": 6, "10": 24}
    assert (rows["seeds_needed"] > 24).to_dict() == {"16": False, "9": False, "10": True}
    status = call("status", results.folder)
    assert "57/57 runs ended (57 complete); finished" in status
    assert " of 24 seeds" not in status
    assert "0 final runs" in call("plan", tmp_path / "study.yaml", "--out", tmp_path)


def test_a_stopped_study_ends_with_the_same_seeds(tmp_path):
    path, jobs = write_study(tmp_path, **STUDY), []

    def stopping(job):
        jobs.append(job.run_id)
        if len(jobs) % 7 == 0:
            raise KeyboardInterrupt

    for _ in range(9):
        with pytest.raises(KeyboardInterrupt):
            fill(path, tmp_path, truth, fails=stopping)
    assert seeds(load(fill(path, tmp_path, truth))) == {8: 24, 16: 3, 9: 6, 10: 24}


def test_a_new_winner_stands_although_it_needs_fewer_seeds(tmp_path):
    def by_trial(job, signal):
        if job.settings["hidden"] == 8:
            return 0.5 + 0.05 * stream(job.seed).normal() * is_first
        return 0.5 if is_first else 0.9

    methods = {"base": {"lr": 0.1}, "tuned": {"hidden": 16}}
    study = STUDY | {"parameters": parameters(epochs=1), "methods": methods, "baseline": "base"}
    for trials, is_first in [(1, True), (2, False)]:
        path = write_study(tmp_path, **study, search={"trials": trials})
        results = load(fill(path, tmp_path, by_trial))
        assert seeds(results)[16] == (24 if is_first else 3)
    assert list(results.comparisons["verdict"]) == ["better"]


def test_a_real_parameter_that_matters_and_one_that_cannot_get_their_verdicts(tmp_path):
    """At a rate of 0 nothing is learned, and three epochs never use up a patience of 5 or 9."""
    space = parameters(lr=0.05, patience={"grid": [5, 9]})
    methods = {"patience": {}, "rate": {"patience": 0, "lr": {"grid": [0.05, 0]}}}
    frames = {"train": 60, "val": 30, "test": 300}
    path = write_study(
        tmp_path, **STUDY | {"parameters": space, "methods": methods, "frames": frames}
    )
    results = drive(path)
    assert results.effects[["parameter", "verdict"]].values.tolist() == [
        ["patience", "equivalent"],
        ["lr", "worse"],
    ]
    assert len(records(results.folder)) < 4 * 24 / 2


@pytest.mark.parametrize(
    ("written", "looks"),
    [({"max": 24}, (3, 6, 12, 24)), ({"min": 4, "max": 10}, (4, 8, 10)), (5, (5,)), (1, (1,))],
)
def test_the_looks_double(tmp_path, written, looks):
    assert plan_of(write_study(tmp_path, seeds=written)).looks == looks


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seeds": {"min": 9, "max": 4}}, "seeds: min is 9, which is above max"),
        ({"seeds": {"min": 1, "max": 4}}, "seeds.min: must be greater than or equal to 2"),
        ({"seeds": {"min": 3}}, "seeds.max: is missing"),
        ({"seeds": {"maxi": 3}}, "seeds.maxi: unknown key; did you mean max"),
        ({"margin": 1}, "margin: .* one point is 0.01"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, changes, message):
    with pytest.raises(BadInput, match=message):
        plan_of(write_study(tmp_path, **changes))
