"""One copy of a study takes over the work of another."""

import random
import shutil
import warnings

import pytest

from study import BadInput, load
from study.driver.running import driving, prepare
from study.errors import Displaced
from study.storage.folder import Folder
from study.storage.merging import Merge, is_further
from study.storage.store import Store
from study.system import files
from study.worker.job import work
from tests.support import (
    EVERY_EPOCH,
    assert_same_tables,
    call,
    drive,
    records,
    stressed,
    write_study,
)

pytestmark = pytest.mark.faults
CHANGES = {"search": {"trials": 2, "sampler": "random", "pruner": "none"}, **EVERY_EPOCH}


def stage(source, folder):
    folder = Folder(folder)
    folder.clear_incoming()
    shutil.copytree(source, folder.incoming, dirs_exist_ok=True)
    return folder


def merge(source, folder):
    """Returns the ids of the runs that were displaced, of which a warning must tell."""
    with warnings.catch_warnings(record=True, action="always", category=Displaced) as caught:
        assert Merge(Store(stage(source, folder)), "the other").apply() == []
    displaced = sorted(home.stem for home in Folder(folder).displaced.glob("*"))
    assert len(caught) == bool(displaced)
    return displaced


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A study file, and its folder as it was after each report."""
    directory = tmp_path_factory.mktemp("history")
    path, moments = write_study(directory, keep_predictions=True, **CHANGES), []
    with driving(prepare(path, out=directory)) as campaign:
        while job := campaign.next_job():
            for report in work(job):
                campaign.commit(job.run_id, report)
                moments.append(shutil.copytree(directory / "tiny", directory / str(len(moments))))
    return path, moments


def assert_whole(folder):
    store = Store(Folder(folder))
    for run in store.snapshot().runs.values():
        store.read_checkpoint(run), store.read_weights(run)
        assert all(store.read_predictions(run, cell) for cell in run.predictions)


def test_the_later_moment_stands_whichever_side_has_it(history, tmp_path):
    _, moments = history
    for number, (ours, theirs) in enumerate([(1, 9), (9, 1), (10, -1), (-1, 10), (5, 5)]):
        folder = shutil.copytree(moments[ours], tmp_path / str(number))
        assert merge(moments[theirs], folder) == []
        later = moments[max(ours % len(moments), theirs % len(moments))]
        assert records(folder) == records(later)
        names = [{p.name for p in f.glob("records/checkpoints/*")} for f in (folder, later)]
        assert names[0] == names[1]
        assert_whole(folder)


def test_a_copy_that_was_made_while_the_driver_went_on_never_tears_a_run(history, tmp_path):
    path, moments = history
    lots, folder = random.Random(0), Folder(tmp_path / "tiny")
    for newest in range(3, len(moments), 2):
        stage(moments[newest], folder.path)
        for file in sorted(folder.incoming.rglob("*.*")):
            older = moments[newest - lots.randrange(3)] / file.relative_to(folder.incoming)
            shutil.copy(older, file) if older.exists() else file.unlink()
        Merge(Store(folder), "the other").apply()
        assert_whole(folder.path)
    assert len(records(folder.path)) >= 3
    assert_same_tables(drive(path, out=tmp_path), load(moments[-1]))


def test_of_two_results_for_one_run_neither_is_lost(history, tmp_path):
    path, moments = history
    folder = drive(path, "seeds=3", out=tmp_path).folder
    ours, theirs = records(folder), records(moments[-1])
    assert merge(moments[-1], folder) == sorted(theirs)
    assert records(folder) == ours | theirs
    assert len(list(folder.glob("displaced/*/record.json"))) == 4
    assert len(list(folder.glob("displaced/*/*-seed?.safetensors"))) == 2
    assert_whole(folder)


def test_an_ended_run_never_gives_way_to_a_rival_that_has_only_begun(history, tmp_path):
    path, moments = history
    before = records(folder := drive(path, out=tmp_path).folder)
    assert (merge(moments[0], folder), records(folder)) == ([], before)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"status": "failed"}),
        ({}, {"weights": None}),
        ({"weights": None}, {"status": "running"}),
        ({"status": "running"}, {"status": "running", "epochs": ()}),
    ],
)
def test_a_lesser_rival_never_wins(history, ours, theirs):
    run = next(each for each in records(history[1][-1]).values() if each.stage == "final")
    better, lesser = run.model_copy(update=ours), run.model_copy(update=theirs | {"started": 0})
    assert (is_further(better, lesser), is_further(lesser, better)) == (True, False)


def test_stress_tests_go_with_the_weights_that_they_measured(history, tmp_path):
    ours, theirs, third = (shutil.copytree(history[1][-1], tmp_path / each) for each in "abc")
    stressed(ours, "beta=1:2", frames=2)
    store = Store(Folder(theirs))
    run = next(each for each in records(theirs).values() if each.stage == "final")
    store.commit(run.model_copy(update={"updated": run.updated + 1}), weights=b"others")
    merge(ours, third)
    merge(ours, theirs)
    assert merge(theirs, ours) == [run.id]
    assert [len(Folder(each).stress_files()) for each in (ours, theirs, third)] == [0, 0, 1]


def test_an_edit_and_its_cleaning_reach_the_other_side(history, tmp_path):
    path, moments = history
    edited, folder = (shutil.copytree(moments[-1], tmp_path / each / "tiny") for each in "ab")
    drive(path, "parameters.epochs=1", out=edited.parent)
    assert "of 2 superseded runs" in call("clean", edited)
    merge(edited, folder)
    assert records(folder) == records(edited)
    assert len(list(folder.glob("models/*"))) == 2
    assert_same_tables(load(folder), load(edited))


def test_copies_that_were_edited_apart_keep_all_runs_and_pool_none(history, tmp_path):
    path, edits = history[0], ["parameters.epochs=1", "parameters.epochs=2"]
    alone = [drive(path, edit, out=tmp_path / edit) for edit in edits]
    folder = shutil.copytree(alone[0].folder, tmp_path / "tiny")
    merge(alone[1].folder, folder)
    for edit, results in zip(edits, alone, strict=True):
        assert_same_tables(drive(path, edit, out=tmp_path, jobs=(jobs := [])), results)
        assert jobs == []


def test_our_plan_can_stand_while_their_runs_come(history, tmp_path):
    path, moments = history
    folder = shutil.copytree(moments[3], tmp_path / "tiny")
    with driving(prepare(path, out=tmp_path, overrides=["seeds=4"])):
        store = Store(stage(moments[-1], folder))
    Merge(store, "the other").apply("ours")
    assert (store.plan().seeds, records(folder)) == (4, records(moments[-1]))


def test_runs_of_code_that_computes_otherwise_are_never_pooled(history, tmp_path):
    ours, theirs = (shutil.copytree(history[1][n], tmp_path / str(n)) for n in (5, -1))
    store, before = Store(Folder(theirs)), records(ours)
    (arm,) = (plan := store.plan()).arms.values()
    doubled = {key: tuple(2 * x for x in values) for key, values in arm.behaviour.items()}
    store.commit_plan(plan.replacing(arms={arm.id: arm.model_copy(update={"behaviour": doubled})}))
    with pytest.raises(BadInput, match="with code that computes otherwise"):
        merge(theirs, ours)
    assert records(ours) == before


@pytest.mark.parametrize("is_ours_edited", [False, True])
def test_a_rival_never_takes_the_place_of_a_kept_trial(history, tmp_path, is_ours_edited):
    path, moments = history
    edited, other = (shutil.copytree(moments[-1], tmp_path / each / "tiny") for each in "ab")
    drive(path, "parameters.lr.max=0.29", out=edited.parent)
    run = records(other)[next(iter(Store(Folder(edited)).plan().kept))]
    changes = {"started": 0, "settings": run.settings | {"lr": 0.3}}
    Store(Folder(other)).commit(run.model_copy(update=changes))
    if not is_ours_edited:
        Store(Folder(edited)).commit(run.model_copy(update={"status": "running"}))
    with pytest.raises(BadInput, match="the same trials with other settings"):
        merge(other, edited) if is_ours_edited else merge(edited, other)


def test_a_damaged_record_or_file_is_left_behind(history, tmp_path):
    _, moments = history
    folder = stage(moments[-1], tmp_path / "tiny")
    for pattern in ("records/runs/*trial0.json", "models/*seed1.safetensors"):
        (file,) = folder.incoming.glob(pattern)
        file.write_bytes(file.read_bytes()[:-9])
    (lacking,) = Merge(Store(folder), "the other").apply()
    assert lacking.endswith("seed1")
    assert sorted(name.rpartition("-")[2] for name in records(folder.path)) == ["seed0", "trial1"]


def test_the_folder_is_whole_after_each_step_of_a_displacement(history, tmp_path, monkeypatch):
    path, moments = history
    folder, move, moved = drive(path, out=tmp_path).folder, files.move, []
    store = Store(Folder(folder))
    for run in records(folder).values():
        if run.weights is not None:
            store.commit(run, weights=b"those of another machine")

    def move_and_look(source, target):
        move(source, target)
        assert_whole(folder)
        moved.append(target.name)

    monkeypatch.setattr(files, "move", move_and_look)
    assert len(merge(moments[-1], folder)) == moved.count("record.json") == 4


def test_a_sweep_stays_out_of_what_is_on_its_way_in(history, tmp_path):
    folder = stage(history[1][-1], shutil.copytree(history[1][0], tmp_path / "tiny"))
    drafts = [each / ".1.amcstudy-tmp" for each in (folder.runs, Folder(folder.incoming).runs)]
    for draft in drafts:
        draft.touch()
    Store(folder).sweep(records(folder.path))
    assert [draft.exists() for draft in drafts] == [False, True]
