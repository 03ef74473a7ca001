"""A support vector machine with a Gaussian kernel, on higher-order cumulants."""

import time
from collections.abc import Iterator
from itertools import combinations
from typing import Annotated

import numpy as np
import safetensors.numpy
import scipy  # It imports a subpackage when that is first used.
from pydantic import Field
from scipy.special import log_softmax

from amccore.contract import Cost, Epoch, Examples, Task, Validation
from amccore.evaluation.scoring import single_epoch
from amccore.features import feature_choice
from amccore.inputs import in_pieces
from amccore.models.definition import Model
from amccore.parameters import keywords, parameters_of

_FRAMES_AT_ONCE = 512
_LEAD = 1e-6
Price = Annotated[
    float, Field(ge=1e-6, le=1e6, description="the price of a misclassified training frame")
]
Sharpness = Annotated[
    float, Field(ge=1e-6, le=1e6, description="the kernel's sharpness, on standardised features")
]


class Svm:
    """scikit-learn fits it. It is kept and applied as plain arrays, which any later version reads."""

    precision = "float64"

    def __init__(self, task: Task, svm_c: Price = 1.0, svm_gamma: Sharpness = 1.0) -> None:
        self._classes, self._c, self._gamma = task.n_classes, svm_c, svm_gamma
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
        scale = np.sqrt(self._gamma / x.shape[1]) / spread
        svc = SVC(C=self._c, gamma=1.0).fit(x * scale, train.labels)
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
        self.calibrate(validation.matched)
        yield single_epoch(self, validation, started)

    @property
    def is_calibrated(self) -> bool:
        return "gain" in self._arrays

    def calibrate(self, examples: Examples) -> None:
        """Find the factor on the scores under which these validation frames are likeliest."""
        from scipy.optimize import minimize_scalar

        scores = np.concatenate([self.scores(piece) for piece in in_pieces(examples.inputs)])
        # As in Platt scaling, softened targets keep the gain finite where no frame is wrong.
        targets = (np.eye(self._classes)[examples.labels] * len(scores) + 1) / (
            len(scores) + self._classes
        )

        def log_loss(log_gain: float) -> float:
            return -float(np.sum(targets * log_softmax(np.exp(log_gain) * scores, axis=1)))

        self._arrays["gain"] = np.exp([minimize_scalar(log_loss, bounds=(-10, 10)).x])

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """A class scores its worst margin against another class, and the one with most votes leads."""
        x, fitted = inputs.reshape(len(inputs), -1) * self._arrays["scale"], self._arrays
        margins = [
            np.exp(-scipy.spatial.distance.cdist(part, fitted["vectors"], "sqeuclidean"))
            @ fitted["weights"]
            for part in np.array_split(x, 1 + len(x) // _FRAMES_AT_ONCE)
        ]
        first, second = self._pairs[:, 0], self._pairs[:, 1]
        between = np.concatenate(margins) + fitted["offsets"]
        winners = np.where(between > 0, first, second)
        elected = (winners[:, :, None] == np.arange(self._classes)).sum(1).argmax(1)
        against = np.full((len(x), self._classes, self._classes), np.inf)
        against[:, first, second], against[:, second, first] = between, -between
        scores = against.min(2)
        scores[np.arange(len(x)), elected] = scores.max(1) + _LEAD
        return np.asarray(scores * fitted.get("gain", 1.0))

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
    lambda model, task, settings: Svm(task, **keywords(model.own, settings)),
    feature_choice("cumulants"),
    parameters_of(Svm),
    gains_from_gpu=False,
)
