"""The metrics, against scikit-learn and against theory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as reference

from amccore import Signal, generate
from amccore.contract import Examples, Validation
from amccore.evaluation.metrics import OF_CONFUSION
from amccore.evaluation.scoring import evaluate
from amccore.models import MODELS, build
from amccore.parameters import with_defaults


class Echo:
    """Its inputs are its scores."""

    def scores(self, inputs):
        return inputs


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(0, 2), st.integers(1, 5))
def test_they_agree_with_scikit_learn_in_batches_of_any_size(seed, present, absent, batches):
    rng, classes = np.random.default_rng(seed), present + absent
    labels = np.concatenate(
        [np.arange(present), rng.choice(present, 60, p=rng.dirichlet([1] * present))]
    )
    scores = rng.normal(size=(len(labels), classes)) + 1.5 * np.eye(classes)[labels]
    parts = map(Examples, np.array_split(scores, batches), np.array_split(labels, batches))
    found, named = evaluate(Echo(), parts, classes, keep=True), scores.argmax(1)
    ours = {name: metric(found.confusion) for name, metric in OF_CONFUSION.items()}
    assert ours | {"log_loss": found.metrics["log_loss"]} == pytest.approx(
        {
            "balanced_accuracy": reference.balanced_accuracy_score(labels, named),
            "macro_f1": reference.f1_score(labels, named, labels=range(present), average="macro"),
            "kappa": reference.cohen_kappa_score(labels, named),
            "log_loss": reference.log_loss(labels, softmax(scores, 1), labels=range(classes)),
        }
    )
    order = labels.argsort(kind="stable")
    np.testing.assert_array_equal(found.labels, labels[order])
    np.testing.assert_allclose(found.probabilities, softmax(scores, 1)[order])


def test_kappa_has_no_value_on_frames_of_one_class():
    assert np.isnan(OF_CONFUSION["kappa"](np.array([[7, 3], [0, 0]])))


def test_the_calibration_error_adds_up_the_gaps_of_its_bins():
    """Half the frames are 90 % sure and 70 % right; the others 55 % sure and 65 % right."""
    confidence = np.repeat([0.9, 0.55], 100)
    labels = np.repeat([0, 1, 0, 1], [70, 30, 65, 35])
    scores = np.log(np.stack([confidence, 1 - confidence], 1))
    assert evaluate(Echo(), [Examples(scores, labels)], 2).metrics["ece"] == pytest.approx(0.15)


def test_a_sure_mistake_has_its_true_log_loss():
    sure = Examples(np.array([[0, -2000.0]], np.float32), np.array([1]))
    assert evaluate(Echo(), [sure], 2).metrics["log_loss"] == 2000


@pytest.mark.parametrize(
    ("name", "link", "most"),
    [("bayes", {}, 0.02), ("bayes", {"channel": "per_frame"}, 0.02), ("hoc_svm", {}, 0.1)],
)
def test_the_scores_of_models_that_are_no_networks_are_calibrated(name, link, most):
    """A true posterior is right as often as it is sure, and scaled margins are roughly so."""
    signal = Signal(modulations=["bpsk", "qpsk", "8psk", "16qam"], symbols=32, snr_db=3, **link)
    settings = with_defaults(MODELS[name].parameters, {})

    def examples(split, count):
        frames = generate(signal, count, split=split)
        return Examples(MODELS[name].extractor(settings)(frames), frames.labels)

    classifier = build(MODELS[name], signal, settings)
    list(classifier.fit(examples("train", 200), Validation(examples("val", 200))))
    found = evaluate(classifier, [examples("test", 1500)], 4)
    assert 0.5 < found.confusion.trace() / 6000 < 0.85
    assert found.metrics["ece"] < most
