"""Commits that do not wait for the disk."""

import errno
import threading

import pytest

from study import load
from study.driver.running import driving, prepare
from study.system import files
from study.worker.job import work
from tests.support import EVERY_EPOCH, assert_same_tables, drive, parameters, records, write_study


@pytest.fixture
def prepared(tmp_path):
    path = write_study(tmp_path, parameters=parameters(lr=0.05), seeds=1, **EVERY_EPOCH)
    return prepare(path, out=tmp_path / "results")


def do_job(campaign):
    for report in work(job := campaign.next_job()):
        campaign.commit(job.run_id, report)


def test_a_run_ends_while_the_disk_stands_still(prepared, monkeypatch, tmp_path):
    write, disk_moves = files.write, threading.Event()
    with driving(prepared) as campaign, campaign.store.writing_behind():
        monkeypatch.setattr(files, "write", lambda *both: disk_moves.wait(20) and write(*both))
        do_job(campaign)
        assert (campaign.finished, records(prepared.folder)) == (True, {})
        disk_moves.set()
    assert_same_tables(load(prepared.folder), drive(prepared.document.path, out=tmp_path))


def test_no_record_follows_a_checkpoint_that_was_not_written(prepared, monkeypatch):
    write = files.write

    def failing(path, content):
        if path.name.endswith(".2.safetensors"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(files, "write", failing)
    with (
        driving(prepared) as campaign,
        pytest.raises(OSError, match="No space"),
        campaign.store.writing_behind(),
    ):
        do_job(campaign)
    (run,) = records(prepared.folder).values()
    assert (run.status, len(run.epochs)) == ("running", 1)
    assert campaign.store.read_checkpoint(run)
