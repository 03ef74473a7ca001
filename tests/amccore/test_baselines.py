"""The compared methods against their published sizes and their definitions."""

import math

import numpy as np
import pytest
import torch
from sklearn.svm import SVC

from amccore import Signal, generate
from amccore.contract import Examples, Task, Validation
from amccore.features.cumulants import cumulants
from amccore.models import MODELS, build
from amccore.models.hoc_svm import Svm
from amccore.parameters import with_defaults
from tests.models import Setup

NAMES = ["bpsk", "qpsk", "8psk", "16qam"]
MIMO = Signal(modulations=NAMES, symbols=128, samples_per_symbol=8, tx=2, rx=4, snr_db=0)


def built(name, **given):
    return build(MODELS[name], MIMO, with_defaults(MODELS[name].parameters, given))


@pytest.mark.parametrize(
    ("name", "millions", "last_layer"),
    [("googlenet", 7.0, 1024), ("alexnet", 61.1, 4096), ("mobilenet_v3", 5.4, 1280)],
)
def test_image_networks_have_their_published_size(name, millions, last_layer):
    with_1000_classes = built(name).cost().n_parameters + (1000 - 4) * (last_layer + 1)
    assert with_1000_classes == pytest.approx(millions * 1e6, rel=0.02)


def test_dilnet_is_sized_against_resnet10_as_its_paper_reports():
    light, heavy = built("dilnet").cost(), built("resnet10").cost()
    assert 1 - light.n_parameters / heavy.n_parameters == pytest.approx(0.9475, abs=0.005)
    assert 1 - light.macs / heavy.macs == pytest.approx(0.7878, abs=0.02)


@pytest.mark.parametrize(("decision", "winner"), [("average", 1), ("vote", 0)])
def test_antennas_are_averaged_or_vote(decision, winner):
    module = built("cooperative_cnn", decision=decision).module.eval()
    module.antenna = torch.nn.Flatten()
    shares = torch.tensor([[0.51, 0.49], [0.51, 0.49], [0.51, 0.49], [0.01, 0.99]])
    assert module(shares.log()[None, :, None]).argmax() == winner


def test_cumulants_follow_theory():
    signal = Signal(modulations=NAMES, symbols=50_000, samples_per_symbol=2, snr_db=math.inf)
    expected = [[2, 2, 2], [1, 0, 1], [0, 0, 1], [0.68, 0, 0.68]]
    np.testing.assert_allclose(cumulants(3j * generate(signal, 1).iq, 2)[:, 0], expected, atol=0.03)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_stored_svm_decides_as_scikit_learn_does(classes):
    signal = MIMO.model_copy(update={"modulations": NAMES[-classes:]})
    train, other = (generate(signal, 100, split=split) for split in ("train", "val"))
    x, unseen = (cumulants(frames.iq, 8).reshape(-1, 12).astype(float) for frames in (train, other))
    svm = Svm(Task(signal, (12,)), svm_c=3.0, svm_gamma=2.0)
    list(svm.fit(Examples(x, train.labels), Validation(Examples(unseen, other.labels))))
    reference = SVC(C=3, gamma=2 / 12).fit(x / x.std(0), train.labels)
    np.testing.assert_array_equal(
        svm.scores(unseen).argmax(1), reference.predict(unseen / x.std(0))
    )


@pytest.mark.parametrize(("name", "width"), [("mobilenet_v2", 0.25), ("cooperative_cnn", 1)])
def test_a_baseline_learns_short_frames_at_its_defaults(name, width):
    """MobileNetV2 is narrowed for speed. Chance is a third."""
    keys = {"symbols": 64, "tx": 2, "rx": 4, "channel": "fixed", "snr_db": 10}
    signal = Signal(modulations=["bpsk", "qpsk", "16qam"], **keys)
    setup = Setup(name, signal, frames=200, width=width, epochs=10, batch_size=64)
    setup.val = setup.examples("val", 100)
    assert max(epoch.val_accuracy for epoch in setup.curve()) > 0.45
