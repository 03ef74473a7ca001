"""Optimizers, and the schedules of their learning rate."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from pydantic import Field
from torch import nn

from amccore.components import Choice, Component

MakeOptimizer = Callable[[list[nn.Parameter], float], torch.optim.Optimizer]
"""From the weights and the peak learning rate."""
WeightDecay = Annotated[
    float, Field(ge=0, le=10, description="decoupled in adamw; an L2 penalty in sgd")
]
_WARM_UP_FRACTION = 0.05


def adamw(
    parameters: Sequence[nn.Parameter], lr: float, weight_decay: WeightDecay = 0.0
) -> torch.optim.Optimizer:
    # The fused kernel has no complex numbers.
    fused = not any(weight.is_complex() for weight in parameters)
    return torch.optim.AdamW(parameters, lr=lr, weight_decay=weight_decay, fused=fused)


def sgd(
    parameters: Sequence[nn.Parameter],
    lr: float,
    weight_decay: WeightDecay = 0.0,
    momentum: Annotated[float, Field(ge=0, le=0.9999, description="of sgd")] = 0.9,
) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, lr=lr, momentum=momentum, weight_decay=weight_decay)


OPTIMIZERS = Choice(
    "optimizer",
    "how the weights are updated",
    {each.__name__: Component.of_function(each) for each in (adamw, sgd)},
    "adamw",
)


def cosine(progress: float) -> float:
    """The factor on the peak learning rate: a linear warm-up, then half a cosine."""
    return min(progress / _WARM_UP_FRACTION, (1 + math.cos(math.pi * progress)) / 2)


def constant(progress: float) -> float:
    return 1.0


SCHEDULES = {"cosine": cosine, "constant": constant}
