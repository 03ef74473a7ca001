"""Noise families, fading, interference and hardware as keys of a study file."""

import math

import pytest

from amccore import generate
from amccore.signals import impulses
from study import BadInput, load_classifier
from study.storage.folder import Folder
from tests.support import STUDY, call, drive, parameters, plan_of, write_study

PLAIN = {"parameters": parameters(lr=0.05, epochs=1), "seeds": 1}


def study_of(home, signal=(), **changes):
    return write_study(home, signal=STUDY["signal"] | dict(signal), **PLAIN | changes)


def test_a_familys_keys_reach_only_its_cells_and_have_columns(tmp_path):
    mix = {"noise": {"values": ["ggn", "stable"]}, "alpha": 1.2, "impulse_rate": 0.1}
    test = {"noise": {"grid": ["ggn", "Stable", "bernoulli"]}, "beta": {"grid": [1, 2]}}
    methods = {"net": parameters(lr=0.05, epochs=1), "bayes": {"model": "bayes"}}
    results = drive(study_of(tmp_path, mix, test=test, methods=methods, parameters={}))
    cells = results.summary.query("method == 'bayes'").fillna({"test_alpha": 0, "test_beta": 0})
    assert cells[["test_condition", "test_alpha", "test_beta"]].values.tolist() == [
        ["beta=1, noise=ggn", 0, 1],
        ["noise=stable, alpha=1.2", 1.2, 0],
        ["noise=bernoulli, impulse_rate=0.1", 0, 0],
        ["beta=2, noise=ggn", 0, 2],
    ]
    assert (cells["train_noise"].isna().all(), set(cells["train_alpha"])) == (True, {1.2})
    assert cells["accuracy"][cells["test_alpha"] > 0].item() > 0.9


def test_a_grid_that_only_the_test_reaches_keeps_all_its_points(tmp_path):
    plan = plan_of(
        study_of(tmp_path, {"sir_db": {"grid": [0, 10, 20]}}, test={"interferer": "tone"})
    )
    (arm,) = plan.scored
    assert [cell.signal.sir_db for cell in plan.cells_of(arm)] == [0, 10, 20]


def test_without_a_line_of_sight_the_channel_makes_no_other_cell(tmp_path):
    test = {"channel": {"grid": ["fixed", "per_frame"]}}
    plan = plan_of(study_of(tmp_path, {"fading": "rayleigh"}, test=test))
    one, other = plan.cells_of(plan.scored[0])
    assert (one.id, one.matched, other.matched) == (other.id, True, True)


@pytest.mark.end_to_end
def test_a_sweep_from_off_is_scored_and_drawn(tmp_path):
    path = study_of(tmp_path, {"fading": "rician", "interferer": "tone"})
    results = drive(path, "test={adc_bits: {grid: [.inf, 1, 4]}}")
    assert results.summary[["test_adc_bits", "matched"]].values.tolist() == [
        [math.inf, True],
        [1, False],
        [4, False],
    ]
    call("report", results.folder)
    assert "Against adc_bits" in Folder(results.folder).report.read_text()


def test_a_matrix_is_one_condition_however_it_is_typed(tmp_path):
    def plan(matrix):
        signal = {"tx": 2, "rx": 2, "channel_matrix": matrix}
        return plan_of(
            study_of(tmp_path, signal, test={"channel": {"grid": ["fixed", "per_frame"]}})
        )

    one, other = plan([[1, "0.5+0.2j"], [0, 1]]), plan("1.0, 0.5+0.2I; 0 1")
    assert one.arms.keys() == other.arms.keys()
    cells = one.cells_of(one.scored[0])
    assert [(each.signal.channel_matrix, each.matched) for each in cells] == [
        ("1 0.5+0.2j; 0 1", True),
        (None, False),
    ]


@pytest.mark.parametrize(
    ("signal", "cause"),
    [
        ({"alpha": 1.2}, "signal.alpha: belongs to noise: stable, which none"),
        ({"channel_matrix": [[1]], "fading": "rayleigh"}, "belongs to channel: fixed and a line"),
        ({"sir_db": 3}, "signal.sir_db: belongs to interferer: tone"),
        ({"noise": "stable", "alpha": 3}, "signal.alpha: must be from 0.5 to 2"),
        ({"noise": ["ggn", "stable"]}, "a list is ambiguous"),
        ({"fading": "nakagami"}, "signal.fading: must be one of none, rayleigh"),
        ({"fading": {"min": 0, "max": 1}}, "signal.fading: must be one of none, rayleigh"),
        ({"modulations": ["bpsk", "fm"]}, "fm needs samples_per_symbol of 3"),
    ],
)
def test_a_mistake_is_refused_with_its_place(tmp_path, signal, cause):
    with pytest.raises(BadInput, match=cause):
        plan_of(study_of(tmp_path, signal))


def test_plan_points_from_a_random_phase_to_fading(tmp_path):
    for fading, is_told in (("none", True), ("rayleigh", False)):
        path = study_of(tmp_path, {"channel": "per_frame", "fading": fading})
        assert ("only a random phase" in call("plan", path, "--out", tmp_path)) == is_told


def test_a_model_takes_the_frames_that_it_was_trained_on_at_any_power(tmp_path):
    signal = {"modulations": ["ook", "fm", "ofdm"], "samples_per_symbol": 4, "snr_db": 30}
    signal |= {"noise": "stable", "alpha": 0.6, "fading": "rayleigh"}
    space = {"model": "pointset", "epochs": 1, "width": 0.1}
    model = load_classifier(drive(study_of(tmp_path, signal, parameters=space)).folder)
    named = {model.predict(frame[None])[0] for frame in generate(model.signal, 10).iq}
    assert named <= {"ook", "fm", "ofdm"}


def test_a_change_of_a_noise_supersedes_only_the_studies_that_have_it(tmp_path, monkeypatch):
    tests = {"plain": {}, "impulsive": {"noise": "bernoulli"}}
    paths = [study_of(tmp_path / name, test=test) for name, test in tests.items()]
    for path in paths:
        drive(path)
    variances = impulses.Bernoulli.variances
    monkeypatch.setattr(impulses.Bernoulli, "variances", lambda *given: 2 * variances(*given))
    assert [drive(path).runs["superseded"].any() for path in paths] == [False, True]
