"""The contract, for every model of the table."""

import numpy as np
import pytest
import torch

from amccore.contract import Diverged, Examples, Validation
from amccore.evaluation.scoring import accuracy, evaluate
from amccore.models import MODELS
from tests.models import NETWORKS, SIGNAL, Setup


@pytest.mark.parametrize("name", MODELS)
def test_saved_weights_predict_the_same_and_are_those_of_the_best_epoch(name):
    setup = Setup(name)
    trained, loaded = setup.new(), setup.new(seed=1)
    curve = setup.curve(trained)
    loaded.load(trained.save())
    np.testing.assert_array_equal(loaded.scores(setup.val.inputs), trained.scores(setup.val.inputs))
    assert accuracy(loaded, setup.val) == pytest.approx(max(e.val_accuracy for e in curve))
    assert evaluate(loaded, [setup.val, setup.val], 3).confusion.sum(1).tolist() == [20, 20, 20]


@pytest.mark.parametrize("name", MODELS)
def test_a_restored_run_goes_on_as_if_never_stopped(name):
    setup = Setup(name)
    unbroken, stopped, resumed = setup.new(), setup.new(), setup.new()
    curve = setup.curve(unbroken)
    next(setup.fit(stopped))
    torch.manual_seed(123)
    resumed.restore(stopped.checkpoint())
    assert setup.curve(resumed) == curve[1:]
    assert resumed.save() == unbroken.save()


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_can_overfit_a_small_batch(name):
    setup = Setup(name, frames=4, epochs=150, width=0.25)
    setup.val = setup.train = Examples(setup.train.inputs, np.tile([0, 1, 2], 4))
    classifier = setup.new()
    # Batch norm's running variance of twelve frames is not the batch's own, which can cost a frame.
    assert any(epoch.val_accuracy >= 11 / 12 for epoch in setup.fit(classifier))


@pytest.mark.parametrize("name", NETWORKS)
def test_training_moves_every_weight(name):
    """Without weight decay, only a gradient that is not zero can move one."""
    setup = Setup(name, width=0.5, epochs=2)
    classifier = setup.new()
    before = {key: weight.detach().clone() for key, weight in classifier.module.named_parameters()}
    setup.curve(classifier)
    after = dict(classifier.module.named_parameters())
    assert [key for key in before if torch.equal(before[key], after[key])] == []


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("gsenet", {"se_reduction": 2}, {"se_reduction": 8}),
        ("gsenet", {"aux_weight": 0}, {"aux_weight": 1}),
        ("gsenet", {"reflect": False}, {"reflect": True}),
        ("gsenet", {"features": "kd"}, {"features": "constellation"}),
        ("dilnet", {"tdia_window": 3}, {"tdia_window": 7}),
        ("dilnet", {"attention": "none"}, {"attention": "cbam"}),
        ("dilnet", {"attention": "none"}, {"attention": "cpam"}),
        ("dilnet", {"penalty_weights": 0.1}, {"penalty_weights": 1}),
        ("dilnet", {}, {"penalty_weights_2": 1}),
        ("dilnet", {"loss": "pse"}, {"loss": "deep_supervision"}),
        ("dilnet", {"loss": "cross_entropy"}, {"loss": "deep_supervision"}),
        ("dilnet", {"schedule": "cosine"}, {"schedule": "constant"}),
        ("dilnet", {"weight_decay": 0}, {"weight_decay": 1}),
        ("dilnet", {"precision": "float32"}, {"precision": "bfloat16"}),
        ("gsenet", {}, {"signal": SIGNAL.model_copy(update={"beta": 1.0})}),
    ],
)
def test_a_setting_changes_what_is_trained(name, one, other):
    """Judged by the validation loss, which holds no penalty and so moves only with the weights."""
    first, second = Setup(name, **one), Setup(name, **other)
    second.val = first.val if "signal" in other else second.val
    assert first.curve()[-1].val_loss != second.curve()[-1].val_loss


def test_the_seed_decides_the_run_and_leaves_the_callers_generator_alone():
    setup = Setup("dilnet")
    state = torch.get_rng_state()
    assert setup.curve() == setup.curve() != setup.curve(setup.new(seed=1))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_kept_epoch_can_be_the_best_in_the_worst_condition():
    setup = Setup("dilnet", frames=20, epochs=6, lr=0.02)
    contrary = Examples(setup.val.inputs, (setup.val.labels + 1) % 3)
    classifier = setup.new()
    curve = list(classifier.fit(setup.train, Validation(setup.val, [setup.val, contrary], True)))
    worst = min(accuracy(classifier, each) for each in (setup.val, contrary))
    assert worst == max(e.worst_val_accuracy for e in curve) > curve[-1].worst_val_accuracy


def test_a_lone_last_frame_does_not_break_batch_norm():
    assert len(Setup("gsenet", frames=3, batch_size=8, pixels=16).curve()) == 3


def test_divergence_is_raised():
    with pytest.raises(Diverged):
        Setup("dilnet", lr=1e18).curve()


def test_pure_noise_scores_at_chance():
    setup = Setup("dilnet", SIGNAL.model_copy(update={"snr_db": -100.0}), frames=60, epochs=5)
    classifier = setup.new()
    setup.curve(classifier)
    assert accuracy(classifier, setup.examples("test", 500)) == pytest.approx(1 / 3, abs=0.04)


def test_bfloat16_learns_as_well_as_float32():
    def accuracies(precision):
        setup = Setup(
            "dilnet", frames=100, epochs=4, batch_size=32, lr=0.02, stride=2, precision=precision
        )
        for seed in range(4):
            classifier = setup.new(seed)
            setup.curve(classifier)
            yield accuracy(classifier, setup.examples("test", 300))

    exact, mixed = list(accuracies("float32")), list(accuracies("bfloat16"))
    assert min(exact + mixed) > 0.6
    assert abs(np.mean(exact) - np.mean(mixed)) < max(np.std(exact, ddof=1), 0.01)


@pytest.mark.parametrize(
    ("name", "given", "native", "in_use", "chosen"),
    [
        ("gsenet", {"pixels": 224}, True, "AVX512", "bfloat16"),
        ("gsenet", {"pixels": 224}, False, "AVX512", "float32"),
        ("gsenet", {"pixels": 224}, True, "AVX2", "float32"),
        ("gsenet", {"pixels": 64, "width": 0.25}, True, "AVX512", "bfloat16"),
        ("gsenet", {"pixels": 32, "width": 0.25}, True, "AVX512", "float32"),
        ("dilnet", {"width": 1}, True, "AVX512", "bfloat16"),
        ("dilnet", {"width": 1}, False, "AVX512", "float32"),
        ("dilnet", {"width": 0.2}, True, "AVX512", "float32"),
        ("pointset", {"width": 4}, True, "AVX512", "float32"),
    ],
)
def test_the_precision_follows_the_hardware_and_the_size(
    monkeypatch, name, given, native, in_use, chosen
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: in_use)
    assert Setup(name, frames=1, **given).new().precision == chosen


def test_a_small_network_that_trains_in_bfloat16_scores_as_in_float32():
    setups = [Setup("dilnet", width=1, precision=each) for each in ("bfloat16", "float32")]
    mixed, exact = (setup.new() for setup in setups)
    inputs = setups[0].val.inputs
    np.testing.assert_array_equal(mixed.scores(inputs), exact.scores(inputs))
    assert setups[0].curve(mixed) != setups[1].curve(exact)


@pytest.mark.parametrize("name", ["gsenet", "alexnet", "mobilenet_v3", "dilnet", "cnn", "mcldnn"])
def test_logits_are_not_rounded_to_bfloat16(name):
    setup = Setup(name, frames=1, width=0.05, precision="bfloat16")
    logits = setup.new().logits(setup.val.inputs)
    assert not torch.equal(logits, logits.bfloat16().float())


@pytest.mark.parametrize(
    ("name", "size"), [("gsenet", (108663, 788512)), ("dilnet", (3655, 44500))]
)
def test_the_size_that_published_tables_give(name, size):
    cost = Setup(name, frames=1).new().cost()
    assert (cost.n_parameters, cost.macs) == size
