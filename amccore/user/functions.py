"""A user's function as a component, held to the contract of its kind at every call."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from amccore.components import Component
from amccore.features import Feature
from amccore.parameters import arguments_of, parameters_in
from amccore.training.losses import SupervisedLoss
from amccore.training.predictor import Output
from amccore.training.seeding import seeded_with

MAX_POINTS = 4096


@dataclass(frozen=True)
class UserFunction:
    name: str
    version: str
    place: str
    """The file and the line at which it is defined."""
    load: Callable[[], Callable[..., Any]]
    """Imports it anew."""

    def broken(self, duty: str) -> ValueError:
        return ValueError(f"{self.name} must {duty} ({self.place})")


def component(kind: str, user: UserFunction) -> Component[Any]:
    """A class is made with the keyword arguments, and its instance is called as the function would be.

    An optimizer's class is called as it is.
    """
    takes, held = CONTRACTS[kind]
    # Random numbers that its file draws on import must be the same wherever it is loaded.
    with seeded_with(0):
        function = user.load()
    if not callable(function):
        raise user.broken(f"be a function or a class, not {type(function).__name__}")
    arguments, is_factory = (
        arguments_of(function),
        inspect.isclass(function) and kind != "optimizer",
    )
    own = arguments if is_factory else arguments[len(takes) :]
    try:
        inspect.signature(function).bind(*() if is_factory else takes)
    except TypeError as error:
        wanted = "be made without arguments" if is_factory else f"take ({', '.join(takes)})"
        raise user.broken(f"{wanted}, and have a default for any other; {error}") from None

    def make(**keywords: Any) -> Any:
        if not is_factory:
            return held(user, partial(function, **keywords))
        # A loss may have weights, which the run's seed is to draw.
        with nullcontext() if kind == "loss" else seeded_with(0):
            return held(user, function(**keywords))

    if kind == "features":
        return Feature(make, parameters_in(own), user.version, costly=True)
    return Component(make, parameters_in(own), user.version)


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray | Tensor):
        return f"{value.dtype} of shape {tuple(value.shape)}"
    return "None" if value is None else type(value).__name__


def _array(
    user: UserFunction, value: Any, duty: str, fits: Callable[[np.ndarray], bool]
) -> np.ndarray:
    array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
    if array.dtype.kind not in "biufc" or not fits(array):
        raise user.broken(f"give {duty}, not {_described(value)}")
    if not np.isfinite(array).all():
        raise user.broken("give finite numbers, not NaN or infinity")
    return array


def _samples(user: UserFunction, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    duty = f"complex samples of shape {shape}, which is (frames, antennas, samples)"
    array = _array(user, value, duty, lambda x: x.shape == shape and x.dtype.kind == "c")
    return np.ascontiguousarray(array, np.complex64)


def _features(user: UserFunction, function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    def features(iq: np.ndarray) -> np.ndarray:
        duty = f"an array of real numbers with one row for each of its {len(iq)} frames"
        rows = _array(
            user,
            function(iq.copy()),
            duty,
            lambda x: x.shape[:1] == (len(iq),) and x.dtype.kind != "c",
        )
        rows = rows[:, None] if rows.ndim == 1 else rows
        return np.ascontiguousarray(rows, np.uint8 if rows.dtype == np.uint8 else np.float32)

    return features


def _transform(user: UserFunction, function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    return lambda iq, rng: _samples(user, function(iq.copy(), rng), iq.shape)


def _noise(user: UserFunction, function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    return lambda rng, shape: _samples(user, function(rng, shape), shape)


def _modulation(user: UserFunction, function: Callable[..., Any]) -> np.ndarray:
    """The points, scaled to a mean power of 1."""
    duty = f"the constellation as 2 to {MAX_POINTS:,} complex points along one axis"
    points = _array(user, function(), duty, lambda x: x.ndim == 1 and 2 <= len(x) <= MAX_POINTS)
    if len(np.unique(points)) < len(points):
        raise user.broken("give each point once")
    points = points.astype(complex)
    return np.asarray(points / np.sqrt(np.mean(np.abs(points) ** 2)))


def _metric(user: UserFunction, function: Callable[..., Any]) -> Callable[..., float]:
    def metric(labels: np.ndarray, probabilities: np.ndarray) -> float:
        value = function(labels.copy(), probabilities.copy())
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise user.broken(f"give one number, not {_described(value)}")
        return float(value)

    return metric


def _optimizer(user: UserFunction, function: Callable[..., Any]) -> Callable[..., Any]:
    def optimizer(parameters: list[nn.Parameter], lr: float) -> torch.optim.Optimizer:
        made = function(parameters, lr)
        if not isinstance(made, torch.optim.Optimizer):
            raise user.broken(f"give a torch.optim.Optimizer, not {_described(made)}")
        return made

    return optimizer


class _Criterion(nn.Module):
    """A module, so that any weights of the user's loss are trained and checkpointed."""

    def __init__(self, user: UserFunction, function: Callable[..., Any]) -> None:
        super().__init__()
        self._user, self.function = user, function

    def forward(self, output: Any, labels: Tensor) -> Tensor:
        loss = self.function(output, labels)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise self._user.broken(f"give a scalar tensor, such as a mean, not {_described(loss)}")
        return loss.reshape(())


def _as_float32(value: Any) -> Any:
    """With its bfloat16 tensors widened, since a loss is computed outside the mixed precision."""
    if isinstance(value, Tensor):
        return value.float() if value.dtype == torch.bfloat16 else value
    if isinstance(value, dict):
        return type(value)({key: _as_float32(each) for key, each in value.items()})
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(_as_float32, value))
    return value


class _Loss(SupervisedLoss):
    def __init__(self, user: UserFunction, function: Callable[..., Any]) -> None:
        super().__init__(_Criterion(user, function))
        self._user = user

    def forward(self, output: Output, labels: Tensor) -> Tensor:
        given = output.logits.float() if output.several is None else _as_float32(output.several)
        loss = self.criterion(given, labels)
        if output.logits.requires_grad and not loss.requires_grad:
            raise self._user.broken(
                "give a tensor that has a gradient; look for detach() or item()"
            )
        return loss


CONTRACTS: dict[str, tuple[tuple[str, ...], Callable[[UserFunction, Callable[..., Any]], Any]]] = {
    "features": (("iq",), _features),
    "augment": (("iq", "rng"), _transform),
    "loss": (("output", "labels"), _Loss),
    "optimizer": (("parameters", "lr"), _optimizer),
    "noise": (("rng", "shape"), _noise),
    "impairment": (("iq", "rng"), _transform),
    "modulation": ((), _modulation),
    "metric": (("labels", "probabilities"), _metric),
}
"""For each kind: the arguments that it is given, and what holds it to its contract."""
