"""Telling frames of the trained classes from signals that are none of them.

A frame is judged by the distance to its nearest validation frames, as in Sun, Ming, Zhu and Li,
"Out-of-distribution detection with deep nearest neighbors", ICML 2022. One Gaussian for each class
would not do: over a range of SNRs, the cleanest frames of a class are its outliers.
"""

import numpy as np

from amccore.contract import Classifier, Embedding
from amccore.features import Feature
from amccore.inputs import Inputs, in_pieces

FRAMES_PER_CLASS = 600
"""The most validation frames that it needs."""
_NEIGHBOURS = 5


class Novelty:
    def __init__(self, classifier: Classifier, feature: Feature, validation: Inputs) -> None:
        from sklearn.neighbors import NearestNeighbors

        self._network = None
        if isinstance(classifier, Embedding) and not feature.is_summary:
            self._network = classifier
        points = self._embedded(validation)
        # Statistics each have a unit of their own, and a network's values share one.
        self._spread = 1.0 if self._network else points.std(0) + 1e-6 * points.std() + 1e-30
        self._known = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(points)))
        self._known.fit(points / self._spread)

    def distances(self, inputs: Inputs) -> np.ndarray:
        """For each frame, the mean over its nearest validation frames."""
        return np.asarray(self._known.kneighbors(self._embedded(inputs) / self._spread)[0].mean(1))

    def _embedded(self, inputs: Inputs) -> np.ndarray:
        embed = np.asarray if self._network is None else self._network.embeddings
        pieces = [embed(piece).reshape(len(piece), -1) for piece in in_pieces(inputs)]
        return np.concatenate(pieces, dtype=float)


def auroc(known: np.ndarray, unknown: np.ndarray) -> float:
    """The chance that an unknown frame is further away than a known one; ties count as half.

    >>> auroc(np.array([1, 2, 3, 4]), np.array([4, 5]))
    0.9375
    """
    from sklearn.metrics import roc_auc_score

    is_unknown = np.repeat([False, True], [len(known), len(unknown)])
    return float(roc_auc_score(is_unknown, np.concatenate([known, unknown])))
