"""The command, with real Ray, Optuna, MLflow and Parquet."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from urllib.parse import parse_qs

import optuna
import pandas as pd
import pytest
from mlflow.tracking import MlflowClient
from optuna_dashboard import wsgi
from playwright.sync_api import expect
from werkzeug.test import Client

import study
from dashboards import ui
from study.views.database import sqlite_uri
from study.views.tracking import create_database
from tests.support import (
    AMCSTUDY,
    EACH_EXECUTOR,
    EXECUTORS,
    ROOT,
    amcstudy,
    assert_each_run_once,
    assert_same_tables,
    browser_page,
    drive,
    need,
    parameters,
    records,
    started,
    write_study,
)

pytestmark = pytest.mark.end_to_end

PAPERS = {
    "methods": {
        "kd-gsenet": {"model": "gsenet", "pixels": 16, "se_reduction": {"values": [2, 8]}},
        "dilnet": {
            "model": "dilnet",
            "tdia_window": {"values": [3, 5]},
            "penalty_weights": {"min": 0.1, "max": 1},
        },
        "bayes": {"model": "bayes"},
    },
    "parameters": {"epochs": 2, "width": 0.1, "lr": 0.01},
    "test": {"beta": {"grid": [1, 2]}, "snr_db": {"grid": [-4, 0, 8]}},
    "search": {"trials": 2, "sampler": "random"},
    "baseline": "dilnet",
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study that was run and then moved: its file, its folder and what the run printed."""
    home = tmp_path_factory.mktemp("run")
    path = write_study(home, **PAPERS)
    done = amcstudy("run", path, *EXECUTORS["ray"], cwd=home)
    moved = (home / "results").rename(home / "moved é #1 100%?")
    return path, moved / "tiny", done


def test_a_run_ends_with_its_findings_and_without_rays_chatter(finished):
    _, folder, done = finished
    for words in (
        "10/10 runs ended",
        "se_reduction=",
        "trained \\ tested",
        "amcstudy ui results/tiny",
    ):
        assert words in done.stdout
    assert "Tune" not in done.stdout + done.stderr
    assert "_TrialScheduler" in (folder / "ray.log").read_text()
    assert_each_run_once(folder)


def test_runs_on_ray_equal_those_without_it(finished, tmp_path):
    path, folder, _ = finished
    assert_same_tables(study.load(folder), study.run(path, out=tmp_path))
    assert "_TrialScheduler" not in (tmp_path / "tiny/ray.log").read_text()


def test_mlflow_has_parameters_curves_and_headline_metrics(finished):
    _, folder, _ = finished
    client, results = MlflowClient(sqlite_uri(folder / "mlflow.db")), study.load(folder)
    only = "tags.method = 'dilnet' and tags.stage = 'final' and params.seed = '1'"
    (run,) = client.search_runs([client.get_experiment_by_name("tiny").experiment_id], only)
    row = results.runs.set_index("run_id").loc[run.data.tags["run_id"]]
    scores = results.scores.query("run_id == @row.name")
    assert (run.info.run_name, run.info.status) == ("dilnet | seed 1", "FINISHED")
    assert float(run.data.params["penalty_weights_2"]) == row["penalty_weights_2"]
    assert run.data.metrics["n_parameters"] == row["n_parameters"]
    assert run.data.metrics["test_accuracy_worst"] == scores["accuracy"].min()
    assert run.data.metrics["test_accuracy_mean"] == pytest.approx(scores["accuracy"].mean())
    curve = client.get_metric_history(run.info.run_id, "accuracy_by_snr_db/beta:1")
    expected = scores.query("test_beta == 1").set_index("test_snr_db")["accuracy"].to_dict()
    assert {point.step: point.value for point in curve} == expected


def test_optuna_dashboard_opens_the_searches(finished):
    _, folder, _ = finished
    dashboard = Client(wsgi(optuna.storages.RDBStorage(sqlite_uri(folder / "optuna.db"))))
    studies = dashboard.get("/api/studies").json["study_summaries"]
    best = [dashboard.get(f"/api/studies/{s['study_id']}").json["best_trials"][0] for s in studies]
    winners = study.load(folder).runs.query("stage == 'search' and selected")
    assert [trial["values"][0] for trial in best] == list(winners["val_accuracy"])


def test_a_finished_study_rebuilds_its_views_without_ray(finished, tmp_path):
    path, folder, _ = finished
    copy = shutil.copytree(folder, tmp_path / "tiny")
    for name in ("mlflow.db", "optuna.db", "ray.log"):
        (copy / name).unlink()
    shutil.rmtree(copy / "tables")
    call = f"study.run({str(path)!r}, out={str(tmp_path)!r})"
    script = f"import study, sys; {call}; print('ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert records(copy) == records(folder)
    assert_each_run_once(copy)


@pytest.mark.faults
def test_a_server_that_is_down_stops_nothing_and_is_caught_up(finished, tmp_path, port):
    path, folder, _ = finished
    shutil.copytree(folder, tmp_path / "tiny")
    env = os.environ | {"MLFLOW_TRACKING_URI": f"http://me:secret@127.0.0.1:{port}"}
    command = ("run", path, "--out", tmp_path, "--set", "seeds=3")
    done = amcstudy(*command, env=env)
    assert "13/13 runs ended" in done.stdout
    assert "MLflow is not up to date" in done.stderr
    assert "secret" not in done.stderr
    create_database(tmp_path / "server.db")
    with ui.serving(
        sqlite_uri(tmp_path / "server.db"), tmp_path / "stored", port, tmp_path / "log"
    ):
        assert "MLflow" not in amcstudy(*command, env=env).stderr
        client = MlflowClient(f"http://127.0.0.1:{port}")
        runs = client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
    assert sorted(run.data.tags["run_id"] for run in runs) == sorted(records(tmp_path / "tiny"))
    assert len(list((tmp_path / "stored").rglob("*.safetensors"))) == 9


@pytest.mark.parametrize("studies", [1, 2])
def test_the_links_of_the_ui_open_runs_curves_and_artifacts(finished, tmp_path, port, studies):
    _, folder, _ = finished
    other = (
        drive(write_study(tmp_path, name="other", test=PAPERS["test"])).folder
        if studies > 1
        else folder
    )
    command = (AMCSTUDY, "ui", folder, other, "--port", port)
    with started(*command, stdout=subprocess.PIPE) as server, browser_page() as (page, _, requests):
        printed = ""
        while "Ctrl-C" not in printed:
            assert (line := server.stdout.readline()), printed
            printed += line
        everything, finals, curves, *_ = re.findall(r"http://\S+", printed)
        expect.set_options(timeout=60_000)
        names = page.get_by_role("link", name=re.compile(r"\| (seed|trial) \d"))
        for link, count in ((everything, (10, 15)), (finals, (6, 8))):
            page.goto("about:blank")
            page.goto(link)
            expect(names).to_have_count(count[studies - 1])
        expect(page.get_by_role("columnheader", name="test_accuracy_mean").first).to_be_visible()
        page.screenshot(path=tmp_path / "runs.png")
        page.goto(curves)
        # MLflow draws each run twice: as logged, and smoothed.
        expect(page.locator(".scatterlayer .trace .js-line")).to_have_count((12, 16)[studies - 1])
        expect(page.locator(".xtick").first).to_have_text("\N{MINUS SIGN}4")
        page.screenshot(path=tmp_path / "curves.png")

        run = json.loads(parse_qs(curves.partition("?")[2])["runs"][0])[0]
        fetched = page.request.get(
            f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid={run}"
        )
        assert fetched.body() == (folder / "report.html").read_bytes()
        assert {url.split("/")[2] for url in requests if url.startswith("http")} == {
            f"127.0.0.1:{port}"
        }


READ_ONLY = 'mount --bind -o ro "$0" "$0" && exec "$@"'


@pytest.mark.faults
def test_a_read_only_folder_of_the_first_format_is_queried_and_served(tmp_path, port):
    need("unshare")
    folder = shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "old")
    command = ["unshare", "-rm", "sh", "-c", READ_ONLY, folder, AMCSTUDY]
    sql = ["--sql", "SELECT sum(correct) FROM scores", "--format", "csv"]
    assert subprocess.check_output([*command, "query", folder, *sql]).split()[-1] == b"2109"
    done = subprocess.run([*command, "report", folder], capture_output=True, text=True, check=False)
    assert (done.returncode, "is read-only; copy it" in done.stderr) == (2, True)
    with started(*command, "ui", folder, "--port", port, stdout=subprocess.PIPE) as server:
        assert any("Ctrl-C" in line for line in server.stdout)
        assert len(MlflowClient(f"http://127.0.0.1:{port}").search_runs(["1"])) == 10
        server.terminate()
        assert server.wait() == 143


@pytest.mark.parametrize("executor", EACH_EXECUTOR)
def test_runs_that_raise_diverge_or_crash_are_recorded_and_the_rest_go_on(tmp_path, executor):
    space = parameters(lr=0.05, fault={"grid": ["crash", "raise", "diverge", "none"]})
    path = write_study(tmp_path, parameters=space, seeds=1)
    done = amcstudy("run", path, "--out", tmp_path, *EXECUTORS[executor], code=1)
    runs = pd.read_parquet(tmp_path / "tiny/tables/runs.parquet")
    assert list(runs["status"]) == ["failed", "failed", "diverged", "complete"]
    assert "died 3 times" in runs["reason"][0]
    assert "<b>broken</b>" in done.stdout
    assert 'File "net.py", line' in (tmp_path / "tiny/ray.log").read_text()
    tracked = MlflowClient(sqlite_uri(tmp_path / "tiny/mlflow.db")).search_runs(["1"])
    assert {
        run.data.params["fault"]: (run.info.status, run.data.tags["status"]) for run in tracked
    } == {
        "crash": ("FAILED", "failed"),
        "raise": ("FAILED", "failed"),
        "diverge": ("FAILED", "diverged"),
        "none": ("FINISHED", "complete"),
    }


def test_a_cluster_that_does_not_answer_is_named(tmp_path, port):
    address = f"127.0.0.1:{port}"
    done = amcstudy("run", write_study(tmp_path), "--out", tmp_path, "--address", address, code=1)
    assert f"no Ray cluster answers at {address}" in done.stderr


def test_a_tests_port_cannot_be_taken_by_another_program(port):
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(("127.0.0.1", port))
