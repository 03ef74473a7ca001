"""What a stop costs, and what checkpoints cost."""

import time
from collections import Counter
from dataclasses import replace
from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.driver.running import driving, prepare
from study.scheduling.scheduler import MAX_CRASHES
from study.worker.job import head_start, is_checkpoint_due, work
from study.worker.messages import Ended, Report
from tests.support import (
    EVERY_EPOCH,
    assert_same_tables,
    drive,
    parameters,
    records,
    write_study,
)


def intervals(epoch, saving):
    """The seconds of training between the checkpoints of a run of 2,000 such epochs."""
    found, unsaved = [], 0
    for _ in range(2000):
        unsaved += epoch
        if is_checkpoint_due(30, unsaved, epoch, saving):
            found, unsaved = [*found, unsaved], 0
    return found


def test_runs_that_start_together_write_their_first_checkpoints_apart():
    def first(run_id):
        due = (is_checkpoint_due(30, head_start(run_id, 30) + 5 * n, 5, 0) for n in count(1))
        return next(n for n, is_due in enumerate(due, 1) if is_due)

    epochs = Counter(first(f"arm-trial{number}") for number in range(200))
    assert (min(epochs), max(epochs)) == (1, 5)
    assert max(epochs.values()) < 60


@given(st.floats(0.1, 100), st.floats(0, 0.75))
def test_a_stop_costs_half_a_minute_or_one_epoch(epoch, saving):
    assert 15 <= max(intervals(epoch, saving)) <= max(30, epoch)


@given(st.floats(0.2, 100), st.floats(0, 10))
def test_checkpoints_take_a_twentieth_at_most(epoch, saving):
    assert 0 < len(intervals(epoch, saving)) * saving + 1e-9 <= 2000 * epoch / 20 + 1e-6


def one_run(folder, **changes):
    return write_study(folder, parameters=parameters(lr=0.05, epochs=6), seeds=1, **changes)


def five_epochs(campaign, saved):
    """Commits them, with a checkpoint after those in `saved`."""
    job = replace(campaign.next_job(), checkpoint_seconds=0)
    for report in islice(work(job), 5):
        unsaved = replace(report, event=replace(report.event, checkpoint=None))
        campaign.commit(job.run_id, report if report.event.epoch.epoch in saved else unsaved)
    assert len(campaign.runs[job.run_id].epochs) == 5
    return job.run_id


@pytest.mark.parametrize("saved", [(), (1, 3)])
@pytest.mark.parametrize("stop", ["driver", "lost", "crashed", "failed"])
def test_a_run_goes_on_from_its_last_checkpoint(tmp_path, stop, saved):
    prepared = prepare(path := one_run(tmp_path), out=tmp_path / "results")
    with driving(prepared) as campaign:
        run_id = five_epochs(campaign, saved)
        assert len(records(prepared.folder)[run_id].epochs) == max(saved, default=0)
        assert len(list(prepared.folder.rglob("*.safetensors"))) == bool(saved)
        if stop == "failed":
            campaign.commit(run_id, Report(Ended("failed", "boom"), "", 0))
        elif stop != "driver":
            campaign.lost(run_id) if stop == "lost" else campaign.crashed(run_id, "boom")
            for report in work(campaign.next_job()):
                campaign.commit(run_id, report)
    assert_same_tables(drive(path, retry_failed=True), drive(path, out=tmp_path / "unbroken"))


def test_a_run_that_always_dies_before_its_first_checkpoint_fails(tmp_path):
    with driving(prepare(one_run(tmp_path), out=tmp_path)) as campaign:
        for _ in range(MAX_CRASHES):
            campaign.crashed(run_id := five_epochs(campaign, ()), "boom")
        assert campaign.runs[run_id].status == "failed"


def test_a_short_run_makes_no_checkpoint(tmp_path):
    with driving(prepare(one_run(tmp_path), out=tmp_path)) as campaign:
        assert [each.event.checkpoint for each in islice(work(campaign.next_job()), 6)] == [
            None
        ] * 6


def test_a_resumed_run_keeps_its_precision(tmp_path, monkeypatch):
    path, chooser = one_run(tmp_path, **EVERY_EPOCH), "amccore.training.predictor.best_precision"
    with monkeypatch.context() as other_machine:
        other_machine.setattr(chooser, lambda *_, **__: "bfloat16")
        unbroken = drive(path, out=tmp_path / "unbroken")
        with driving(prepare(path, out=tmp_path / "results")) as campaign:
            five_epochs(campaign, (3,))
    monkeypatch.setattr(chooser, lambda *_, **__: "float32")
    assert_same_tables(resumed := drive(path), unbroken)
    assert list(resumed.runs["precision_used"]) == ["bfloat16"]
    assert not resumed.epochs["val_loss"].equals(drive(path, out=tmp_path).epochs["val_loss"])


def test_a_pause_of_the_driver_does_not_space_out_the_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setenv("PAUSE", "0.05")
    with driving(prepare(one_run(tmp_path), out=tmp_path)) as campaign:
        reports = work(replace(campaign.next_job(), checkpoint_seconds=0.01))
        assert next(reports).event.checkpoint
        time.sleep(0.5)
        assert any(each.event.checkpoint for each in islice(reports, 4))
