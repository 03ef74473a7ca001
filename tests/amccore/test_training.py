"""The parts of training: optimizers, label smoothing, early stopping and augmentations."""

from copy import deepcopy
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

from amccore import Signal, generate
from amccore.contract import Examples, Task, Validation
from amccore.inputs import LazyInputs
from amccore.models.networks import network_model
from amccore.parameters import with_defaults
from amccore.training.augmentations import flip, rotate
from amccore.training.batches import Feed
from amccore.training.optimizers import adamw

TASK = Task(Signal(modulations=["bpsk", "qpsk"], symbols=1, snr_db=0), (4,))
MODEL = network_model("", lambda task: nn.Linear(4, 2), ["iq"])
INPUTS = np.random.default_rng(0).normal(size=(32, 4)).astype(np.float32)
EASY = Examples(INPUTS, (INPUTS[:, 0] > 0).astype(int))
OPPOSITE = Examples(INPUTS, 1 - EASY.labels)


def network(**given):
    plain = {"lr": 0.1, "schedule": "constant", "batch_size": 32}
    return MODEL.build(TASK, with_defaults(MODEL.parameters, plain | given))


def test_sgd_with_label_smoothing_takes_the_steps_of_plain_torch():
    ours = network(optimizer="sgd", momentum=0.5, weight_decay=0.1, label_smoothing=0.2, epochs=5)
    theirs, losses = network().module, []
    optimizer = torch.optim.SGD(theirs.parameters(), 0.1, momentum=0.5, weight_decay=0.1)
    targets = 0.8 * torch.eye(2)[EASY.labels] + 0.1
    for _ in range(5):
        optimizer.zero_grad()
        loss = -(targets * theirs(torch.tensor(INPUTS)).log_softmax(1)).sum(1).mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert [e.train_loss for e in ours.fit(EASY, Validation(EASY))] == pytest.approx(
        losses, rel=1e-5
    )


def test_adamw_takes_torchs_steps_whichever_weights_have_gradients():
    torch.manual_seed(0)
    own = [nn.Parameter(torch.randn(3, 2)) for _ in range(3)]
    other = deepcopy(own)
    ours, theirs = adamw(own, 0.1, 0.2), torch.optim.AdamW(other, weight_decay=0.2, fused=True)
    for step, used in enumerate(["01", "01", "01", "12", "12", "", "", "012", "012", "012", "012"]):
        for number, (one, twin) in enumerate(zip(own, other, strict=True)):
            one.grad = twin.grad = torch.randn(3, 2) if str(number) in used else None
        if step == 1:
            earlier = deepcopy(theirs.state_dict())
        for optimizer in (ours, theirs):
            if step == 9:
                optimizer.load_state_dict(deepcopy(earlier))
            optimizer.param_groups[0]["lr"] = 1 / (step + 2)
            optimizer.step()
        found, expected = (own, ours.state_dict()["state"]), (other, theirs.state_dict()["state"])
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("stop_after", [1, 2, 3, 4])
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_training_ends_when_patience_does_wherever_it_was_stopped(optimizer, stop_after):
    """Training makes the validation frames worse, so an early epoch stays the best."""
    settings, validation = (
        {"optimizer": optimizer, "epochs": 50, "patience": 3},
        Validation(OPPOSITE),
    )
    whole, first, second = (network(**settings) for _ in range(3))
    expected = [(e.train_loss, e.best) for e in whole.fit(EASY, validation)]
    assert [best for _, best in expected[-4:]] == [True, False, False, False]
    epochs = list(islice(first.fit(EASY, validation), stop_after))
    second.restore(first.checkpoint())
    epochs += second.fit(EASY, validation)
    assert [(e.train_loss, e.best) for e in epochs] == expected
    assert second.save() == whole.save()


def test_patience_counts_from_the_latest_best_epoch():
    whole = [e.best for e in network(epochs=40, lr=0.01).fit(EASY, Validation(EASY))]
    for patience in (1, 2, 40):
        epochs = list(network(epochs=40, lr=0.01, patience=patience).fit(EASY, Validation(EASY)))
        ends = (n for n in range(patience, 40) if not any(whole[n - patience : n]))
        assert len(epochs) == next(ends, 40)


@pytest.mark.parametrize(
    ("augment", "images"),
    [
        (rotate, lambda x: [x, 1j * x, -x, -1j * x]),
        (flip, lambda x: [x, x.conj(), -x, -x.conj()]),
    ],
)
def test_an_augmentation_gives_each_frame_one_of_four_images_equally_often(augment, images):
    iq = generate(Signal(modulations=["8psk"], symbols=8, snr_db=9, tx=2, rx=2), 4000).iq
    changed = augment(iq, np.random.default_rng(0))
    which = np.array([(changed == each).all((1, 2)) for each in images(iq)])
    assert (changed.dtype, set(which.sum(0))) == (np.complex64, {1})
    assert which.mean(1) == pytest.approx([0.25] * 4, abs=0.025)


def test_augmented_inputs_are_not_made_ahead_for_a_gpu():
    """They lie class by class, so a draw for each piece would give each class a transform of its own."""
    asked = []
    inputs = LazyInputs(32, lambda rows: asked.append(len(rows)) or INPUTS[rows], is_random=True)
    assert (Feed(inputs, "cuda").index_device, asked) == ("cpu", [1])


def test_adamw_updates_weights_of_mixed_data_types_as_torch_does():
    own = [nn.Parameter(torch.ones(3, dtype=each)) for each in (torch.float32, torch.float64)]
    other = deepcopy(own)
    ours, theirs = adamw(own, 0.1), torch.optim.AdamW(other, lr=0.1, weight_decay=0)
    for step in range(3):
        for weight in (*own, *other):
            weight.grad = torch.full_like(weight, step + 1)
        ours.step()
        theirs.step()
    torch.testing.assert_close(own, other)
