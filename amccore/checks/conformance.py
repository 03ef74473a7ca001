"""Trying a user's network on all that a run will ask of it. The table's models have tests instead."""

from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from amccore.checks.behaviour import network_inputs
from amccore.contract import Classifier, Diverged, Examples, Task, Validation
from amccore.models.definition import Model
from amccore.parameters import Settings
from amccore.training.network import Network
from amccore.training.seeding import seeded

_FRAMES = 3
"""Not the two that a network is built with, so that a fixed batch size shows."""
_PASSES = 12
"""An unseeded augmentation may act on only some batches."""
_TOLERANCE = 1e-5


def check_network(model: Model, task: Task, settings: Settings) -> None:
    """Raises ValueError, or the network's own error, if it would fail or give wrong results."""
    brief = {**settings, "epochs": 1, "lr": 1e-3, "precision": "float32"}
    network, twin = model.build(task, brief), model.build(task, brief)
    assert isinstance(network, Network)
    assert isinstance(twin, Network)
    if not any(weight.requires_grad for weight in network.module.parameters()):
        raise ValueError("it has no weights to train")
    inputs = network_inputs(_FRAMES, task, settings)
    _check_repeatable(network, twin, task, inputs)
    _check_last_layer(network, task, inputs)
    _check_loss(model.build(task, brief), task, inputs)
    network.cost()
    examples = Examples(inputs, np.arange(_FRAMES) % task.n_classes)
    # Divergence may be this seed's bad luck, and is then a finding of the study.
    with suppress(Diverged):
        _check_frames_are_apart(twin, inputs)
        list(network.fit(examples, Validation(examples)))
        # Again, since a layer that starts at zero shows nothing before it is trained.
        _check_frames_are_apart(network, inputs)
        network.restore(network.checkpoint())
        network.load(network.save())


def _check_repeatable(network: Network, twin: Network, task: Task, inputs: np.ndarray) -> None:
    def outputs(each: Network) -> Tensor:
        found = []
        with seeded(task, "epoch", 0):
            for training in [False] + [True] * _PASSES:
                with task.step():
                    each.module.train(training)
                    found.append(each.forward(torch.tensor(inputs)).logits.detach())
        return torch.cat(found)

    if not torch.allclose(outputs(network), outputs(twin), _TOLERANCE, 1e-7, equal_nan=True):
        raise ValueError(
            "two networks of one seed give different results, so no run could be repeated or loaded; "
            "draw from the generators of torch, np.random or random, and not from an unseeded "
            "np.random.default_rng() or the clock"
        )


def _check_frames_are_apart(network: Network, inputs: np.ndarray) -> None:
    """Test frames come class by class, so a network that looks at its batch would gain by it."""
    changed = np.concatenate([inputs[:1], 3 * inputs[1:, ..., ::-1] + 1])
    before, after = (network.logits(batch)[0] for batch in (inputs, changed))
    if (before - after).abs().max() > _TOLERANCE * before.abs().max():
        raise ValueError(
            "in evaluation mode its output for a frame depends on the other frames of the batch, or "
            "on earlier batches; look for a recurrent or attention layer without batch_first=True, "
            "batch norm without running statistics, an operation over dim 0, or a kept hidden state"
        )


def _check_last_layer(network: Network, task: Task, inputs: np.ndarray) -> None:
    with seeded(task, "evaluation"), task.step():
        network.module.eval()
        step = network.forward(torch.tensor(inputs)).logits.grad_fn
    if step is not None and step.name().startswith("Sigmoid"):
        raise ValueError(
            "it ends in a sigmoid, under which cross-entropy cannot learn well; return what goes "
            "into the sigmoid"
        )


def _check_loss(network: Classifier, task: Task, inputs: np.ndarray) -> None:
    assert isinstance(network, Network)
    network.module.train()
    with seeded(task, "epoch", 0), task.step():
        labels = torch.arange(len(inputs)) % task.n_classes
        loss, logits = network.trainer.gradients(torch.tensor(inputs), labels)
    if logits.isfinite().all() and not loss.isfinite():
        raise ValueError(
            f"its loss is {loss.item()} before any training; a loss is given logits, not probabilities"
        )
