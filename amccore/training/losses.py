"""Losses over a network's output and the heads on its hidden layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from amccore.parameters import Parameter, Settings


class SupervisedLoss(nn.Module):
    """l_out + sum_k w_k p_k l_k, where each l is a cross-entropy and k runs over the hidden heads.

    Without `penalize`, p is 1. With it this is the penalized statistical entropy: p_k is head k's
    loss at the previous step over the mean of those losses, so a lagging layer is pushed harder.
    With no weights it is the plain cross-entropy.
    """

    weights: Tensor
    penalties: Tensor

    def __init__(self, weights: Sequence[float] = (), *, penalize: bool = False) -> None:
        super().__init__()
        self.penalize = penalize
        self.register_buffer("weights", torch.tensor(weights), persistent=False)
        self.register_buffer("penalties", torch.ones(len(weights)))

    def forward(self, logits: Tensor, hidden: Sequence[Tensor], labels: Tensor) -> Tensor:
        loss = cross_entropy(logits.float(), labels)
        if len(self.weights) == 0:
            return loss
        losses = torch.stack([cross_entropy(head.float(), labels) for head in hidden])
        loss = loss + (self.weights * self.penalties * losses).sum()
        if self.penalize:
            floored = losses.detach() + 1e-12
            self.penalties = floored / floored.mean()
        return loss


def loss_parameters(layers: int) -> tuple[Parameter, ...]:
    """The parameters of a network with this many hidden heads and a choice of loss."""
    supervised = ("pse", "deep_supervision")
    return (
        Parameter("loss", "pse", "what is minimised", choices=(*supervised, "cross_entropy")),
        Parameter(
            "penalty_weights",
            0.3,
            "weight of each hidden head's loss",
            low=0,
            high=100,
            layers=layers,
            needs=("loss", supervised),
        ),
    )


def chosen_loss(settings: Settings, layers: int) -> SupervisedLoss:
    """The loss that the values of `loss_parameters` describe."""
    if settings["loss"] == "cross_entropy":
        return SupervisedLoss()
    weights = [settings[f"penalty_weights_{n + 1}"] for n in range(layers)]
    return SupervisedLoss(weights, penalize=settings["loss"] == "pse")
