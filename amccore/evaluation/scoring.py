"""Running a classifier over examples, and taking its measure."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from amccore.contract import Classifier, Epoch, Examples, Validation
from amccore.evaluation.metrics import OF_SCORES
from amccore.inputs import in_pieces


@dataclass(frozen=True)
class Evaluation:
    confusion: np.ndarray
    """Counts by (true, predicted) class."""
    metrics: dict[str, float]
    """Those of `OF_SCORES`."""
    labels: np.ndarray
    probabilities: np.ndarray
    """(frames,) and float64 (frames, classes), class by class. Both are empty unless asked for."""


def accuracy(classifier: Classifier, examples: Examples) -> float:
    return float(np.mean(_scores(classifier, examples).argmax(1) == examples.labels))


def single_epoch(classifier: Classifier, validation: Validation, started: float) -> Epoch:
    """The one epoch of a model that is fitted at once; `started` is by `time.perf_counter`."""
    matched = accuracy(classifier, validation.matched)
    worst = min((accuracy(classifier, cell) for cell in validation.others), default=None)
    return Epoch(1, None, None, None, matched, worst, True, time.perf_counter() - started)


def evaluate(
    classifier: Classifier, batches: Iterable[Examples], n_classes: int, *, keep: bool = False
) -> Evaluation:
    """Without `keep`, which keeps each frame's probabilities, only one batch is held at a time."""
    confusion = np.zeros((n_classes, n_classes), np.int64)
    metrics = {name: kind() for name, kind in OF_SCORES.items()}
    labels, probabilities = [np.empty(0, int)], [np.empty((0, n_classes))]
    for batch in batches:
        scores = _scores(classifier, batch)
        np.add.at(confusion, (batch.labels, scores.argmax(1)), 1)
        normalised = log_softmax(scores.astype(float), axis=1)
        for metric in metrics.values():
            metric.add(batch.labels, normalised)
        if keep:
            labels.append(batch.labels)
            probabilities.append(np.exp(normalised))
    # A frame's place must not depend on the size of the batches, which differs between models.
    order = np.concatenate(labels).argsort(kind="stable")
    values = {name: metric.value() for name, metric in metrics.items()}
    return Evaluation(
        confusion, values, np.concatenate(labels)[order], np.concatenate(probabilities)[order]
    )


def _scores(classifier: Classifier, examples: Examples) -> np.ndarray:
    return np.concatenate([classifier.scores(piece) for piece in in_pieces(examples.inputs)])
