"""Counting a classifier's decisions."""

import time
from collections.abc import Iterable

import numpy as np

from amccore.contract import Classifier, Epoch, Examples, Validation
from amccore.inputs import in_pieces


def accuracy(classifier: Classifier, examples: Examples) -> float:
    return float(np.mean(_predicted(classifier, examples) == examples.labels))


def single_epoch(classifier: Classifier, validation: Validation, started: float) -> Epoch:
    """The one epoch of a model that is fitted at once; `started` is by `time.perf_counter`."""
    matched = accuracy(classifier, validation.matched)
    worst = min((accuracy(classifier, cell) for cell in validation.others), default=None)
    return Epoch(1, None, None, None, matched, worst, True, time.perf_counter() - started)


def confusion(classifier: Classifier, batches: Iterable[Examples], n_classes: int) -> np.ndarray:
    """Counts by (true, predicted) class. Only one batch is held at a time."""
    counts = np.zeros((n_classes, n_classes), np.int64)
    for batch in batches:
        np.add.at(counts, (batch.labels, _predicted(classifier, batch)), 1)
    return counts


def _predicted(classifier: Classifier, examples: Examples) -> np.ndarray:
    return np.concatenate([classifier.scores(x).argmax(1) for x in in_pieces(examples.inputs)])
