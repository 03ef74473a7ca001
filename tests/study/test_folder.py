"""A study folder survives kills, damage, moves and later versions."""

import errno
import json
import os
import shutil
import sys
from itertools import count

import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient

from dashboards.report import write_report
from study import BadInput, load, load_classifier
from study.driver.running import driving, prepare
from study.scheduling.campaign import Campaign
from study.storage.folder import FORMAT, Folder
from study.storage.store import Store
from study.tables.freshness import TABLES
from study.views.database import sqlite_uri
from study.views.optuna_db import write_optuna_db
from study.views.tracking import Tracker
from study.worker.messages import EpochEnded
from tests.support import (
    EVERY_EPOCH,
    ROOT,
    ask,
    assert_each_run_once,
    assert_same_tables,
    drive,
    parameters,
    read_table,
    records,
    stressed,
    write_study,
)

FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*"))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.faults
def test_a_stop_at_any_rename_loses_and_repeats_nothing(tmp_path, monkeypatch, when):
    """DilNet, since its loss has a state too. The real kills are in end_to_end/test_faults.py."""
    space = {"model": "dilnet", "width": 0.05, "epochs": 2, "lr": {"values": [0.01, 0.03]}}
    path = write_study(tmp_path, parameters=space, search={"trials": 2}, seeds=1, **EVERY_EPOCH)
    unbroken = drive(path)
    rename, commit = os.replace, Campaign.commit
    for fatal in count(1):
        out, renames, trained = tmp_path / str(fatal), count(1), []

        def failing(source, target, out=out, fatal=fatal, renames=renames):
            dies = (
                str(out) in str(target) and "tables" not in str(target) and next(renames) == fatal
            )
            if dies and when == "before":
                raise OSError(errno.ENOSPC, "No space left on device")
            rename(source, target)
            if dies:
                raise Killed

        def counting(self, run_id, report, trained=trained):
            trained += [run_id] * isinstance(report.event, EpochEnded)
            return commit(self, run_id, report)

        monkeypatch.setattr(os, "replace", failing)
        monkeypatch.setattr(Campaign, "commit", counting)
        try:
            drive(path, out=out)
            break
        except (Killed, OSError):
            resumed = drive(path, out=out)
        assert_same_tables(resumed, unbroken)
        assert len(trained) - len(unbroken.epochs) in (0, 1)
        assert [p.parent.name for p in out.rglob("*.safetensors")] == ["models"]
    assert fatal > 25


@pytest.fixture
def study(tmp_path):
    path = write_study(tmp_path, parameters=parameters(lr=0.05))
    return path, Folder(drive(path).folder)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda raw: b"",
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw.replace(b'"epochs":3', b'"epochs":4'),
        lambda raw: b"{}",
    ],
)
def test_a_damaged_record_is_reported_by_name_and_redone_once_deleted(study, spoil):
    path, folder = study
    before, record = load(folder.path).scores, next(folder.runs.iterdir())
    record.write_bytes(spoil(record.read_bytes()))
    for use in (lambda: load(folder.path), lambda: drive(path)):
        with pytest.raises(BadInput, match=record.name):
            use()
    record.unlink()
    assert drive(path).scores.equals(before)


def test_damaged_weights_are_reported_before_they_give_a_score(study):
    path, folder = study
    weights = next(folder.models.iterdir())
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(BadInput, match=weights.name):
        drive(path, "test.beta={grid: [1, 2]}")


def test_tables_are_rebuilt_when_deleted_spoilt_or_stale(study):
    path, folder = study
    before = load(folder.path).confusion
    (folder.tables / "confusion.parquet").write_bytes(b"nonsense")
    (folder.tables / "runs.parquet").unlink()
    assert load(folder.path).confusion.equals(before)
    with driving(prepare(path, out=folder.path.parent, overrides=["seeds=3"])) as campaign:
        campaign.next_job()
    assert len(load(folder.path).runs) == 3


@pytest.mark.end_to_end
def test_a_table_that_is_damaged_within_is_made_again_and_no_damaged_view_stops_the_report(study):
    _, folder = study
    before, path = load(folder.path).scores, folder.tables / "scores.parquet"
    raw, column = path.read_bytes(), before.columns.get_loc("accuracy")
    chunk = pq.read_metadata(path).row_group(0).column(column)
    end = chunk.dictionary_page_offset + chunk.total_compressed_size
    path.write_bytes(raw[: end - 2] + bytes(2) + raw[end:])
    assert path.read_bytes() != raw
    assert load(folder.path).scores.equals(before)
    assert path.read_bytes() == raw
    next(folder.samples.iterdir()).write_bytes(b"")
    write_report(folder)
    assert 'id="inputs"' not in folder.report.read_text()


def test_a_second_driver_is_refused(study):
    path, folder = study
    with folder.claimed(), pytest.raises(BadInput, match="being run by another"):
        drive(path)


def test_a_folder_of_something_else_is_left_alone(tmp_path):
    (tmp_path / "results/tiny/models").mkdir(parents=True)
    with pytest.raises(BadInput, match="is not a study"):
        drive(write_study(tmp_path))


def test_a_copy_is_extended_without_touching_the_original(study, tmp_path):
    path, folder = study

    def files():
        return {
            p: (p.stat().st_mtime_ns, p.read_bytes()) for p in folder.path.rglob("*") if p.is_file()
        }

    shutil.copytree(folder.path, tmp_path / "elsewhere/tiny")
    before = files()
    assert len(drive(path, "seeds=3", out=tmp_path / "elsewhere").runs) == 3
    assert files() == before
    assert not any(str(tmp_path).encode() in content for _, content in before.values())


@pytest.mark.parametrize(
    ("key", "words"), [("format", "upgrade amcstudy"), ("generator", "version 99")]
)
def test_another_format_or_generator_is_refused(study, key, words):
    path, folder = study
    folder.manifest.write_text(json.dumps({**folder.read_manifest(), key: 99}))
    with pytest.raises(BadInput, match=words):
        drive(path, "seeds=3")
    if key == "generator":
        assert len(load(folder.path).runs) == 2
    else:
        with pytest.raises(BadInput, match=words):
            load(folder.path)


def test_there_is_a_fixture_of_every_format():
    assert [path.name for path in FIXTURES] == [f"format-{n + 1}" for n in range(FORMAT)]


@pytest.mark.end_to_end
def test_a_folder_of_format_1_opens_reports_and_extends(tmp_path):
    """The fixture was stopped in its last run. It is never regenerated."""
    folder = shutil.copytree(FIXTURES[0], tmp_path / "format-1")
    old, stored = load(folder), records(folder)
    assert {name for name in TABLES if read_table(old, name).empty} == {
        "effects",
        "importance",
        "stress",
        "predictions",
    }
    assert old.runs["status"].value_counts().to_dict() == {"complete": 9, "running": 1}
    assert old.scores["correct"].sum() == 2109
    before = old.scores
    shutil.rmtree(folder / "tables")
    assert (
        load(folder)
        .scores[["run_id", "cell", "correct"]]
        .equals(before[["run_id", "cell", "correct"]])
    )
    write_report(Folder(folder))
    assert "Paired comparisons" in (folder / "report.html").read_text()

    (noted,), *_ = ask(folder / "mlflow.db", "SELECT run_uuid FROM tags WHERE value = 'final'")
    MlflowClient(sqlite_uri(folder / "mlflow.db")).set_tag(noted, "mlflow.note.content", "mine")
    jobs = []
    new = drive(
        folder / "study.yaml",
        "seeds=3",
        "test.snr_db={grid: [0, 8, 8.001]}",
        out=tmp_path,
        jobs=jobs,
    )
    assert set(new.runs["status"]) == {"complete"}
    assert (before["log_loss"].isna().all(), new.scores["log_loss"].notna().all()) == (True, True)
    assert set(new.runs.query("model == 'dilnet'")["attention"]) == {"tdia"}
    assert sum(job.checkpoint is not None for job in jobs) == 1
    assert all(
        records(folder)[name].epochs[: len(run.epochs)] == run.epochs
        for name, run in stored.items()
    )
    assert len(before.merge(new.scores, on=["run_id", "cell", "correct"])) == len(before)
    store = Store(Folder(folder))
    Tracker(store).sync(store.snapshot(), driven=False)
    write_optuna_db(store.folder, store.snapshot())
    assert_each_run_once(folder)
    assert ask(folder / "mlflow.db", "SELECT run_uuid FROM tags WHERE value = 'mine'") == [(noted,)]
    # The stored weights still mean the same: a thousandth of a dB on, they score as they did then.
    again = new.scores.query("test_snr_db > 8").merge(
        before.query("test_snr_db == 8"), on=["run_id", "test_beta"]
    )
    assert len(again) == len(before) // 2
    assert (again["correct_x"] - again["correct_y"]).abs().max() <= 2


def test_a_folder_of_format_2_opens_and_extends_and_has_its_superseded_runs(tmp_path):
    """Its arms were run with two epochs, and then with three. Then `mine` was renamed to `own`."""
    folder = shutil.copytree(FIXTURES[1], tmp_path / "format-2")
    before, predictions = load(folder).scores, load(folder).predictions
    assert load(folder).runs.groupby("epochs")["superseded"].all().to_dict() == {2: True, 3: False}
    assert before.query("method == 'own'")["run_id"].str.startswith("mine").all()
    assert (before["sureness"].notna().all(), len(predictions)) == (True, before["frames"].sum())
    extended = drive(folder / "study.yaml", "seeds=2", out=tmp_path, jobs=(jobs := []))
    assert [job.seed for job in jobs] == [1] * 3
    assert extended.scores.query("seed == 0").reset_index(drop=True).equals(before)
    drive(folder / "study.yaml", "parameters.epochs=2", "seeds=1", out=tmp_path, jobs=(jobs := []))
    assert jobs == []


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("split", "split data sets in another way"),
        ("imports", "kept no record of the files"),
        ("softmax", "took its probabilities for logits"),
        ("backbone", "let its weights pass"),
    ],
)
def test_results_that_a_fault_of_format_1_shaped_are_read_but_never_pooled(
    tmp_path, monkeypatch, name, fault
):
    folder = shutil.copytree(ROOT / "tests/fixtures/outdated", tmp_path / "all") / name
    before = load(folder).scores
    with pytest.raises(BadInput, match=f"earlier amcstudy, which {fault}"):
        drive(folder / "study.yaml", "seeds=2", out=folder.parent)
    write_report(Folder(folder))
    assert (
        f"{before['accuracy'].item():.1%}".replace("%", " %")
        in (folder / "report.html").read_text()
    )
    # That version found a model's other files only on the path.
    monkeypatch.syspath_prepend(folder / "sources")
    assert load_classifier(folder).run_id == before["run_id"].item()
    sys.modules.pop("helper", None)
    assert len(drive(folder / "study.yaml", out=tmp_path / "anew").scores) == 1


def test_such_results_are_not_pooled_after_an_edit_and_its_undoing_either(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/outdated/softmax", tmp_path / "softmax")
    drive(folder / "study.yaml", "parameters.epochs=2", out=tmp_path)
    with pytest.raises(BadInput, match="took its probabilities for logits"):
        drive(folder / "study.yaml", "parameters.epochs=1", "seeds=2", out=tmp_path)


def test_a_stored_parameter_that_is_named_like_a_column_stays_out_of_it(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/outdated/axis", tmp_path / "axis")
    stressed(folder, "beta=1:2")
    stress = load(folder).stress
    assert stress["axis"].fillna("none").tolist() == ["none", "beta"] * 2
    assert stress["parameter_axis"].tolist() == [1, 1, 2, 2]
