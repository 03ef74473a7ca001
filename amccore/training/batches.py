"""Moving inputs to a network."""

import torch
from torch import Tensor

from amccore.inputs import Inputs, LazyInputs, in_pieces
from amccore.training.cards import free_memory

_FRACTION_OF_FREE_GPU_MEMORY = 0.4
"""Of the run's share of the card, which leaves room for the activations."""


class Feed:
    """Rows of `inputs` as float batches on `device`; on a GPU they stay there if they fit."""

    def __init__(self, inputs: Inputs, device: str) -> None:
        self._inputs, self._device = inputs, device
        self._resident: Tensor | None = None
        may_stay = device != "cpu" and not (isinstance(inputs, LazyInputs) and inputs.is_random)
        if may_stay and inputs.nbytes < _FRACTION_OF_FREE_GPU_MEMORY * free_memory():
            self._resident = _on_device(inputs, device)

    @property
    def index_device(self) -> str:
        """Where the row numbers given to `take` should be."""
        return "cpu" if self._resident is None else self._device

    def take(self, rows: Tensor) -> Tensor:
        if self._resident is not None:
            return as_batch(self._resident[rows])
        batch = torch.from_numpy(self._inputs[rows.numpy()])
        return as_batch(batch.to(self._device, non_blocking=True))


def _on_device(inputs: Inputs, device: str) -> Tensor:
    """Filled piece by piece, so that neither the host nor the card holds the inputs twice."""
    whole = torch.empty(inputs.shape, dtype=torch.tensor(inputs[:1]).dtype, device=device)
    start = 0
    for piece in in_pieces(inputs):
        whole[start : start + len(piece)].copy_(torch.tensor(piece))
        start += len(piece)
    return whole


def as_batch(inputs: Tensor) -> Tensor:
    """Images become floats from 0 to 1."""
    return inputs.float().div_(255) if inputs.dtype == torch.uint8 else inputs


def reflect(images: Tensor) -> Tensor:
    """Mirror each image at random in I and in Q, which turns no constellation into another."""
    for axis in (2, 3):
        mirrored = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
        images = torch.where(mirrored, images.flip(axis), images)
    return images
