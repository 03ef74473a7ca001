"""The one contract that every model meets, so that all are trained, scored and stored alike."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from amccore.inputs import Inputs
from amccore.sources.conditions import Trainable

Step = Callable[[], AbstractContextManager[object]]


class Diverged(ArithmeticError):
    """A model's loss or output stopped being finite."""


@dataclass(frozen=True)
class Task:
    """What a model is built for."""

    signal: Trainable
    """The training condition."""
    input_shape: tuple[int, ...]
    seed: int = 0
    device: str = "cpu"
    step: Step = nullcontext
    """Is entered around each call of a network's own code, so that one that hangs can be found."""

    @property
    def n_classes(self) -> int:
        return len(self.signal.modulations)


@dataclass(frozen=True)
class Examples:
    """A model's inputs, one a frame, with their labels."""

    inputs: Inputs
    labels: np.ndarray
    of_epoch: Callable[[int], "Examples"] | None = None
    """Where they change during training: the examples for the epoch after so many."""


@dataclass(frozen=True)
class Validation:
    """The frames that selection may see."""

    matched: Examples
    """Under the training condition."""
    others: Sequence[Examples] = ()
    """The conditions that the worst accuracy is taken over."""
    select_worst: bool = False
    """Keep the epoch with the best worst-case accuracy, not the best matched one."""


@dataclass(frozen=True)
class Epoch:
    """What one pass over the training frames reached; epochs count from 1."""

    epoch: int
    train_loss: float | None
    train_accuracy: float | None
    val_loss: float | None
    val_accuracy: float
    worst_val_accuracy: float | None
    best: bool
    """Whether this is now the epoch that is kept."""
    seconds: float


@dataclass(frozen=True)
class Cost:
    """Of classifying one frame; parts that only serve training are left out."""

    n_parameters: int | None
    macs: int | None


class Classifier(Protocol):
    """A model under training or in use."""

    precision: str

    def fit(self, train: Examples, validation: Validation) -> Iterator[Epoch]:
        """Train the epochs that are left, and end with the best epoch in place."""

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """(frames, classes): the logarithms of the class probabilities, up to a constant a frame."""

    def checkpoint(self) -> bytes:
        """Between epochs: all that `restore` needs to go on as if never stopped."""

    def restore(self, checkpoint: bytes) -> None: ...

    def save(self) -> bytes:
        """After `fit`: all that `load` needs to predict, as safetensors."""

    def load(self, weights: bytes) -> None: ...

    def cost(self) -> Cost: ...


@runtime_checkable
class Calibrated(Protocol):
    """A classifier whose scores are scaled on validation frames. Weights of format 1 lack the scale."""

    @property
    def is_calibrated(self) -> bool: ...

    def calibrate(self, examples: Examples) -> None: ...


@runtime_checkable
class Embedding(Protocol):
    """A classifier that describes a frame by a vector before it scores it."""

    def embeddings(self, inputs: np.ndarray) -> np.ndarray:
        """(frames, values)."""


@runtime_checkable
class Differentiable(Protocol):
    """A classifier whose scores may have a gradient."""

    def input_gradients(self, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For each input, the direction in which its cross-entropy rises fastest, at any length."""
