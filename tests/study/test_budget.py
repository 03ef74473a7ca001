"""A study that must end by a given time. The clock is made up, except in the last tests."""

import heapq
from contextlib import suppress
from dataclasses import replace

import pytest

from study import load
from study.driver.running import driving, prepare
from study.errors import BadInput
from study.scheduling.budget import OutOfTime
from study.system.deadline import read_duration
from study.worker.messages import Report
from tests.support import EXECUTORS, amcstudy, parameters, records, write_study
from tests.synthetic import events

SECONDS = {8: 10, 16: 50}
STUDY = {
    "parameters": parameters(epochs=1, hidden={"grid": list(SECONDS)}),
    "search": {"trials": 30, "pruner": "none"},
    "seeds": 10,
}


def accuracy(job, signal):
    return 0.5 + job.settings["lr"] + job.seed % 3 / 20


def within(seconds, path, slots=1, misjudged=1.0, fails=lambda job: None):
    """Runs take `SECONDS`, and planning is wrong by the factor `misjudged`. Returns the time used."""
    prepared, now, busy = prepare(path, out=path.parent), 0.0, []
    costs = {
        arm.id: replace(
            prepared.estimates[arm.id],
            seconds=misjudged * SECONDS[arm.grid["hidden"]],
            scoring_seconds=0,
        )
        for arm in prepared.plan.arms.values()
    }
    prepared = replace(prepared, estimates=costs)
    with driving(prepared, deadline=seconds, clock=lambda: now) as campaign, suppress(OutOfTime):
        while not campaign.finished:
            campaign.keep_time(slots)
            while len(busy) < slots and (job := campaign.next_job()):
                heapq.heappush(busy, (now + SECONDS[job.settings["hidden"]], job.run_id, job))
            now += 1
            while busy and busy[0][0] <= now:
                job = heapq.heappop(busy)[2]
                for number, event in enumerate(events(job, accuracy, fails(job))):
                    took = 0 if number else SECONDS[job.settings["hidden"]]
                    if not campaign.commit(job.run_id, Report(event, "node", took)):
                        break
    return now


def counts(results, stage):
    runs = results.runs.query("stage == @stage and status == 'complete' and not superseded")
    return list(runs.groupby("hidden").size())


@pytest.mark.parametrize(("slots", "misjudged"), [(1, 1), (1, 0.3), (2, 3), (4, 1)])
@pytest.mark.parametrize("work", [600, 1000])
def test_arms_get_equal_trials_and_all_get_intervals(tmp_path, work, slots, misjudged):
    seconds = work / slots + 60
    assert within(seconds, write_study(tmp_path, **STUDY), slots, misjudged) <= seconds
    results = load(tmp_path / "tiny")
    (quick, slow), seeds = counts(results, "search"), counts(results, "final")
    assert quick == slow
    assert 0.2 < 60 * quick / (seconds * slots) < 0.6
    assert min(seeds) >= 4
    assert results.summary["ci_low"].notna().all()


def test_the_search_gets_what_the_seeds_do_not_need(tmp_path):
    assert 850 < within(1000, write_study(tmp_path, **STUDY | {"seeds": 2})) <= 1000
    results = load(tmp_path / "tiny")
    assert (counts(results, "search"), counts(results, "final")) == ([13, 13], [2, 2])


def test_a_search_goes_on_until_it_has_a_winner(tmp_path):
    def early(job):
        return "broken" if job.run_id.endswith(("trial0", "trial1")) else None

    within(330, write_study(tmp_path, **STUDY), misjudged=2, fails=early)
    results = load(tmp_path / "tiny")
    assert (counts(results, "search"), min(counts(results, "final"))) == ([1, 1], 2)


def test_later_runs_go_on_to_the_results_of_an_unlimited_one(tmp_path):
    for _ in range(3):
        within(400, write_study(tmp_path / "parts", **STUDY))
        assert load(tmp_path / "parts/tiny").summary["ci_low"].notna().all()
    for name in ("parts", "whole"):
        within(1e6, write_study(tmp_path / name, **STUDY))
    parts, whole = (load(tmp_path / name / "tiny").scores for name in ("parts", "whole"))
    assert parts.equals(whole)


@pytest.mark.parametrize("text", ["8", "0s", "h", "-1h", "1,5h", "8 hours of it", "nan"])
def test_a_time_needs_its_unit(text):
    with pytest.raises(BadInput, match="give a time with its unit"):
        read_duration(text)


@pytest.mark.faults
@pytest.mark.parametrize("executor", EXECUTORS)
def test_the_command_stops_a_run_that_would_outlast_the_budget(tmp_path, monkeypatch, executor):
    monkeypatch.setenv("PAUSE", "20")
    path = write_study(tmp_path, parameters=parameters(lr=0.1, epochs=100))
    options = ("--out", tmp_path, "--budget", "35s", *EXECUTORS[executor])
    said = amcstudy("run", path, *options, code=1, timeout=120).stdout
    assert "too short for an interval in 1 of the arms" in said
    assert {run.status for run in records(tmp_path / "tiny").values()} == {"running"}
    assert (tmp_path / "tiny/report.html").exists()
