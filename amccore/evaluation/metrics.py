"""Metrics of a classifier on one set of frames. Classes without frames in the set are left out."""

import math
from collections.abc import Callable

import numpy as np

CALIBRATION_BINS = 15


def balanced_accuracy(confusion: np.ndarray) -> np.ndarray:
    """The mean recall of the classes, from counts of shape (..., true class, predicted class)."""
    return _mean_over_classes(confusion, confusion.sum(-1))


def macro_f1(confusion: np.ndarray) -> np.ndarray:
    return _mean_over_classes(confusion, (confusion.sum(-1) + confusion.sum(-2)) / 2)


def _mean_over_classes(confusion: np.ndarray, out_of: np.ndarray) -> np.ndarray:
    correct, present = confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(-1) > 0
    return np.asarray((correct / np.where(present, out_of, 1)).sum(-1) / present.sum(-1))


def kappa(confusion: np.ndarray) -> np.ndarray:
    """Cohen's. It is NaN for frames of one class, where no agreement can exceed chance."""
    joint = confusion / confusion.sum((-2, -1), keepdims=True)
    chance = (joint.sum(-1) * joint.sum(-2)).sum(-1)
    chance = np.where(np.count_nonzero(confusion.sum(-1), axis=-1) > 1, chance, math.nan)
    return np.asarray((joint.trace(axis1=-2, axis2=-1) - chance) / (1 - chance))


OF_CONFUSION: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    each.__name__: each for each in (balanced_accuracy, macro_f1, kappa)
}


class LogLoss:
    """The mean of minus the natural logarithm of the true class's probability."""

    def __init__(self) -> None:
        self._total, self._frames = 0.0, 0

    def add(self, labels: np.ndarray, log_probabilities: np.ndarray) -> None:
        self._total -= float(log_probabilities[np.arange(len(labels)), labels].sum())
        self._frames += len(labels)

    def value(self) -> float:
        return self._total / self._frames


class CalibrationError:
    """The expected gap between confidence and accuracy, over bins of confidence of equal width.

    Guo, Pleiss, Sun and Weinberger, "On calibration of modern neural networks", ICML 2017.
    """

    def __init__(self) -> None:
        self._gaps, self._frames = np.zeros(CALIBRATION_BINS), 0

    def add(self, labels: np.ndarray, log_probabilities: np.ndarray) -> None:
        confidence = np.exp(log_probabilities.max(1))
        bins = np.ceil(confidence * CALIBRATION_BINS).astype(int).clip(1, CALIBRATION_BINS) - 1
        gaps = (log_probabilities.argmax(1) == labels) - confidence
        self._gaps += np.bincount(bins, gaps, CALIBRATION_BINS)
        self._frames += len(labels)

    def value(self) -> float:
        return float(np.abs(self._gaps).sum() / self._frames)


OF_SCORES: dict[str, type[LogLoss | CalibrationError]] = {
    "log_loss": LogLoss,
    "ece": CalibrationError,
}
"""These take the frames batch by batch."""
AUROC = "auroc"
"""Of telling unknown signals from the trained classes, in a cell that has both."""
RANGES = {"kappa": (-1.0, 1.0), "log_loss": (0.0, math.inf)} | dict.fromkeys(
    ("balanced_accuracy", "macro_f1", "ece", AUROC), (0.0, 1.0)
)
