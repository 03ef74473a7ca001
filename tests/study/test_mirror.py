"""A mirror's lease and copying, in a folder. `tests/end_to_end/test_mirrors.py` has S3 and whole runs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from study import BadInput
from study.driver.running import driving, prepare
from study.mirror import lease
from study.mirror.copying import Copier
from study.mirror.handle import checked_uri
from study.mirror.lease import Emptied, Lease, Taken
from study.mirror.place import Place
from study.storage.folder import Folder
from study.storage.merging import Merge
from study.storage.store import Store
from study.worker.job import work
from tests.support import EVERY_EPOCH, call, parameters, records, write_study


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 0.6)
    return Place(str(tmp_path / "mirror"))


def test_a_lease_that_is_renewed_keeps_others_out_until_it_is_released(place):
    first = Lease(place)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(Lease, place)
        while not second.done():
            first.renew()
    assert isinstance(second.exception(), Taken)
    first.release()
    Lease(place).check()
    with pytest.raises(TimeoutError):
        first.check()


def test_a_driver_that_was_cut_off_stops_writing_before_another_begins(place):
    first, second = Lease(place), Lease(place)
    with pytest.raises(TimeoutError):
        first.check()
    second.release()
    with pytest.raises(Taken):
        first.renew()


def test_of_drivers_that_come_at_once_at_most_one_gets_the_lease(place):
    def claim(together):
        together.wait()
        with suppress(Taken):
            held = Lease(place)
            while not over.wait(0.01):
                held.renew()
            return held

    winners = []
    for _ in range(10):
        over, together = threading.Event(), threading.Barrier(4)
        with ThreadPoolExecutor(4) as pool:
            claims = [pool.submit(claim, together) for _ in range(4)]
            while sum(each.done() for each in claims) < 3:
                time.sleep(0.01)
            over.set()
        winners.append([held for each in claims if (held := each.result())])
        for held in winners[-1]:
            held.release()
    assert max(map(len, winners)) <= 1


def test_a_mirror_that_has_lost_its_files_is_noticed(place):
    held = Lease(place)
    place.delete(*place.names("drivers"))
    with pytest.raises(Emptied):
        held.renew()


@pytest.mark.faults
def test_a_new_machine_can_resume_after_every_single_write(tmp_path, place):
    path = write_study(tmp_path, parameters=parameters(lr=0.05, epochs=2), seeds=1, **EVERY_EPOCH)
    seen = []

    def restore():
        folder = Folder(tmp_path / f"new-{len(seen)}")
        Copier(folder, place, lambda: None).fetch()
        Merge(Store(folder), "its mirror").apply()
        runs = records(folder.path) if folder.plan.exists() else {}
        seen.append([(len(run.epochs), len(run.scores), run.status) for run in runs.values()])
        return runs

    copier = Copier(Folder(tmp_path / "tiny"), place, restore)
    with driving(prepare(path, out=tmp_path)) as campaign:
        job = campaign.next_job()
        for report in work(job):
            campaign.commit(job.run_id, report)
            assert copier.send()
    assert restore() == records(tmp_path / "tiny") == records(tmp_path / "mirror")
    progress = [[run[:2] for run in each] for each in seen]
    assert progress == sorted(progress)
    assert [(1, 0, "running")] in seen
    assert place.names("records/checkpoints") == set()
    writes, again = len(seen), Copier(Folder(tmp_path / "tiny"), place, restore)
    again.fetch()
    assert not again.is_behind()
    again.send()
    # Only study.yaml and the model's file, which a mirror is not asked for, go a second time.
    assert len(seen) == writes + 2


@pytest.mark.parametrize(
    ("written", "uri"),
    [
        (" S3://bucket/my studies/ ", "s3://bucket/my studies"),
        ("s3://bucket", "s3://bucket"),
        ("file:///mnt/a", "/mnt/a"),
        ("/mnt/me@lab", "/mnt/me@lab"),
    ],
)
def test_addresses_as_they_are_typed(written, uri):
    assert checked_uri(written) == uri


@pytest.mark.parametrize(
    "written",
    [
        "s3://KEY:SEC/RET@bucket/a",
        "s3://bucket?secret_key=SEC",
        "https://KEY:SEC@a",
        "s3:/SEC",
        "me@nas.lab:/SEC",
        "",
    ],
)
def test_a_refusal_never_repeats_the_address(written):
    with pytest.raises(BadInput, match="--mirror") as refusal:
        checked_uri(written)
    assert "SEC" not in str(refusal.value)


def test_a_folder_is_not_its_own_mirror(tmp_path):
    options = ["--out", tmp_path, "--mirror", tmp_path / "a" / "..", "--address", "local"]
    assert "own folder" in call("run", write_study(tmp_path), *options, code=2)
