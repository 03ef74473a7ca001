"""Losses over a network's output and the heads on its hidden layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from amccore.components import Choice, Component
from amccore.parameters import PerLayer
from amccore.training.predictor import Output

Criterion = Callable[[Tensor, Tensor], Tensor]
"""From logits (frames, classes) and labels (frames,) to a scalar."""
Smoothing = Annotated[
    float, Field(ge=0, lt=1, description="the fraction of each label spread over all classes")
]
PenaltyWeights = Annotated[
    tuple[float, ...],
    PerLayer(),
    Field(ge=0, le=100, description="weight of each hidden head's loss"),
]


class SupervisedLoss(nn.Module):
    """l_out + sum_k w_k p_k l_k, where each l is the `criterion` and k runs over the hidden heads.

    Without `penalize`, p is 1. With it this is the penalized statistical entropy: p_k is head k's
    loss at the previous step over the mean of those losses, so a lagging layer is pushed harder.
    """

    weights: Tensor
    penalties: Tensor

    def __init__(
        self, criterion: Criterion, weights: Sequence[float] = (), *, penalize: bool = False
    ) -> None:
        super().__init__()
        self.criterion, self.penalize = criterion, penalize
        self.register_buffer("weights", torch.tensor(weights), persistent=False)
        self.register_buffer("penalties", torch.ones(len(weights)))

    def forward(self, output: Output, labels: Tensor) -> Tensor:
        loss = self.criterion(output.logits.float(), labels)
        if len(self.weights) == 0:
            return loss
        losses = torch.stack([self.criterion(head.float(), labels) for head in output.hidden])
        loss = loss + (self.weights * self.penalties * losses).sum()
        if self.penalize:
            floored = losses.detach() + 1e-12
            self.penalties = floored / floored.mean()
        return loss


def cross_entropy(label_smoothing: Smoothing = 0.0) -> SupervisedLoss:
    return SupervisedLoss(partial(functional.cross_entropy, label_smoothing=label_smoothing))


def deep_supervision(
    penalty_weights: PenaltyWeights = (0.3, 0.3, 0.3), label_smoothing: Smoothing = 0.0
) -> SupervisedLoss:
    return SupervisedLoss(cross_entropy(label_smoothing).criterion, penalty_weights)


def pse(
    penalty_weights: PenaltyWeights = (0.3, 0.3, 0.3), label_smoothing: Smoothing = 0.0
) -> SupervisedLoss:
    return SupervisedLoss(cross_entropy(label_smoothing).criterion, penalty_weights, penalize=True)


LOSSES = Choice(
    "loss",
    "what is minimised",
    {"cross_entropy": Component.of_factory(cross_entropy)},
    "cross_entropy",
)
DEEP_LOSSES = replace(
    LOSSES,
    options={each.__name__: Component.of_factory(each) for each in (pse, deep_supervision)}
    | dict(LOSSES.options),
    default="pse",
)
"""For a network with three hidden heads that have no weights of their own."""
