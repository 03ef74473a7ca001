"""Telling frames of the trained classes from signals that are none of them.

A frame is far from a class by the Mahalanobis distance of its embedding, as in Lee, Lee, Lee and Shin,
"A simple unified framework for detecting out-of-distribution samples and adversarial attacks",
NeurIPS 2018. Here each class has a covariance of its own.
"""

import numpy as np

from amccore.contract import Classifier, Embedding, Examples
from amccore.features import Feature
from amccore.inputs import Inputs, in_pieces
from amccore.streams import stream, uniform

FRAMES_PER_CLASS = 600
"""The most validation frames that it needs."""
_LEAST_FRAMES = 8
_MOST_DIMENSIONS = 256
_FOLDS = 4


def check_enough(frames: int) -> None:
    """Of the class that has the fewest. Raises ValueError."""
    if frames < _LEAST_FRAMES:
        raise ValueError(
            f"telling unknown signals takes {_LEAST_FRAMES} validation frames of each class, and one "
            f"has {frames}"
        )


class Novelty:
    def __init__(self, classifier: Classifier, feature: Feature, validation: Examples) -> None:
        """Raises ValueError if a class has too few frames."""
        check_enough(np.bincount(validation.labels).min())
        self._network = None
        if isinstance(classifier, Embedding) and not feature.is_summary:
            self._network = classifier
        points, labels = self._embedded(validation.inputs), validation.labels
        self._spread = points.std(0) + 1e-6 * points.std() + 1e-30
        self._classes = [_Class(points[labels == n] / self._spread) for n in np.unique(labels)]

    def distances(self, inputs: Inputs) -> np.ndarray:
        """To the nearest class, where a typical frame of that class has 1."""
        points = self._embedded(inputs) / self._spread
        return np.asarray(np.min([each.distances(points) for each in self._classes], axis=0))

    def _embedded(self, inputs: Inputs) -> np.ndarray:
        return np.concatenate([self._embedded_piece(piece) for piece in in_pieces(inputs)])

    def _embedded_piece(self, inputs: np.ndarray) -> np.ndarray:
        values = inputs if self._network is None else self._network.embeddings(inputs)
        points = values.reshape(len(inputs), -1).astype(float)
        if points.shape[1] <= _MOST_DIMENSIONS:
            return np.asarray(points)
        return np.asarray(
            points @ (uniform(stream("novelty"), points.shape[1], _MOST_DIMENSIONS) - 0.5)
        )


class _Class:
    """A Gaussian, whose distances are scaled by those of frames that it was not fitted on."""

    def __init__(self, points: np.ndarray) -> None:
        folds = np.arange(len(points)) % _FOLDS
        unseen = np.concatenate(
            [_distances(points[folds == n], *_fitted(points[folds != n])) for n in range(_FOLDS)]
        )
        self._typical = max(float(np.median(unseen)), 1e-30)
        self._mean, self._whitener = _fitted(points)

    def distances(self, points: np.ndarray) -> np.ndarray:
        return _distances(points, self._mean, self._whitener) / self._typical


def _fitted(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a matrix that whitens. Shrinkage lets it do with fewer frames than dimensions."""
    from sklearn.covariance import ledoit_wolf

    variances, directions = np.linalg.eigh(ledoit_wolf(points)[0])
    return points.mean(0), directions / np.sqrt(np.maximum(variances, 1e-9))


def _distances(points: np.ndarray, mean: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm((points - mean) @ whitener, axis=1))


def auroc(known: np.ndarray, unknown: np.ndarray) -> float:
    """The chance that an unknown frame is further away than a known one; ties count as half.

    >>> auroc(np.array([1, 2, 3, 4]), np.array([4, 5]))
    0.9375
    """
    from sklearn.metrics import roc_auc_score

    is_unknown = np.repeat([False, True], [len(known), len(unknown)])
    return float(roc_auc_score(is_unknown, np.concatenate([known, unknown])))
