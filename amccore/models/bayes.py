"""The Bayes classifier for a training condition: what no model can beat on average under it.

It knows how the condition draws SNR and noise, but not what a frame drew. Where there is a channel
it is given the matrix, which no other model is.
"""

import time
from collections.abc import Iterator

import numpy as np
import safetensors.numpy

from amccore.contract import Cost, Epoch, Examples, Task, Validation
from amccore.evaluation.scoring import single_epoch
from amccore.features import feature_choice
from amccore.models.definition import Model
from amccore.models.likelihood import likelihood_for
from amccore.signals.condition import Signal


class Bayes:
    precision = "float64"

    def __init__(self, task: Task) -> None:
        signal = task.signal
        if not isinstance(signal, Signal):
            raise ValueError("it must know how the frames were made, and a data set does not say")
        self._samples = signal.frame_shape[1]
        self._likelihood = likelihood_for(signal)
        self._validated = False

    def fit(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        """There is nothing to train; one epoch reports the validation accuracy."""
        if not self._validated:
            self._validated = True
            yield single_epoch(self, validation, time.perf_counter())

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        iq, channels = inputs[:, :, : self._samples], inputs[:, :, self._samples :]
        return np.asarray(self._likelihood(iq, channels))

    def checkpoint(self) -> bytes:
        return self.save()

    def restore(self, checkpoint: bytes) -> None:
        self._validated = True

    def save(self) -> bytes:
        return safetensors.numpy.save({})

    def load(self, weights: bytes) -> None:
        """The condition is all that it knows."""

    def cost(self) -> Cost:
        return Cost(None, None)


MODEL = Model(
    "the optimal classifier for the training condition; a reference with nothing to train",
    lambda model, task, settings: Bayes(task),
    feature_choice("iq_and_channel"),
    learns=False,
    gains_from_gpu=False,
)
