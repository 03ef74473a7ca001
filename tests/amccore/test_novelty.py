"""Unknown signals, on Gaussian classes whose distances have a known law."""

import numpy as np
import pytest
import torch
from scipy.stats import chi2, ncx2

from amccore import Signal, generate
from amccore.contract import Examples
from amccore.evaluation.novelty import Novelty, auroc
from amccore.features import FEATURES
from amccore.models import MODELS, build
from amccore.parameters import with_defaults

RNG = np.random.default_rng(0)
MIXING = RNG.normal(size=(2, 6, 6)) * [[[1]], [[0.2]]] + 3 * np.eye(6)


def of_class(label, count, shift=0.0):
    """`shift` is in standard deviations."""
    return (RNG.normal(size=(count, 6)) + shift * np.eye(6)[0]) @ MIXING[label] + 100 * label


@pytest.fixture(scope="module")
def novelty():
    inputs = np.concatenate([of_class(0, 3000), of_class(1, 3000)])
    return Novelty(None, FEATURES["cumulants"], Examples(inputs, np.repeat([0, 1], 3000)))


@pytest.mark.parametrize("label", [0, 1])
def test_each_class_has_the_distances_and_the_auroc_of_theory(novelty, label):
    known, shifted = (novelty.distances(of_class(label, 20_000, shift)) for shift in (0, 2))
    expected = np.sqrt(chi2(6).ppf([0.5, 0.99]) / chi2(6).median())
    assert np.quantile(known, [0.5, 0.99]) == pytest.approx(expected, rel=0.03)
    assert auroc(known, shifted) == pytest.approx(ncx2(6, 4).expect(chi2(6).cdf), abs=0.01)


def test_fewer_frames_than_dimensions_will_do():
    known = RNG.normal(size=(2060, 400))
    fitted = Novelty(None, FEATURES["cumulants"], Examples(known[:60], np.repeat([0, 1], 30)))
    assert np.median(fitted.distances(known[60:])) == pytest.approx(1, abs=0.05)
    assert fitted.distances(2 * known[60:]).min() > fitted.distances(known[60:]).max()
    with pytest.raises(ValueError, match="takes 8 validation frames of each class, and one has 7"):
        Novelty(None, FEATURES["cumulants"], Examples(known[:37], np.repeat([0, 1], [30, 7])))


@pytest.mark.parametrize("name", ["dilnet", "cooperative_cnn", "mcldnn", "gsenet"])
def test_a_frames_embedding_is_its_own_and_comes_before_the_scores(name):
    signal, model = Signal(modulations=["bpsk", "qpsk"], symbols=64, snr_db=5, rx=2), MODELS[name]
    small = {"pixels": 32, "width": 0.25} if name == "gsenet" else {}
    settings = with_defaults(model.parameters, small | {"precision": "float32"})
    network, inputs = build(model, signal, settings), model.extractor(settings)(generate(signal, 2))
    together = network.embeddings(inputs)
    assert together.shape[1] > 2
    torch.testing.assert_close(network.embeddings(inputs[2:3]), together[2:3])
