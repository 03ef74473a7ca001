"""Unknown signals, by the distance to the nearest validation frames."""

import numpy as np
import pytest
import torch
from scipy.stats import chi2, ncx2

from amccore import Signal, generate
from amccore.evaluation.novelty import Novelty, auroc
from amccore.features import FEATURES
from amccore.models import MODELS, build
from amccore.parameters import with_defaults

RNG = np.random.default_rng(0)


def gaussian(count, shift=0.0):
    """`shift` is in standard deviations, and the three statistics have very different units."""
    points = RNG.normal(size=(count, 3)) + shift * np.eye(3)[0]
    return points * [1, 1e-3, 1e3]


def test_the_auroc_is_nearly_that_of_the_true_density():
    novelty = Novelty(None, FEATURES["cumulants"], gaussian(5000))
    found = auroc(*(novelty.distances(gaussian(10_000, shift)) for shift in (0, 2)))
    by_density = ncx2(3, 4).expect(chi2(3).cdf)
    assert by_density - 0.04 < found < by_density + 0.01


@pytest.mark.parametrize("other", ["4ask", "16qam"])
def test_clean_frames_are_known_to_a_model_of_a_range_of_snrs(other):
    def cumulants(names, snr_db, split):
        signal = Signal(modulations=names, symbols=256, snr_db=snr_db)
        return MODELS["hoc_svm"].extractor({"features": "cumulants"})(
            generate(signal, 300, split=split)
        )

    trained = ["bpsk", "qpsk"]
    novelty = Novelty(None, FEATURES["cumulants"], cumulants(trained, {"min": 0, "max": 20}, "val"))
    distances = (novelty.distances(cumulants(names, 20, "test")) for names in (trained, [other]))
    assert auroc(*distances) > 0.8


@pytest.mark.parametrize("name", ["dilnet", "cooperative_cnn", "mcldnn", "gsenet"])
def test_a_frames_embedding_is_its_own_and_comes_before_the_scores(name):
    signal, model = Signal(modulations=["bpsk", "qpsk"], symbols=64, snr_db=5, rx=2), MODELS[name]
    small = {"pixels": 32, "width": 0.25} if name == "gsenet" else {}
    settings = with_defaults(model.parameters, small | {"precision": "float32"})
    network, inputs = build(model, signal, settings), model.extractor(settings)(generate(signal, 2))
    together = network.embeddings(inputs)
    assert together.shape[1] > 2
    torch.testing.assert_close(network.embeddings(inputs[2:3]), together[2:3])
