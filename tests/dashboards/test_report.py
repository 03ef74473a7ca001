"""The report in real Chromium, on studies whose true accuracies are known."""

import re

import pytest
from mlflow.tracking import MlflowClient
from playwright.sync_api import expect
from scipy import stats

from amccore.streams import stream
from dashboards.cautions import cautions
from dashboards.figures import SECTIONS
from dashboards.freshness import report_is_current
from dashboards.latex import escaped
from dashboards.report import write_report
from dashboards.sources import Study
from study import load
from study.storage.folder import Folder
from study.storage.records import Snapshot
from study.storage.store import Store
from study.tables.refreshing import ensure_tables
from study.views.database import sqlite_uri
from study.views.tracking import Tracker
from tests.support import MODEL, ROOT, browser_page, call, drive, parameters, stressed, write_study
from tests.synthetic import fill

pytestmark = pytest.mark.end_to_end

HOSTILE = "../../</script><img src=x onerror=alert(1)> \"'; \\input{x} & 5% {{7*7}}"


def accuracy(job, signal):
    size = job.settings.get("hidden", 64)
    mismatch = 0.1 * (signal.beta != job.signal.beta)
    noise = 0.003 * stream(job.run_id, signal.beta).normal()
    return (
        0.6
        + 0.02 * signal.snr_db
        + 0.003 * size
        - 0.1 * job.settings.get("lr", 0)
        - mismatch
        + noise
    )


def report(directory, fails=lambda job: None, **changes):
    sizes = {"frames": {"train": 10, "val": 50, "test": 1000}, "seeds": 3}
    folder = Folder(
        fill(write_study(directory, **sizes | changes), directory, accuracy, fails=fails)
    )
    load(folder.path)
    write_report(folder)
    return folder


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """Thirty arms, and every section."""
    methods = {f"net-{size}": {"hidden": size} for size in (2, 4, 8, 12, 16, 24, 32)}
    return report(
        tmp_path_factory.mktemp("report"),
        lambda job: HOSTILE * (job.settings.get("hidden") == 4 and job.seed == 2),
        name="<i>study & 'co'",
        methods={
            **methods,
            "wide": {"hidden": 40},
            HOSTILE: {"hidden": {"min": 1, "max": 9}},
            "bayes": {"model": "bayes"},
        },
        baseline="net-2",
        parameters=parameters(epochs=2, lr={"min": 0, "max": 1}),
        search={"trials": 12, "pruner": "none", "sampler": "random"},
        train={"beta": {"grid": [1, 2, 5]}},
        test=[
            {"beta": {"grid": [1, 2, 5]}, "snr_db": {"grid": [0, 4, 8]}},
            {"name": HOSTILE, "beta": 3, "snr_db": 8},
        ],
    )


def open_and_check(page, errors, requests, folder):
    """Returns the ids of the sections."""
    page.goto(folder.report.as_uri())
    charts = page.locator(".chart")
    expect(page.locator(".chart[data-drawn]")).to_have_count(charts.count(), timeout=60_000)
    for chart in charts.all():
        assert chart.locator("g.role-mark > *").count() > 0
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [folder.report.as_uri()]
    return page.locator("section").evaluate_all("sections => sections.map(each => each.id)")


def test_every_chart_is_drawn_offline_and_users_text_stays_text(full):
    with browser_page() as (page, errors, requests):
        sections = open_and_check(page, errors, requests, full)
        drawn = [name for name in SECTIONS if name not in ("impairments", "stress")]
        assert sections == [
            "findings",
            *drawn,
            "robustness",
            "metrics",
            "budgets",
            "failed",
            "reproduce",
        ]
        assert page.locator("h1").inner_text() == "<i>study & 'co'"
        assert page.locator("img, i").count() == 0
        assert page.locator("#failed td").last.inner_text() == HOSTILE
        page.locator("#confusion select").select_option(
            label="wide | beta=2 | test: beta=5, snr_db=4"
        )
        expect(page.locator("#confusion svg")).to_contain_text("wide | beta=2")
        row = load(full.path).summary.query(
            "label == 'wide | beta=2' and test == 'beta=5, snr_db=4'"
        )
        expect(page.locator("#confusion svg")).to_contain_text(f"{row['accuracy'].item():.1%}")


def test_sweeps_and_limits_are_drawn(tmp_path):
    swept = {"phase_deg": {"grid": [0, 10, 20, 45]}, "snr_db": {"grid": [4, 8]}}
    study = write_study(tmp_path, parameters={"model": "pointset", "epochs": 15}, test=swept)
    folder = Folder(drive(study).folder)
    stressed(folder.path, "phase_deg=-45:45", "beta=0.5:8")
    ensure_tables(folder)
    write_report(folder)
    with browser_page() as (page, errors, requests):
        assert {"impairments", "stress"} < set(open_and_check(page, errors, requests, folder))
        expect(page.locator("#impairments svg")).to_contain_text("test: snr_db=4")


def test_a_users_own_metric_and_swept_argument_are_shown(tmp_path):
    small = ["seeds=2", "search.trials=1", "frames={train: 30, val: 10, test: 20}"]
    results = drive(ROOT / "examples/own-code/study.yaml", *small, out=tmp_path)
    write_report(folder := Folder(results.folder))
    row = results.summary.iloc[0]
    with browser_page() as (page, errors, requests):
        open_and_check(page, errors, requests, folder)
        expect(page.locator("#impairments svg")).to_contain_text("duty")
        expect(page.locator("#metrics th").last).to_have_text("worst_recall")
        loss = f"{row.log_loss:.3g} ({row.log_loss_ci_low:.3g} to {row.log_loss_ci_high:.3g})"
        expect(page.locator("#metrics tr").nth(1)).to_contain_text(loss)


def test_the_findings_are_the_same_in_the_report_the_terminal_latex_and_mlflow(full):
    findings = load(full.path).findings
    with browser_page() as (page, _, _):
        page.goto(full.report.as_uri())
        assert page.locator("#findings ul").first.locator("li").all_text_contents() == findings
        assert "Only 87 of 90 final runs are complete" in page.locator("#findings").inner_text()
    terminal, latex = call("status", full.path), (full.figures / "findings.tex").read_text()
    assert all(each in terminal and escaped(each) in latex for each in findings)
    assert latex.isascii()
    store = Store(full)
    # The findings come from the tables, so the hundreds of runs need not be tracked.
    (tracker := Tracker(store)).sync(Snapshot(store.plan(), {}), driven=False)
    client = MlflowClient(sqlite_uri(full.mlflow))
    described = client.get_experiment(tracker.experiment).tags["mlflow.note.content"]
    *shown, _ = (" ".join(each.split()) for each in described.split("\n\n"))
    assert shown == findings[: max(3, len(shown))]


def test_figures_are_written_for_a_paper(full):
    stems = set(re.findall(r"figures/([\w-]+)\.pdf", full.report.read_text()))
    assert {path.stem for path in full.figures.iterdir()} == stems | {"summary", "findings"}
    for stem in stems:
        assert (full.figures / f"{stem}.pdf").read_bytes().startswith(b"%PDF")
        assert (full.figures / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
    table = (full.figures / "summary.tex").read_text()
    assert f"{100 * load(full.path).robustness['mean_accuracy'][0]:.1f} (" in table
    assert {
        len(re.findall(r"(?<!\\)&", line)) for line in table.splitlines() if line.endswith(r"\\")
    } == {4}
    assert "\\input" not in table
    assert table.count("; 2 of 3 seeds") == 3 * 4
    assert report_is_current(full)


def test_latex_escapes():
    assert escaped("[a_b] \\x 5%") == r"{[a\_b] \textbackslash{}x 5\%}"


def test_users_text_stays_text_in_mlflow_and_steers_no_path(tmp_path):
    test = [
        {"name": name, "beta": beta, "snr_db": {"grid": [0, 0.5]}}
        for beta, name in enumerate([HOSTILE, "a/b", "a?b"], 1)
    ]
    path = write_study(
        tmp_path / "in/here", methods={HOSTILE: {}}, test=test, search={"trials": 1}, seeds=1
    )
    store = Store(Folder(fill(path, path.parent, accuracy)))
    Tracker(store).sync(store.snapshot(), driven=False)
    (run,) = MlflowClient(sqlite_uri(store.folder.mlflow)).search_runs(
        ["1"], "tags.stage = 'final'"
    )
    assert run.data.tags["method"] == HOSTILE
    assert sum(name.startswith("accuracy_by_snr_db_x10/") for name in run.data.metrics) == 3
    outside = {p.name for p in tmp_path.rglob("*") if store.folder.path not in p.parents}
    assert outside == {"in", "here", "net.py", "study.yaml", "tiny"}


@pytest.mark.parametrize(
    ("fails", "expected"),
    [
        (
            None,
            [
                "findings",
                "confusion",
                "learning",
                "inputs",
                "robustness",
                "metrics",
                "budgets",
                "reproduce",
            ],
        ),
        ("broken", ["findings", "budgets", "failed", "reproduce"]),
    ],
)
def test_sections_that_do_not_apply_are_left_out(tmp_path, fails, expected):
    folder = report(tmp_path, lambda job: fails, parameters=parameters(lr=0.1), test=None, seeds=1)
    with browser_page() as (page, errors, requests):
        assert open_and_check(page, errors, requests, folder) == expected
        assert "nan" not in page.locator("body").inner_text().lower()


def test_a_conditional_parameter_is_not_credited_with_its_parents_effect(tmp_path):
    space = {
        "model": "dilnet",
        "width": 0.05,
        "epochs": 1,
        "lr": {"min": 0.001, "max": 0.01},
        "loss": {"values": ["pse", "deep_supervision"]},
        "penalty_weights": {"min": 0.01, "max": 1, "when": {"loss": "pse"}},
    }
    path = write_study(tmp_path, parameters=space, search={"trials": 30, "sampler": "random"})

    def by_loss(job, signal):
        return 0.6 + 0.2 * (job.settings["loss"] == "pse") + 0.01 * stream(job.run_id).normal()

    found = load(fill(path, tmp_path, by_loss)).importance
    assert list(found.query("p_value <= 0.05")["parameter"]) == ["loss"]


@pytest.mark.parametrize(("pruner", "is_noted"), [("screening", True), ("none", False)])
def test_importances_say_when_they_rest_on_pruned_trials(tmp_path, pruner, is_noted):
    path = write_study(tmp_path, search={"trials": 12, "sampler": "random", "pruner": pruner})
    folder = fill(path, tmp_path, lambda job, signal: 0.7 + job.settings["lr"])
    assert any("early in training" in each for each in load(folder).findings) == is_noted


def test_findings_and_figures_keep_to_what_was_trained_and_searched(tmp_path):
    (tmp_path / "net.py").write_text(MODEL.replace('fault="none"', 'fault="none", kind="a"'))
    folder = report(
        tmp_path,
        methods={"slow": {}, "quick": {"lr": {"min": 0.5, "max": 1}}, "bayes": {"model": "bayes"}},
        parameters=parameters(kind={"values": ["a", "b"]}),
        test={"snr_db": {"grid": [-10, 8, 9]}},
        validate={"snr_db": -10},
        objective="worst_val_accuracy",
    )
    text = folder.report.read_text()
    assert float(re.search(r"\(snr_db=8\), the Bayes classifier averages ([\d.]+)", text)[1]) > 94
    assert "Selection saw" in text
    rates, kinds = (figure.spec for figure in SECTIONS["parameters"][1](Study(folder)))
    assert rates["spec"]["encoding"]["x"]["scale"]["domain"] == [1e-3, 1]
    assert {row["x"] for row in kinds["data"]["values"]} == {"a", "b"}


@pytest.mark.parametrize(("windows", "advised"), [([3, 5, 7], False), ([5, 7, 9], True)])
def test_a_wider_range_is_advised_only_where_there_is_one(tmp_path, windows, advised):
    space = {"model": "dilnet", "width": 0.05, "epochs": 1, "tdia_window": {"values": windows}}
    path = write_study(tmp_path, parameters=space, seeds=1)
    folder = load(fill(path, tmp_path, lambda job, _: 1 - job.settings["tdia_window"] / 100)).folder
    advice = [each for each in cautions(Study(Folder(folder))) if "wider range" in each]
    assert [f"tdia_window={windows[0]} in" in each for each in advice] == [True] * advised


def test_a_parameter_that_two_models_type_differently_is_read_as_each_does(tmp_path):
    (tmp_path / "other.py").write_text(MODEL.replace('fault="none"', "fault=True"))
    methods = {
        "text": {},
        "flag": {"model": "./other.py:build", "fault": {"values": [True, False]}},
    }
    path = write_study(tmp_path, methods=methods, parameters=parameters(lr=0.1), seeds=1)
    folder = fill(path, tmp_path, lambda job, _: 0.9 if job.settings["fault"] is False else 0.5)
    assert list(Study(Folder(load(folder).folder)).winners.values()) == [{"fault": False}]


def test_box_plots_set_side_by_side_only_series_that_had_the_same_cells(tmp_path):
    train = {"beta": {"grid": [1, 2]}, "phase_deg": {"grid": [0, 10]}}
    folder = report(
        tmp_path, parameters=parameters(lr=0), train=train, test={"beta": {"grid": [1, 2, 5]}}
    )
    figures = [each.spec["data"]["values"] for each in SECTIONS["mismatch"][1](Study(folder))]
    assert [
        [(row["series"].rpartition("=")[2], row["cells"]) for row in rows] for rows in figures
    ] == [[(phase, 3)] * 2 for phase in ("0", "10")]


def test_the_cost_front_has_students_intervals(full):
    figure, _ = SECTIONS["cost"][1](Study(full))
    row = next(each for each in figure.spec["data"]["values"] if each["name"] == "wide")
    scores = load(full.path).scores.query("label == 'wide | beta=1'")
    interval = stats.ttest_1samp(scores.groupby("seed")["accuracy"].mean(), 0).confidence_interval()
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(interval)
