"""What code computes, as a few numbers, so that two versions of it can be told apart.

A hash of the source would change with every refactoring. These numbers change only with the results.
They are made from fixed inputs and compared within a tolerance, so rounding does not matter.
"""

import math
import platform
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from amccore.contract import Classifier, Examples, Task, Validation
from amccore.features import IMAGES, Extractor
from amccore.models import build
from amccore.models.definition import Model
from amccore.models.networks import network_model
from amccore.parameters import Settings, with_defaults
from amccore.signals.condition import Constellation, Signal
from amccore.signals.distortions import Distortions
from amccore.signals.generation import generate
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.keys import NAMES, NUMBERS
from amccore.signals.modulation import MODULATIONS
from amccore.sources.conditions import Trainable, dummy_frames, received
from amccore.streams import random_bits, stream
from amccore.training.network import Network
from amccore.training.seeding import seeded, seeded_with

Behaviour = dict[str, tuple[float, ...]]
"""Folders keep these, so what a key measures never changes; a new measure gets a new key."""

TRAINING_KEYS = ("loop", "frames", "loss", "gradients")
"""The keys that start so say nothing of how stored weights classify."""
STEP_PREFIX = "frames with "
_TOLERANCES = {"inputs": 2e-2, "training": 1e-2, "gradients": 5e-2}
"""Relative. Rounding moves a sample into the next pixel, and batch norm on a few frames magnifies it.

Each is over ten times the largest change that other CPU kernels made in any model of the table.
"""
_TOLERANCE = 1e-3
_FRAMES = 4
_LINKS: dict[str, dict[str, Any]] = {
    "plain": {"ebn0_db": 3, "beta": {"values": [1, 2, 5]}},
    "mimo": {"snr_db": 3, "tx": 2, "rx": 3, "channel": "per_frame", "samples_per_symbol": 2},
    "fixed": {"snr_db": 3, "channel": "fixed", "beta": {"min": 1, "max": 3}, "timing": 0.3},
    "impaired": {"snr_db": 20, "pulse": "rrc", "samples_per_symbol": 4, "timing": 0.2}
    | {"phase_deg": 20, "cfo": 0.01, "phase_noise_deg": 5, "delay_spread": 0.3}
    | {"iq_gain_db": 2, "iq_phase_deg": 10},
}


def differences(
    one: Mapping[str, Sequence[float]], other: Mapping[str, Sequence[float]]
) -> list[str]:
    """The keys that both have, and in which they disagree. A key's first word is its kind.

    >>> differences({"loss": [1.0], "output": [1.0]}, {"loss": [1.00001], "output": [1.1]})
    ['output']
    """

    def agree(key: str) -> bool:
        a, b = np.array(one[key]), np.array(other[key])
        tolerance = _TOLERANCES.get(key.split()[0], _TOLERANCE)
        return a.shape == b.shape and bool(np.linalg.norm(a - b) <= tolerance * np.linalg.norm(a))

    return [key for key in one if key in other and not agree(key)]


def fixed_inputs(count: int, shape: Sequence[int], *purpose: str | int) -> np.ndarray:
    """float32 (count, *shape), uniform from -1 to 1 and the same on every machine."""
    bits = random_bits(stream("behaviour", *purpose), count * int(np.prod(shape)), np.uint16)
    return (bits.astype(np.float32) / 2**15 - 1).reshape(count, *shape)


def network_inputs(count: int, task: Task, settings: Settings) -> np.ndarray:
    """Fixed inputs in the range of the network's own: images are never negative."""
    inputs = fixed_inputs(count, task.input_shape, "train")
    return np.abs(inputs) if settings["features"] in IMAGES else inputs


def _summary(values: Any) -> tuple[float, ...]:
    """The norm and three fixed projections. Values that are not finite count as 0."""
    flat = np.nan_to_num(np.ravel(values), posinf=0, neginf=0)
    flat = np.concatenate([flat.real, flat.imag], dtype=float)
    figures = [np.linalg.norm(flat), *(fixed_inputs(3, flat.shape, "summary") @ flat)]
    return tuple(float(f"{figure:.6g}") for figure in figures)


def generator_behaviour(modulations: Sequence[str], own: tuple[Constellation, ...]) -> Behaviour:
    classes: dict[str, Any] = {"modulations": modulations, "constellations": own, "symbols": 16}
    least = max(
        MODULATIONS[name].least_samples if name in MODULATIONS else 1 for name in modulations
    )
    found = {}
    for name, link in _LINKS.items():
        fitted = link | {"samples_per_symbol": max(least, link.get("samples_per_symbol", 1))}
        if name == "plain" and any(
            n in MODULATIONS and not MODULATIONS[n].bits for n in modulations
        ):
            fitted["snr_db"] = fitted.pop("ebn0_db")
        found[f"frames {name}"] = _summary(generate(Signal(**classes, **fitted), 3).iq)
    return found


def steps_in(signal: Distortions) -> set[str]:
    """The keys for `step_behaviour` of the steps that it has beyond those of `generator_behaviour`."""
    named = [
        f"{key}={n}"
        for key, names in signal.unattacked.names.items()
        for n in names
        if n != NAMES[key][0]
    ]
    numbers = (NUMBERS.keys() - IMPAIRMENTS.keys()) & {*signal.impairments}
    return {STEP_PREFIX + step for step in (*named, *numbers)}


def step_behaviour(step: str) -> tuple[float, ...]:
    key, _, name = step.removeprefix(STEP_PREFIX).partition("=")
    link = {**_LINKS["impaired"], "snr_db": 5, "tx": 2, "rx": 2, "symbols": 16, "doppler": 0.01}
    link[key] = name or statistics.mean(NUMBERS[key].stress)
    return _summary(generate(Signal.without_idle_keys({"modulations": ["16qam"], **link}), 3).iq)


def loop_behaviour() -> Behaviour:
    """Of the training loop, on a linear network, whose training no rounding error can upset."""
    task = Task(Signal(modulations=["bpsk", "qpsk"], symbols=1, snr_db=0), (1, 3, 3))
    train, val, other = (_examples(task, 16, split) for split in ("train", "val", "other"))
    fresh = replace(
        train, of_epoch=lambda done: _examples(task, 16, f"epoch {done}") if done else train
    )
    model = network_model("", _linear, IMAGES, lr=0.05)
    common: dict[str, Any] = {"epochs": 3, "batch_size": 5, "precision": "float32"}
    found = {}
    for name, given, validation in (
        ("plain", {}, Validation(val)),
        ("regularised", {"weight_decay": 1.0, "reflect": True}, Validation(val)),
        (
            "constant",
            {"schedule": "constant", "fresh_frames": True},
            Validation(val, [other], True),
        ),
    ):
        settings = with_defaults(model.parameters, common | given)
        network = model.build(task, settings)
        epochs = network.fit(fresh if settings["fresh_frames"] else train, validation)
        losses = [[each.train_loss, each.val_loss] for each in epochs]
        found[f"loop {name} losses"] = _summary(losses)
        found[f"loop {name} output"] = _summary(network.scores(np.asarray(val.inputs)))
    return found


def _linear(task: Task) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(task.input_shape), task.n_classes))


def feature_behaviour(signal: Trainable, extractor: Extractor) -> Behaviour:
    """On noisy QPSK that does not come from the generator, whose behaviour is measured apart."""
    symbols, noise = (fixed_inputs(_FRAMES, (*signal.frame_shape, 2), each) for each in "sn")
    iq = (0.7 * np.sign(symbols) + 0.3 * noise).view(np.complex64)[..., 0]
    return {"inputs": _summary(extractor(received(iq, signal)))}


def model_behaviour(model: Model, task: Task, settings: Settings) -> Behaviour:
    """Of an untrained classifier."""
    if not model.learns:
        return {f"output {rx}": _reference(model, settings, rx) for rx in (1, 2)}
    exact = {**settings, "precision": "float32"} if "precision" in settings else settings
    classifier = model.build(task, exact)
    if isinstance(classifier, Network):
        return _of_network(classifier, task, network_inputs(_FRAMES, task, settings))
    train, val = (_examples(task, 8 * task.n_classes, split) for split in ("train", "val"))
    list(classifier.fit(train, Validation(val)))
    return {"output": _decisions(classifier, fixed_inputs(64, task.input_shape))}


def parts_behaviour(model: Model, signal: Trainable, settings: Settings) -> Behaviour:
    """Of the optimizer and the augmentation, where those are not the default ones."""
    found: Behaviour = {}
    if "optimizer" not in model.choices:
        return found
    with seeded_with(0):
        if augment := model.part("augment", settings):
            iq = augment(dummy_frames(signal, _FRAMES).iq, stream("behaviour"))
            found["loop augment"] = _summary(iq)
        if settings["optimizer"] != model.choices["optimizer"].default:
            # Arms that differ in their rate or decay alone are measured once, so both are fixed.
            start, *gradients = torch.tensor(fixed_inputs(4, (3, 3), "optimizer"))
            optimizer = model.part("optimizer", {**settings, "weight_decay": 0.1})(
                [weight := nn.Parameter(start.clone())], 0.1
            )
            for gradient in gradients:
                weight.grad = gradient
                optimizer.step()
            found["loop optimizer"] = _summary((weight - start).detach().numpy())
    return found


def _examples(task: Task, count: int, split: str) -> Examples:
    return Examples(fixed_inputs(count, task.input_shape, split), np.arange(count) % task.n_classes)


def _of_network(network: Network, task: Task, batch: np.ndarray) -> Behaviour:
    module, inputs = network.module, torch.tensor(batch)
    with torch.no_grad(), seeded(task, "evaluation"):
        module.eval()
        output = network.forward(inputs.clone()).logits
    module.train()
    with seeded(task, "epoch", 0), task.step():
        loss, logits = network.trainer.gradients(inputs, torch.arange(len(batch)) % task.n_classes)
    norms = [weight.grad.norm().item() for weight in module.parameters() if weight.grad is not None]
    # Dropout draws other masks on another kind of processor.
    kind = platform.machine()
    return {
        "output": _summary(output.numpy()),
        f"training output on {kind}": _summary(logits.numpy()),
        f"loss on {kind}": _summary(loss.numpy()),
        f"gradients on {kind}": _summary(norms),
    }


def _reference(model: Model, settings: Settings, antennas: int) -> tuple[float, ...]:
    """Under a small condition, since the tables for a study's own may take minutes."""
    link = {"symbols": 16, "snr_db": {"values": [0, 6]}, "tx": antennas, "rx": antennas}
    signal = Signal.model_validate({"modulations": ["bpsk", "qpsk", "16qam"], **link})
    return _decisions(
        build(model, signal, settings), model.extractor(settings)(generate(signal, 32))
    )


def _decisions(classifier: Classifier, inputs: np.ndarray) -> tuple[float, ...]:
    return _summary(classifier.scores(inputs).argmax(1))
