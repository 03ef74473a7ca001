"""A classifier as an attacker meets it: received frames go in, and scores come out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from amccore.contract import Classifier, Differentiable
from amccore.features import SAMPLES, Extractor
from amccore.signals.generation import Frames

Guide = Callable[[Frames], np.ndarray]
"""For each frame, the complex direction in which it is soonest misclassified, at any length."""


def lengths(iq: np.ndarray) -> np.ndarray:
    """The L2 norm of each frame, as (frames, 1, 1)."""
    return np.asarray(np.linalg.norm(iq, axis=(1, 2), keepdims=True))


def unit(iq: np.ndarray) -> np.ndarray:
    """Each frame at a length of 1. Zeros stay."""
    wide = iq.astype(np.complex128)
    return np.asarray(wide / np.maximum(lengths(wide), 1e-300), np.complex64)


def radii_for(psr_db: np.ndarray, frames: Frames) -> np.ndarray:
    """The length of each frame's perturbation, (frames, 1, 1), against a signal of unit power."""
    return np.asarray(np.sqrt(frames.iq[0].size * 10 ** (psr_db / 10)), np.float32)[:, None, None]


def perturbed(frames: Frames, perturbations: np.ndarray) -> Frames:
    return replace(frames, iq=frames.iq + perturbations)


def rows_of(frames: Frames, rows: np.ndarray | slice) -> Frames:
    return replace(
        frames, iq=frames.iq[rows], labels=frames.labels[rows], channels=frames.channels[rows]
    )


@dataclass(frozen=True)
class Victim:
    classifier: Classifier
    extractor: Extractor
    scaled: Callable[[np.ndarray], np.ndarray] = np.asarray
    """The receiver's gain control, which acts on the perturbation too."""

    def inputs(self, frames: Frames) -> np.ndarray:
        return self.extractor(replace(frames, iq=self.scaled(frames.iq)))

    def scores(self, frames: Frames) -> np.ndarray:
        return self.classifier.scores(self.inputs(frames))

    def margins(self, frames: Frames) -> np.ndarray:
        """The true class's score less the best other one. Below 0, a frame is misclassified."""
        scores, rows = self.scores(frames).astype(float), np.arange(len(frames.labels))
        true = scores[rows, frames.labels]
        scores[rows, frames.labels] = -np.inf
        return np.asarray(true - scores.max(1))

    @property
    def has_gradient(self) -> bool:
        """Images and statistics are histograms, ranks and maxima, and pass none on."""
        return isinstance(self.classifier, Differentiable) and self.extractor.name in SAMPLES

    def gradient(self, frames: Frames) -> np.ndarray:
        """A `Guide`. It is exact for the features `iq`, and takes a median to scale as a mean does."""
        assert isinstance(self.classifier, Differentiable)
        parts = self.classifier.input_gradients(self.inputs(frames), frames.labels)
        found, own = unit(parts[:, :, 0] + 1j * parts[:, :, 1]), unit(frames.iq)
        # The features undo a change of gain, so that part of the gradient leads nowhere.
        return np.asarray(found - own * (own.conj() * found).real.sum((1, 2), keepdims=True))


class Strongest:
    """For each frame, the perturbation that has left the lowest margin so far. At first it is none."""

    def __init__(self, victim: Victim, frames: Frames) -> None:
        self.frames, self._victim = frames, victim
        self.perturbations, self._margins = np.zeros_like(frames.iq), victim.margins(frames)

    @property
    def standing(self) -> np.ndarray:
        """The rows that are not yet misclassified."""
        return np.flatnonzero(self._margins >= 0)

    def offer(self, rows: np.ndarray, perturbations: np.ndarray) -> np.ndarray:
        """One for each of these rows. Returns whether each was taken."""
        if not len(rows):
            return np.zeros(0, bool)
        margins = self._victim.margins(perturbed(rows_of(self.frames, rows), perturbations))
        taken = margins < self._margins[rows]
        self._margins[rows[taken]], self.perturbations[rows[taken]] = (
            margins[taken],
            perturbations[taken],
        )
        return np.asarray(taken)
