"""Calling a user's module as its author meant it: the layout of its input, and what it returns."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from amccore.training.predictor import Adapter, Output

LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "image": lambda batch: batch,
    "channels_first": lambda batch: batch.flatten(1, 2),
    "channels_last": lambda batch: batch.flatten(1, 2).transpose(1, 2).contiguous(),
}
"""From (frames, antennas, I and Q, samples). For one antenna they give (N, 1, 2, T), (N, 2, T) and
(N, T, 2)."""


class UserAdapter(Adapter):
    """Takes the logarithm of probabilities, which gives logits.

    Cross-entropy would otherwise apply a second softmax, and cost accuracy in silence. The first
    finite output in training mode, and the first in evaluation mode, settle the matter for that mode.
    """

    def __init__(self, layout: str, n_classes: int) -> None:
        self._layout, self._n_classes = layout, n_classes
        self._probabilities: dict[bool, bool] = {}

    def __call__(self, module: nn.Module, batch: Tensor) -> Output:
        returned = module(LAYOUTS[self._layout](batch))
        scores = class_scores(returned, (batch.shape[0], self._n_classes))
        if module.training not in self._probabilities and scores.isfinite().all():
            self._probabilities[module.training] = are_probabilities(scores)
        if self._probabilities.get(module.training):
            scores = scores.float().clamp(min=torch.finfo(torch.float32).tiny).log()
        return Output(scores, several=None if isinstance(returned, Tensor) else returned)


def class_scores(returned: Any, shape: tuple[int, int]) -> Tensor:
    """Of several things that a module has returned, the first that has the shape of logits."""
    if isinstance(returned, Mapping):
        returned = [returned["logits"]] if "logits" in returned else list(returned.values())
    candidates = returned if isinstance(returned, tuple | list) else [returned]
    for each in candidates:
        if isinstance(each, Tensor) and each.shape == shape:
            return each
    found = [tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__ for x in candidates]
    raise ValueError(
        f"for a batch of {shape[0]} frames it must give logits of shape {shape}, "
        f"not {' and '.join(map(str, found))}"
    )


def are_probabilities(output: Tensor) -> bool:
    tolerance = max(1e-5, 2 * torch.finfo(output.dtype).eps)
    return bool((output >= 0).all() and ((output.float().sum(-1) - 1).abs() <= tolerance).all())
