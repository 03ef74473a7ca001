"""Attacks, on a linear classifier whose robustness is known exactly."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn

from amccore import Signal, generate
from amccore.attacks.attacker import Attacker
from amccore.attacks.victim import Victim, lengths, perturbed, unit
from amccore.contract import Task
from amccore.features import SAMPLES
from amccore.models import MODELS, build
from amccore.parameters import with_defaults
from amccore.signals.draws import Between
from amccore.sources.conditions import received
from amccore.training.predictor import Adapter, Predictor

SAMPLES_A_FRAME, SHIFT = 32, 0.3
SIGNAL = Signal(modulations=["bpsk", "qpsk"], symbols=SAMPLES_A_FRAME, snr_db=0)
EXTRACTOR = MODELS["cnn"].extractor({"features": "iq"})


class MeanOfI(nn.Module):
    def __init__(self, masking):
        super().__init__()
        self.gain, self.masking = nn.Parameter(torch.tensor([-20.0, 20.0])), masking

    def forward(self, x):
        return self.masking(x)[:, 0, 0].mean(1, keepdim=True) * self.gain


MASKINGS = {
    "none": lambda x: x,
    "rounded": lambda x: (100 * x).round() / 100,
    "numpy": lambda x: torch.from_numpy(x.numpy()),
    "detached": lambda x: x.detach(),
}


def shifted(count, seed):
    """Unit Gaussian noise on I and Q, with the mean of I at plus or minus `SHIFT`."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    iq = rng.standard_normal((count, 1, SAMPLES_A_FRAME, 2), np.float32).view(np.complex64)[..., 0]
    frames = received(iq + np.float32(SHIFT * (2 * labels - 1))[:, None, None], SIGNAL)
    return type(frames)(frames.iq, labels, frames.channels, 1)


FRAMES = shifted(1500, 0)


def attacker_of(masking):
    module = MeanOfI(MASKINGS[masking])
    victim = Victim(Predictor(module, Adapter(), Task(SIGNAL, (1, 2, 32)), "float32"), EXTRACTOR)
    return victim, Attacker(victim, lambda: shifted(500, 1), 0)


@pytest.fixture(scope="module")
def plain():
    return attacker_of("none")


def outcome(pair, attack, psr_db=-14.0):
    """The accuracy, and the power of each frame's perturbation."""
    victim, attacker = pair
    parts = list(attacker.attacked(FRAMES, attack, psr_db, 0))
    added = np.concatenate([each.iq for each in parts]) - FRAMES.iq
    right = np.concatenate([victim.margins(each) for each in parts]) > 0
    return right.mean(), lengths(added).ravel() ** 2 / SAMPLES_A_FRAME, added


def exactly(move):
    """The accuracy if the mean of I is moved against the class by so much."""
    return np.mean(FRAMES.iq.real.mean((1, 2)) * (2 * FRAMES.labels - 1) > move)


AMPLITUDE = 10 ** (-14 / 20)


@pytest.mark.parametrize(
    ("attack", "move"), [("pgd", AMPLITUDE), ("blackbox", AMPLITUDE), ("fgsm", AMPLITUDE / 2**0.5)]
)
def test_an_attack_reaches_the_least_accuracy_that_its_power_allows(plain, attack, move):
    accuracy, powers, added = outcome(plain, attack)
    assert exactly(move) <= accuracy <= exactly(move) + 0.01
    assert exactly(move) == pytest.approx(norm.cdf((SHIFT - move) * 32**0.5), abs=0.03)
    assert powers.max() == pytest.approx(AMPLITUDE**2, rel=1e-4)
    if attack == "fgsm":
        assert np.abs(added.view(np.float32)).max() == pytest.approx(move, rel=1e-4)


@pytest.mark.parametrize("masking", list(MASKINGS)[1:])
def test_a_network_without_a_gradient_is_no_more_robust(masking):
    pair = attacker_of(masking)
    assert not pair[0].gradient(FRAMES).any()
    assert outcome(pair, "pgd")[0] == pytest.approx(exactly(AMPLITUDE), abs=0.01)
    assert outcome(pair, "fgsm")[0] == pytest.approx(exactly(AMPLITUDE / 2**0.5), abs=0.01)


def test_jamming_is_noise_of_the_stated_power(plain):
    accuracy, powers, _ = outcome(plain, "jamming", 3.0)
    assert powers == pytest.approx(10**0.3, rel=1e-4)
    assert accuracy == pytest.approx(norm.cdf(SHIFT * math.sqrt(32 / (1 + 10**0.3 / 2))), abs=0.02)
    drawn_db = 10 * np.log10(outcome(plain, "jamming", Between(min=-20, max=0))[1])
    assert np.quantile(drawn_db, [0, 0.5, 1]) == pytest.approx([-20, -10, 0], abs=0.7)


def test_a_universal_perturbation_is_one_and_costs_one_class(plain):
    accuracy, powers, added = outcome(plain, "universal", 0.0)
    assert np.abs(added - added[0]).max() < 1e-5
    assert powers == pytest.approx(1, rel=1e-4)
    assert accuracy == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    "name", [name for name, model in MODELS.items() if model.features.default in SAMPLES]
)
def test_a_networks_gradient_is_the_slope_of_its_margin(name):
    signal = Signal(modulations=["bpsk", "qpsk"], symbols=64, snr_db=5, rx=2)
    settings = with_defaults(MODELS[name].parameters, {"precision": "float32"})
    network, frames = build(MODELS[name], signal, settings), generate(signal, 4)
    victim = Victim(network, MODELS[name].extractor(settings))
    # Batch norm gets statistics, without which an untrained network hardly depends on its input.
    for _ in range(30):
        network.module.train()(torch.tensor(victim.inputs(frames)))
    along = unit(victim.gradient(frames))
    assert network.module.training

    def slopes(direction):
        ends = [victim.margins(perturbed(frames, each * direction)) for each in (-0.02, 0.02)]
        return ends[0] - ends[1]

    # On the line halfway to any other direction at a right angle, the slope is 1 / sqrt(2) of it.
    halfway = unit(along + 1j * along)
    assert np.median(slopes(halfway) / slopes(along)) == pytest.approx(0.5**0.5, abs=0.1)
    assert (slopes(along) > 0).all()
