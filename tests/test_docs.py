"""The manual's examples run, and its links lead somewhere."""

import re

import numpy as np
import pytest

from study.driver.running import prepare
from tests.support import ROOT, drive, plan_of, write_study

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_study_file_plans(tmp_path):
    (tmp_path / "study.yaml").write_text(blocks("docs/study-file.md", "yaml")[0])
    assert prepare(tmp_path / "study.yaml", out=tmp_path).plan.runs == 8 * 20 + 12 * 5


def test_the_question_plans(tmp_path):
    (tmp_path / "study.yaml").write_text(blocks("docs/verdicts.md", "yaml")[0])
    assert plan_of(tmp_path / "study.yaml").runs == 3 * 20 + 3 * (1 + 5) * 24


def test_the_channels_plan(tmp_path):
    (tmp_path / "study.yaml").write_text(blocks("docs/channels.md", "yaml")[0])
    plan = plan_of(tmp_path / "study.yaml")
    assert len(plan.cells_of(plan.scored[0])) == 4 + 2 + 3 + 3


def test_the_conditional_parameters_plan(tmp_path):
    lines = blocks("docs/study-file.md", "yaml")[1].splitlines()
    overrides = ["parameters." + line.replace(": ", "=", 1) for line in lines]
    path = write_study(tmp_path, parameters={"model": "dilnet"})
    assert (
        prepare(path, out=tmp_path, overrides=overrides).plan.scored[0].space.fixed["epochs"] == 30
    )


def test_the_frames_are_made():
    scope = {}
    exec(blocks("docs/signals.md", "python")[0], scope)
    assert len(scope["frames"].labels) == 400


def test_the_own_code_is_searched(tmp_path):
    (tmp_path / "mine.py").write_text(blocks("docs/extending.md", "python")[0])
    (tmp_path / "study.yaml").write_text(blocks("docs/extending.md", "yaml")[0])
    results = drive(tmp_path / "study.yaml", "frames={train: 200, val: 50, test: 50}", "seeds=1")
    assert results.runs["temperature"].nunique() == 4
    assert list(results.summary["test_duty"]) == [0.1, 0.5, 1]
    assert (results.summary["accuracy"] > 0.6).all()


def test_the_own_data_set_is_studied(tmp_path):
    (tmp_path / "mine.py").write_text(blocks("docs/extending.md", "python")[0])
    (tmp_path / "study.yaml").write_text(blocks("docs/data.md", "yaml")[0])
    frames = np.random.default_rng(0).normal(size=(40, 2, 32))
    np.savez(tmp_path / "mine.npz", X=frames, y=["BPSK", "FM"] * 20, snr=np.repeat([0, 10], 20))
    results = drive(tmp_path / "study.yaml", "parameters.epochs=1", "search.trials=1")
    assert results.comparisons[["method", "levels"]].values.tolist() == [["mine", 2]]


def test_the_classifier_is_loaded(tmp_path, monkeypatch):
    small = ["frames={train: 100, val: 20, test: 1}", "parameters.lr=0.02", "parameters.width=1"]
    drive("over-the-air", *small, "seeds=1", out=tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/using.md", "python")[0], scope := {})
    model, frames = scope["model"], scope["frames"]
    assert np.mean(scope["names"] == np.array(model.classes)[frames.labels]) > 0.4


def test_the_attacks_and_unknown_signals_plan(tmp_path):
    study, unknown = blocks("docs/attacks.md", "yaml")
    (tmp_path / "study.yaml").write_text(study)
    plan = plan_of(tmp_path / "study.yaml")
    assert len(plan.cells_of(plan.scored[0])) == 1 + 3 * 3
    assert plan_of(
        tmp_path / "study.yaml", overrides=[unknown.replace(":", "=", 1)]
    ).has_unknown_signals


def test_the_changes_and_other_sources_of_a_data_set_plan(tmp_path):
    for seed, name in enumerate(("mine", "other")):
        frames = np.random.default_rng(seed).normal(size=(40, 2, 128))
        np.savez(tmp_path / f"{name}.npz", X=frames, y=["BPSK", "FM"] * 20, snr=np.full(40, 10))
    cells = []
    for block in (each for each in blocks("docs/data.md", "yaml") if "test:\n" in each):
        study = f"name: mine\ndataset: mine.npz\nparameters: {{model: cnn}}\n{block}"
        (tmp_path / "study.yaml").write_text(study)
        cells += map(len, plan_of(tmp_path / "study.yaml").cells.values())
    assert cells == [3 + 2, 1 + 2]
