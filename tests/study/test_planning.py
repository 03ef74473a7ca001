import pytest

from study import BadInput
from study.driver.running import prepare
from study.system.machine import Machine
from tests.support import MODEL, STUDY, parameters, write_study

SMALL = {"pixels": 16, "width": 0.05}


@pytest.fixture
def plan(tmp_path):
    return lambda **changes: prepare(write_study(tmp_path, **changes), out=tmp_path / "out").plan


def test_training_and_test_conditions_cross(plan):
    found = plan(
        train=[{"beta": {"grid": [1, 5]}}, {"name": "mixed", "beta": {"values": [1, 5]}}],
        test=[{"beta": {"grid": [1, 2]}, "ebn0_db": 3}, {"snr_db": 0}],
    )
    assert [arm.train for arm in found.scored] == ["beta=1, snr_db=8", "beta=5, snr_db=8", "mixed"]
    cells = found.cells_of(found.scored[1])
    assert [(c.signal.beta, c.signal.snr_db, c.signal.ebn0_db, c.matched) for c in cells] == [
        (1, None, 3, False),
        (2, None, 3, False),
        (5, 0, None, True),
    ]
    assert found.runs == 3 * (3 + 2)


def test_a_parameter_reaches_only_the_arms_that_take_it(plan):
    found = plan(
        parameters={
            "model": {"grid": ["gsenet", "dilnet", "bayes"]},
            "features": {"grid": ["kd", "density"]},
            "se_reduction": {"grid": [2, 8]},
            "tdia_window": {"min": 3, "max": 7},
            **SMALL,
        }
    )
    assert [arm.method for arm in found.scored] == ["gsenet"] * 4 + ["dilnet", "bayes"]
    assert [arm.method for arm in found.searches] == ["dilnet"]
    assert found.searches[0].space.searched[0].domain.points() == (3, 5, 7)
    assert ["colour_scale" in arm.space.fixed for arm in found.scored[:4]].count(True) == 2


def test_the_scales_of_i_and_q_reach_only_the_models_that_take_samples(plan):
    space = {"model": {"grid": ["cnn", "pointset"]}, "features": {"grid": ["iq", "iq_median"]}}
    found = plan(parameters=space)
    assert [arm.space.fixed["features"] for arm in found.scored] == ["iq", "iq_median", "points"]


def test_when_follows_grids_and_draws(plan):
    weights = {"min": 0.01, "max": 1, "log": True, "when": {"loss": "pse"}}
    losses = ["pse", "deep_supervision", "cross_entropy"]
    gridded = plan(
        parameters={"model": "dilnet", "loss": {"grid": losses}, "penalty_weights": weights}
    )
    assert [arm.grid["loss"] for arm in gridded.searches] == ["pse"]
    drawn = plan(
        parameters={"model": "dilnet", "loss": {"values": losses}, "penalty_weights": weights}
    )
    settings = [
        drawn.scored[0].space.configure(lambda d, loss=loss: loss if d.name == "loss" else 0.9)
        for loss in losses
    ]
    assert [each.get("penalty_weights_3") for each in settings] == [0.9, 0.3, None]


def test_penalty_weights_are_one_draw_or_one_for_each_layer(plan):
    def searched(weights):
        space = plan(parameters={"model": "dilnet", "penalty_weights": weights}).scored[0].space
        return [d.columns for d in space.searched], space.fixed.get("penalty_weights_2")

    span, columns = {"min": 0, "max": 1}, tuple(f"penalty_weights_{n}" for n in (1, 2, 3))
    assert searched(span) == ([columns], None)
    assert searched([span, 0.5, span]) == ([columns[:1], columns[2:]], 0.5)


def test_an_arm_keeps_its_identity_when_a_value_becomes_a_grid(plan):
    single = plan(parameters=parameters(hidden=4), train={"beta": 1})
    wider = plan(
        parameters=parameters(hidden={"grid": [8, 4]}),
        train={"beta": {"grid": [2, 1]}},
        frames={**STUDY["frames"], "train": {"grid": [10, 30]}},
    )
    assert len(wider.arms) == len({arm.label for arm in wider.scored}) == 8
    assert set(single.arms) < set(wider.arms)


def test_a_search_condition_tunes_each_method_once(plan):
    found = plan(
        train={"snr_db": {"grid": [0, 4, 8]}}, search={"trials": 3, "condition": {"snr_db": 2}}
    )
    (tuner,) = found.searches
    assert (tuner.signal.snr_db, found.cells_of(tuner)) == (2, ())
    assert [arm.tuned_by for arm in found.scored] == [tuner.id] * 3


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        ({"tx": 4, "rx": 4}, "256 symbol vectors"),
        ({"tx": 2, "rx": 2, "beta": 1}, "needs noise ggn, beta 2"),
        ({"samples_per_symbol": 4, "pulse": "rrc"}, "pulse rect"),
        ({"samples_per_symbol": 4, "modulations": ["oqpsk", "qpsk"]}, "do not overlap"),
    ],
)
def test_bayes_refuses_what_it_cannot_model(plan, signal, words):
    with pytest.raises(BadInput, match=rf"study\.yaml:\d+: parameters\.model: bayes .*{words}"):
        plan(signal={**STUDY["signal"], **signal}, parameters={"model": "bayes"})


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def build(shape, n): return 3", "must return a torch.nn.Module"),
        ("def build(shape, n): return torch.nn.Flatten()", r"logits of shape \(2, 3\)"),
        ("def build(shape, n): return torch.nn.Linear(5, n)", "fails on a batch of shape"),
        ("def build(shape, n, Seed=1): pass", "a column's name"),
        ("def build(shape, n, axis=1): pass", "a column's name"),
        ("def build(shape, n, LR=0.1): pass", "lr and LR differ only in case"),
        ("def build(shape, n, size): pass", "size has no default"),
        ("def other(): pass", "defines no build"),
        ("def build(:", "SyntaxError"),
    ],
)
def test_a_users_model_is_checked_at_planning(tmp_path, plan, code, words):
    (tmp_path / "net.py").write_text(f"import torch\n{code}")
    with pytest.raises(BadInput, match=words):
        plan()


def test_two_model_files_of_one_name_are_refused(tmp_path, plan):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/net.py").write_text(MODEL + "# another")
    with pytest.raises(BadInput, match="rename one"):
        plan(parameters=parameters(model={"grid": ["./net.py:build", "./other/net.py:build"]}))


def test_an_override_that_every_method_hides_is_refused(tmp_path):
    path = write_study(tmp_path, methods={"own": {"epochs": 4}})
    assert prepare(path, out=tmp_path).plan.scored[0].space.fixed["epochs"] == 4
    with pytest.raises(BadInput, match=r"methods\.NAME\.epochs"):
        prepare(path, out=tmp_path, overrides=["parameters.epochs=1"])


@pytest.mark.parametrize(("cpus", "gb", "slots"), [(16, 8, 2), (4, 64, 4), (16, 2, 1)])
def test_a_machine_runs_no_more_than_its_memory_holds(tmp_path, monkeypatch, cpus, gb, slots):
    monkeypatch.setattr(Machine, "here", lambda: Machine(cpus, 0, gb * 10**9))
    path = write_study(tmp_path, parameters={"model": "gsenet"}, frames={"train": 600})
    assert prepare(path, out=tmp_path).local_slots == slots


def test_a_method_can_be_kept_to_some_training_conditions(tmp_path):
    methods = {"net": {}, "bayes": {"model": "bayes", "when": {"beta": [1, 5]}}}
    path = write_study(tmp_path, methods=methods, train={"beta": {"grid": [1, 2, 5]}})
    arms = prepare(path, out=tmp_path).plan.scored
    assert [(a.method, a.signal.beta) for a in arms][2:] == [("net", 5), ("bayes", 1), ("bayes", 5)]
    with pytest.raises(BadInput, match=r"methods\.bayes\.when\.tx: no training condition"):
        prepare(path, out=tmp_path, overrides=["methods.bayes.when={tx: 2}"])


def test_memory_is_that_of_the_largest_settings_wherever_they_are_listed(tmp_path):
    def memory(**settings):
        path = write_study(tmp_path, parameters={"model": "alexnet", "width": 0.05} | settings)
        (estimate,) = prepare(path, out=tmp_path).estimates.values()
        return estimate.memory_bytes

    largest = memory(pixels=64, batch_size=80)
    assert largest > memory(pixels=32, batch_size=80)
    assert memory(pixels={"values": [16, 64, 32]}, batch_size={"values": [8, 80, 9]}) == largest


def test_a_method_may_have_other_settings_under_each_condition_and_size(tmp_path):
    entries = [
        {"when": {"beta": 1}, "lr": 0.1},
        {"when": {"train": "mixed", "train_frames": 10}, "lr": 0.2},
        {"when": {"train": "mixed", "train_frames": [20]}, "lr": 0.3},
    ]
    study = {
        "train": [{"beta": 1}, {"name": "mixed", "beta": {"values": [1, 2]}}],
        "frames": {"train": {"grid": [10, 20]}},
    }
    plan = prepare(write_study(tmp_path, methods={"net": entries}, **study), out=tmp_path).plan
    assert [(arm.variant, arm.space.fixed["lr"]) for arm in plan.scored] == [
        ("net", lr) for lr in (0.1, 0.1, 0.2, 0.3)
    ]
    with pytest.raises(BadInput, match=r"methods.net.3: an earlier entry gives .*beta=1 too"):
        prepare(
            write_study(tmp_path, methods={"net": [*entries, {"lr": 1}]}, **study), out=tmp_path
        )
