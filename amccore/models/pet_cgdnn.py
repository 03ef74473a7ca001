"""PET-CGDNN: a learned turn of the frame's phase, two convolutions and a GRU.

Zhang, Luo, Xu and Luo, "An efficient deep learning model for automatic modulation recognition based
on parameter estimation and transformation", IEEE Commun. Lett. 25(10), 2021.
"""

import math

import torch
from torch import Tensor, nn

from amccore.contract import Task
from amccore.features import SAMPLES
from amccore.models.layers import Width, glorot, scaled
from amccore.models.networks import network_model


class PetCgdnn(nn.Module):
    def __init__(self, input_shape: tuple[int, ...], n_classes: int, width: float) -> None:
        super().__init__()
        first, second, units = (scaled(n, width) for n in (75, 25, 128))
        self.phase = nn.Linear(math.prod(input_shape), 1)
        self.convolutions = nn.Sequential(
            nn.Conv2d(input_shape[0], first, (2, 8)),
            nn.ReLU(),
            nn.Conv2d(first, second, (1, 5)),
            nn.ReLU(),
        )
        self.memory = nn.GRU(second, units, batch_first=True)
        self.output = nn.Linear(units, n_classes)
        glorot(self)
        # RadioML's samples are near 0.01, so the published network starts out turning nothing.
        nn.init.zeros_(self.phase.weight)

    def forward(self, x: Tensor) -> Tensor:
        angle = self.phase(x.flatten(1))[:, :, None]
        (i, q), cos, sin = x.unbind(2), angle.cos(), angle.sin()
        steps = self.convolutions(torch.stack([i * cos + q * sin, q * cos - i * sin], 2))
        logits: Tensor = self.output(self.memory(steps[:, :, 0].transpose(1, 2))[0][:, -1])
        return logits


def _pet_cgdnn(task: Task, width: Width = 1.0) -> nn.Module:
    return PetCgdnn(task.input_shape, task.n_classes, width)


# It has no `bfloat16_from`, since the GRU would round its state to bfloat16 at every time step.
MODEL = network_model(
    "a learned phase rotation, convolutions and a GRU on I/Q samples; a light baseline on RadioML",
    _pet_cgdnn,
    SAMPLES,
)
