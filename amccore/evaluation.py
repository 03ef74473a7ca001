"""Counting a classifier's decisions."""

from collections.abc import Iterable

import numpy as np

from amccore.contract import Classifier, Examples


def accuracy(classifier: Classifier, examples: Examples) -> float:
    return float(np.mean(classifier.predict(examples.inputs) == examples.labels))


def confusion(classifier: Classifier, batches: Iterable[Examples], n_classes: int) -> np.ndarray:
    """Counts by (true, predicted) class. Only one batch is held at a time."""
    counts = np.zeros((n_classes, n_classes), np.int64)
    for batch in batches:
        np.add.at(counts, (batch.labels, classifier.predict(batch.inputs)), 1)
    return counts
