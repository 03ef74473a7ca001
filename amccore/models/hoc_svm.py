"""A support vector machine with a Gaussian kernel, on higher-order cumulants."""

import time
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import safetensors.numpy
from scipy.spatial.distance import cdist

from amccore.contract import Cost, Epoch, Examples, Model, Task, Validation
from amccore.evaluation.scoring import single_epoch
from amccore.features import feature_parameters
from amccore.inputs import in_pieces
from amccore.parameters import Parameter, Settings

_FRAMES_AT_ONCE = 512


class Svm:
    """scikit-learn fits it. It is kept and applied as plain arrays, which any later version reads."""

    precision = "float64"

    def __init__(self, task: Task, settings: Settings) -> None:
        self._classes, self._settings = task.n_classes, settings
        self._pairs = np.array(list(combinations(range(task.n_classes), 2)))
        if not len(self._pairs):
            raise ValueError("it needs two or more modulations")
        size = int(np.prod(task.input_shape))
        self._arrays = {
            "scale": np.ones(size),
            "vectors": np.zeros((0, size)),
            "weights": np.zeros((0, len(self._pairs))),
            "offsets": np.zeros(len(self._pairs)),
        }

    def fit(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        # Imported here, since it takes a second that no other model needs.
        from sklearn.svm import SVC

        if len(self._arrays["vectors"]):
            return
        started = time.perf_counter()
        x = np.concatenate(list(in_pieces(train.inputs))).reshape(len(train.labels), -1)
        spread = x.std(0, dtype=float) + 1e-12
        scale = np.sqrt(self._settings["svm_gamma"] / x.shape[1]) / spread
        svc = SVC(C=self._settings["svm_c"], gamma=1.0).fit(x * scale, train.labels)
        # A vector of class i has a coefficient against each other class j, in row j - (j > i).
        owners = train.labels[svc.support_]
        weights = [
            (owners == i) * svc.dual_coef_[j - 1] + (owners == j) * svc.dual_coef_[i]
            for i, j in self._pairs
        ]
        # With two classes scikit-learn flips the signs, so that positive means the second.
        sign = -1 if self._classes == 2 else 1
        self._arrays = {
            "scale": scale,
            "vectors": svc.support_vectors_,
            "weights": sign * np.stack(weights, 1),
            "offsets": sign * svc.intercept_,
        }
        yield single_epoch(self, validation, started)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        x, fitted = inputs.reshape(len(inputs), -1) * self._arrays["scale"], self._arrays
        margins = [
            np.exp(-cdist(part, fitted["vectors"], "sqeuclidean")) @ fitted["weights"]
            for part in np.array_split(x, 1 + len(x) // _FRAMES_AT_ONCE)
        ]
        winners = np.where(np.concatenate(margins) + fitted["offsets"] > 0, *self._pairs.T)
        return np.asarray((winners[:, :, None] == np.arange(self._classes)).sum(1).argmax(1))

    def save(self) -> bytes:
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in self._arrays.items()})

    def load(self, weights: bytes) -> None:
        self._arrays = safetensors.numpy.load(weights)

    def checkpoint(self) -> bytes:
        return self.save()

    def restore(self, checkpoint: bytes) -> None:
        self.load(checkpoint)

    def cost(self) -> Cost:
        """Grows with the support vectors, so it is known only after `fit`."""
        products = self._arrays["vectors"].size + int(np.count_nonzero(self._arrays["weights"]))
        return Cost(products + len(self._pairs), products)


MODEL = Model(
    "a support vector machine on the cumulants C40, C41 and C42 of each antenna",
    (
        *feature_parameters("cumulants"),
        Parameter("svm_c", 1.0, "the price of a misclassified training frame", low=1e-6, high=1e6),
        Parameter(
            "svm_gamma", 1.0, "the kernel's sharpness, on standardised features", low=1e-6, high=1e6
        ),
    ),
    Svm,
)
