"""MLflow catches up, whatever has happened to it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from mlflow.tracking import MlflowClient

import study
from study.storage.folder import Folder
from study.storage.store import Store
from study.views.database import sqlite_uri
from study.views.follower import StaleView
from study.views.tracking import Tracker
from tests.support import ask, drive, records

OLDER_SCHEMA = """
import sys
from alembic import command
from mlflow.store.db.utils import _get_alembic_config
command.downgrade(_get_alembic_config(sys.argv[1]), "-1")
"""


@pytest.fixture
def store(finished):
    return Store(Folder(finished.parent / "results/tiny"))


def synced(store, tracker=None):
    (tracker or Tracker(store)).sync(store.snapshot(), driven=False)
    return MlflowClient(sqlite_uri(store.folder.mlflow))


def active_runs(store):
    return ask(store.folder.mlflow, "SELECT count(*) FROM runs WHERE lifecycle_stage = 'active'")[
        0
    ][0]


@pytest.mark.parametrize("during_the_study", [False, True])
def test_a_deleted_experiment_is_restored(finished, store, during_the_study):
    tracker = Tracker(store)
    synced(store, tracker).delete_experiment("1")
    drive(finished, "seeds=3")
    synced(store, tracker if during_the_study else None)
    assert active_runs(store) == 6


def test_a_failed_upload_keeps_no_other_run_from_arriving(store, tmp_path, monkeypatch):
    server, upload = sqlite_uri(tmp_path / "server.db"), MlflowClient.log_artifact
    client = MlflowClient(server)
    client.create_experiment("tiny", (tmp_path / "stored").as_uri())

    def too_large(self, run_id, path):
        if "seed0" in path:
            raise OSError("413 Request Entity Too Large")
        upload(self, run_id, path)

    monkeypatch.setattr(MlflowClient, "log_artifact", too_large)
    with pytest.raises(OSError, match="413"):
        Tracker(store, server).sync(store.snapshot(), driven=False)
    assert [run.info.status for run in client.search_runs(["1"])] == ["FINISHED"] * 5
    assert len(list((tmp_path / "stored").rglob("*.safetensors"))) == 1
    monkeypatch.undo()
    Tracker(store, server).sync(store.snapshot(), driven=False)
    assert len(list((tmp_path / "stored").rglob("*.safetensors"))) == 2
    assert len(client.search_runs(["1"])) == 5


@pytest.mark.faults
def test_a_database_of_an_older_mlflow_is_migrated_with_its_notes(store, tmp_path, monkeypatch):
    client = synced(store)
    client.set_tag(client.search_runs(["1"])[0].info.run_id, "mlflow.note.content", "mine")
    store = Store(Folder(shutil.copytree(store.folder.path, tmp_path / "older/tiny")))
    command = [sys.executable, "-c", OLDER_SCHEMA, sqlite_uri(store.folder.mlflow)]
    subprocess.run(command, check=True)
    drive(store.folder.study_file, "seeds=3", out=tmp_path / "older")
    # MLflow migrates by itself only if a table is missing, and not where a column is.
    monkeypatch.setattr("mlflow.store.db.utils._all_tables_exist", lambda engine: True)
    synced(store)
    assert active_runs(store) == 6
    notes = ask(store.folder.mlflow, "SELECT value FROM tags WHERE key = 'mlflow.note.content'")
    assert notes == [("mine",)]


@pytest.mark.parametrize(("newer", "advice"), [(True, "upgrade mlflow$"), (False, "your notes$")])
def test_a_database_that_cannot_be_used_gets_advice_that_helps(finished, store, newer, advice):
    store.folder.mlflow.write_bytes(b"" if newer else bytes(4096))
    if newer:
        with closing(sqlite3.connect(store.folder.mlflow)) as database:
            database.execute("CREATE TABLE alembic_version AS SELECT 'later' AS version_num")
    with pytest.warns(StaleView, match=advice):
        study.run(finished, out=finished.parent / "results")


def test_an_empty_tracking_address_is_none(finished, store, monkeypatch):
    monkeypatch.chdir(finished.parent)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    study.run(finished)
    assert active_runs(store) == len(records(store.folder.path))
    assert len(list(store.folder.artifacts.rglob("*.safetensors"))) == 2
