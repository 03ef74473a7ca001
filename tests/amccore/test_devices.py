"""Every network on a pretend card; and on a real one, with `make test-gpu`."""

import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from amccore.training.batches import Feed
from amccore.training.cards import UnusableCard, claim_card
from tests.models import NETWORKS, Setup
from tests.pretend_card import DEVICE, pretend_card

VARIANTS = [(name, {}) for name in NETWORKS] + [
    ("gsenet", {"reflect": True}),
    ("dilnet", {"attention": "cbam"}),
    ("dilnet", {"attention": "cpam", "optimizer": "sgd"}),
    ("cooperative_cnn", {"decision": "vote"}),
]
SHORT = Setup("cnn").signal.model_copy(update={"symbols": 32})


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.gpu)])
def card(request):
    """A device, and the context in which it exists."""
    return (DEVICE, pretend_card) if request.param == "pretend" else (claim_card(1), nullcontext)


@pytest.mark.parametrize(("name", "given"), VARIANTS, ids=str)
def test_a_network_trains_resumes_and_predicts_on_a_card(card, name, given):
    device, context = card
    setup = Setup(name, SHORT, frames=4, epochs=2, precision="float32", **given)
    on_cpu, moved = setup.new(seed=1), setup.new()
    with context():
        unbroken, resumed = setup.new(device=device), setup.new(device=device)
        epochs = setup.fit(unbroken)
        next(epochs)
        checkpoint = unbroken.checkpoint()
        (last,) = epochs
        resumed.restore(checkpoint)
        (again,) = setup.fit(resumed)
        scores, weights, cost = resumed.scores(setup.val.inputs), resumed.save(), resumed.cost()
    assert (again.train_loss, again.val_loss) == (last.train_loss, last.val_loss)
    on_cpu.load(weights)
    np.testing.assert_allclose(scores, on_cpu.scores(setup.val.inputs), rtol=1e-2, atol=1e-3)
    assert cost == on_cpu.cost()
    moved.restore(checkpoint)
    assert [epoch.epoch for epoch in setup.fit(moved)] == [2]


@pytest.mark.gpu
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_learns_in_the_precision_that_a_card_is_given(name):
    setup = Setup(name, frames=4, epochs=150, width=0.25)
    setup.val = setup.train
    curve = setup.curve(setup.new(device=claim_card(1)))
    assert max(epoch.val_accuracy for epoch in curve) >= 11 / 12


def test_the_pretend_card_finds_a_tensor_that_was_left_on_the_cpu():
    setup = Setup("cnn", SHORT)
    with pretend_card():
        network = setup.new(device=DEVICE)
        network.module.register_forward_hook(lambda module, _, logits: logits + torch.zeros(3))
        with pytest.raises(RuntimeError, match="two devices"):
            setup.curve(network)


@pytest.mark.parametrize("name", ["gsenet", "dilnet"])
def test_the_host_waits_for_the_card_once_an_epoch_and_not_at_each_step(name):
    waits = []
    for frames in (4, 12):
        setup = Setup(name, SHORT, frames=frames, epochs=1)
        with pretend_card() as counter:
            setup.curve(setup.new(device=DEVICE))
        waits.append(counter.waits)
    assert waits[0] == waits[1] > 0


@pytest.mark.parametrize(("free", "kept_on"), [(10**10, DEVICE), (10**7, "cpu")])
def test_inputs_stay_on_a_card_that_has_room(free, kept_on):
    images = np.random.default_rng(0).integers(256, size=(100, 3, 200, 200), dtype=np.uint8)
    with pretend_card(free):
        feed = Feed(images, DEVICE)
        batch = feed.take(torch.tensor([99, 0, 50], device=feed.index_device))
        assert (feed.index_device, batch.device.type) == (kept_on, DEVICE)
        np.testing.assert_allclose(batch.cpu(), images[[99, 0, 50]] / 255, rtol=1e-6)


@pytest.mark.gpu
def test_inputs_are_put_on_a_card_without_a_second_copy():
    inputs, device = np.ones((4096, 2**14), np.float32), claim_card(1)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert Feed(inputs, device).index_device == device
    assert torch.cuda.max_memory_allocated() - before < 1.1 * inputs.nbytes


def test_a_card_without_kernels_is_refused_with_the_cause_and_the_wheel(monkeypatch):
    def launch(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")

    monkeypatch.setattr(torch, "ones", launch)
    with pytest.raises(UnusableCard, match=r"image is available\. This is torch .*cu130.*cu126"):
        claim_card(1)


def test_a_worker_does_not_touch_cuda_before_it_forks():
    """A fork of a process that has done so cannot use the card. torch's own check is `is_available`."""
    trap = "torch.cuda.is_available = torch.cuda._lazy_init = lambda: os._exit(3)"
    script = f"import os, torch; {trap}; import study.executor.trainable"
    assert subprocess.call([sys.executable, "-c", script]) == 0
