"""Users' noises, impairments and modulations."""

import numpy as np
import pytest

from amccore import Signal, generate
from study import BadInput, load
from study.driver.running import prepare
from study.plugins.components import library_for
from tests.support import STUDY, drive, parameters, plan_of, stressed, write_study

CODE = """import numpy as np
def gauss(rng, shape, tilt=0.0):
    i, q = rng.normal(size=(2, *shape))
    return np.sqrt((1 + tilt) / 2) * i + 1j * np.sqrt((1 - tilt) / 2) * q
def gain(iq, rng, factor=1.0, taps=1):
    assert isinstance(taps, int)
    return factor * iq
def three():
    return [5, 5j, -5]
def many():
    return np.exp(2j * np.pi * np.arange(512) / 512)
def diamond():
    return [1, 1j, -1, -1j]
"""


def study_of(home, signal, code=CODE, **changes):
    (home / "own.py").write_text(code)
    plain = {"parameters": parameters(lr=0.05, epochs=2), "seeds": 1}
    return write_study(home, signal=STUDY["signal"] | signal, **plain | changes)


def maker(home, **signal):
    plan = prepare(study_of(home, signal), out=home / "out").plan
    trained = plan.scored[0].signal
    library = library_for([trained], plan.code)
    return lambda count, **options: generate(trained, count, library=library, **options).iq


def clean(count, **link):
    return generate(Signal(**STUDY["signal"] | {"snr_db": np.inf} | link), count).iq


def test_a_noise_has_the_labelled_power_and_its_arguments_are_drawn_for_each_frame(tmp_path):
    make = maker(tmp_path, noise="./own.py:gauss", tilt={"values": [-1, 1]}, snr_db=10)
    noise = make(300) - clean(300)
    assert np.mean(np.abs(noise) ** 2) == pytest.approx(0.1, rel=0.02)
    is_real, is_imaginary = (np.abs(x).max((1, 2)) < 1e-6 for x in (noise.imag, noise.real))
    assert (is_real != is_imaginary).all()
    assert is_real.mean() == pytest.approx(0.5, abs=0.05)


def test_an_impairment_acts_after_the_built_in_ones_and_before_the_noise(tmp_path):
    make = maker(tmp_path, impairment="./own.py:gain", factor=3, taps={"values": [1, 2]}, cfo=0.1)
    noise = clean(5, cfo=0.1, snr_db=8) - clean(5, cfo=0.1)
    np.testing.assert_allclose(make(5), 3 * clean(5, cfo=0.1) + noise, atol=1e-5)


def test_a_frame_does_not_depend_on_how_many_are_asked_for(tmp_path):
    own = {"noise": "./own.py:gauss", "impairment": "./own.py:gain", "factor": {"min": 1, "max": 2}}
    make = maker(tmp_path, modulations=["qpsk"], **own)
    np.testing.assert_array_equal(make(9, start=195), make(250)[195:204])


@pytest.mark.parametrize(("name", "count"), [("three", 3), ("many", 512)])
def test_all_points_of_a_constellation_are_equally_likely_at_unit_power(tmp_path, name, count):
    iq = maker(tmp_path, modulations=[f"./own.py:{name}"], snr_db=300, symbols=4096)(500)
    points, counts = np.unique(iq.round(4) + 0, return_counts=True)
    assert np.abs(points) == pytest.approx(np.ones(count), abs=1e-3)
    assert np.abs(counts - counts.mean()).max() < 4.5 * np.sqrt(counts.mean())


def test_bayes_tells_apart_constellations_that_agree_in_the_sizes_of_i_and_q(tmp_path):
    code = CODE + "def upper():\n    return [1, 1j, -1]\ndef lower():\n    return [1, -1j, -1]"
    own = {"modulations": ["./own.py:upper", "./own.py:lower"]}
    test = {"modulations": {"grid": [["upper"], ["./own.py:lower"]]}}
    summary = drive(study_of(tmp_path, own, code, parameters={"model": "bayes"}, test=test)).summary
    assert summary[["test_modulations", "accuracy"]].values.tolist() == [["upper", 1], ["lower", 1]]


def test_keys_reach_only_their_own_noise_and_have_columns(tmp_path):
    noises = {"noise": {"grid": ["ggn", "./own.py:gauss"]}}
    test = noises | {"beta": {"grid": [1, 2]}, "tilt": {"grid": [0, 0.9]}}
    results = drive(study_of(tmp_path, {}, train=noises, test=test))
    cells = results.summary.query("train_noise == 'own.py:gauss'").fillna(
        {"test_beta": -1, "test_tilt": -1}
    )
    assert cells[["test_noise", "test_beta", "test_tilt", "matched"]].values.tolist() == [
        ["ggn", 1, -1, False],
        ["ggn", 2, -1, False],
        ["own.py:gauss", -1, 0, True],
        ["own.py:gauss", -1, 0.9, False],
    ]
    assert results.robustness["mismatch_loss"].notna().sum() == 4


@pytest.mark.parametrize(
    ("signal", "train", "test", "expected"),
    [
        ({"beta": 1}, {}, {"noise": "ggn"}, [["beta=1, noise=ggn"]] * 2),
        ({"tilt": 0.5}, {}, {"noise": "./own.py:gauss"}, [["noise=own.py:gauss, tilt=0.5"]] * 2),
        ({}, {}, {"beta": {"grid": [1, 5]}}, [["beta=1", "beta=5"], ["as trained"]]),
        (
            {},
            [{"beta": 1}, {"noise": "./own.py:gauss"}],
            {"noise": "ggn"},
            [["beta=1, noise=ggn"], ["noise=ggn"]],
        ),
    ],
)
def test_a_key_that_an_arm_was_not_trained_under_still_reaches_its_cells(
    tmp_path, signal, train, test, expected
):
    train = train or {"noise": {"grid": ["ggn", "./own.py:gauss"]}}
    plan = plan_of(study_of(tmp_path, signal, train=train, test=test))
    cells = [plan.cells_of(arm) for arm in plan.scored]
    assert [[cell.condition for cell in each] for each in cells] == expected
    assert (cells[0][0].id == cells[1][0].id) == (expected[0] == expected[1])


def test_an_edit_of_a_test_noise_only_scores_again_and_one_of_a_class_trains_again(tmp_path):
    signal, test = {"modulations": ["qpsk", "./own.py:diamond"]}, [{}, {"noise": "./own.py:gauss"}]
    before = drive(study_of(tmp_path, signal, test=test)).scores
    path = study_of(tmp_path, signal, CODE.replace("i, q =", "q, i ="), test=test)
    after = drive(path, jobs=(jobs := [])).scores
    assert [(job.weights is None, len(job.cells)) for job in jobs] == [(False, 1)]
    assert list(before["log_loss"] == after["log_loss"]) == [True, False]
    drive(study_of(tmp_path, signal, CODE.replace("-1, -1j]", "-1, -2j]"), test=test), jobs=jobs)
    assert (len(jobs), jobs[-1].weights) == (2, None)


def test_stress_searches_an_own_argument_and_refuses_beta_under_an_own_noise(tmp_path):
    own = {
        "noise": "./own.py:gauss",
        "impairment": "./own.py:gain",
        "modulations": ["bpsk", "qpsk"],
    }
    folder = drive(study_of(tmp_path, own, parameters=parameters(lr=0.05, epochs=6))).folder
    stressed(folder, "factor=0:1")
    found = load(folder).stress
    assert list(found["axis"].dropna()) == ["factor"]
    assert 0 < found["axis_limit"].dropna().item() < 1
    assert found["test_factor"].notna().all()
    with pytest.raises(BadInput, match="did you mean factor"):
        stressed(folder, "facter=0:1")
    with pytest.raises(BadInput, match="beta needs noise: ggn"):
        stressed(folder, "beta=1:4")


@pytest.mark.parametrize(
    ("signal", "code", "cause"),
    [
        (
            {"noise": "./own.py:f"},
            "def f(rng, shape):\n return gauss(rng, shape) * 2**0.5",
            "power 2",
        ),
        (
            {"noise": "./own.py:f"},
            "def f(rng, shape):\n return gauss(np.random, shape)",
            "same rng",
        ),
        (
            {"noise": "./own.py:f"},
            "def f(rng, shape):\n return rng.normal(size=shape)",
            r"complex.*:14\)",
        ),
        (
            {"noise": "./own.py:f"},
            "def f(rng, shape, beta=1.0):\n pass",
            "beta, which is already a key",
        ),
        (
            {"noise": "./own.py:gauss", "tilt": {"min": 0, "max": 2}},
            "",
            r"with tilt=2\.0: .*finite",
        ),
        ({"noise": "./own.py:gauss", "beta": 1}, "", "signal.beta: belongs to noise: ggn"),
        ({"noise": "./own.py:gauss", "tlit": 1}, "", "did you mean tilt"),
        ({"noise": "laplace"}, "", "signal.noise: must be one of ggn, stable"),
        (
            {"impairment": "./own.py:f"},
            "def f(iq, rng):\n return iq[9]",
            r"IndexError.*\(own\.py:15\)",
        ),
        (
            {"impairment": "./own.py:gain", "taps": {"min": 1, "max": 3}},
            "",
            "signal.taps: takes whole",
        ),
        ({"impairment": "./own.py:gain", "factor": "big"}, "", "signal.factor: must be a number"),
        (
            {"noise": "./own.py:gauss", "impairment": "./own.py:f"},
            "def f(iq, rng, tilt=0.0):\n return iq",
            "tilt, which is already a key",
        ),
        ({"modulations": ["bpsk", "./own.py:f"]}, "def f():\n return [[0, 1], [1, 0]]", "one axis"),
        (
            {"modulations": ["./own.py:QAM16"]},
            "QAM16 = three",
            "another modulation is called QAM16",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_mistake_is_refused_at_planning_with_its_place(tmp_path, signal, code, cause):
    with pytest.raises(BadInput, match=rf"study\.yaml:\d+: .*({cause})"):
        prepare(study_of(tmp_path, signal, CODE + code), out=tmp_path / "out")
