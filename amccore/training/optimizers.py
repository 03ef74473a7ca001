"""Optimizers, and the schedules of their learning rate."""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from amccore.components import Choice, Component

MakeOptimizer = Callable[[list[nn.Parameter], float], torch.optim.Optimizer]
"""From the weights and the peak learning rate."""
WeightDecay = Annotated[
    float, Field(ge=0, le=10, description="decoupled in adamw; an L2 penalty in sgd")
]
_WARM_UP_FRACTION = 0.05


class _Gathered(NamedTuple):
    """The state of the weights that have gradients, as the fused kernel takes it."""

    used: list[bool]
    weights: list[Tensor]
    means: list[Tensor]
    squares: list[Tensor]
    steps: list[Tensor]
    counts: Tensor
    """Each of `steps` is a view of one element of this."""


class _FusedAdamW(torch.optim.AdamW):
    """torch's fused AdamW, with the same state and results, and less work for each weight.

    torch gathers the moments anew and counts the steps one tensor at a time, which for a small network
    takes longer than the update. Here that is done only when other weights than before have gradients.
    """

    def __init__(self, parameters: Sequence[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, lr=lr, weight_decay=weight_decay, fused=True)
        self._gathered: _Gathered | None = None

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._gathered = None

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,), known = self.param_groups, self._gathered
        gradients = [weight.grad for weight in group["params"]]
        used = [gradient is not None for gradient in gradients]
        if known is None or known.used != used:
            super().step()
            self._gathered = self._gather(used) if any(used) else None
            return
        known.counts.add_(1)
        torch._fused_adamw_(
            known.weights,
            [gradient for gradient in gradients if gradient is not None],
            known.means,
            known.squares,
            [],
            known.steps,
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            eps=group["eps"],
            amsgrad=False,
            maximize=False,
        )

    def _gather(self, used: list[bool]) -> _Gathered:
        weights = list(compress(self.param_groups[0]["params"], used))
        states = [self.state[weight] for weight in weights]
        counts = torch.stack([state["step"] for state in states])
        for state, count in zip(states, counts, strict=True):
            state["step"] = count
        means, squares, steps = (
            [state[key] for state in states] for key in ("exp_avg", "exp_avg_sq", "step")
        )
        return _Gathered(used, weights, means, squares, steps, counts)


def adamw(
    parameters: Sequence[nn.Parameter], lr: float, weight_decay: WeightDecay = 0.0
) -> torch.optim.Optimizer:
    # One call of the fused kernel takes one data type on a card, and nowhere complex numbers.
    if {weight.dtype for weight in parameters} == {torch.float32}:
        return _FusedAdamW(parameters, lr, weight_decay)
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
