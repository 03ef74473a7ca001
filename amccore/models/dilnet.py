"""DilNet: separable residual blocks, each gated by two-dimensional interactive attention.

Aer, Zhang, Wang and Wang, "Modulation Recognition of MIMO Systems Based on Dimensional Interactive
Lightweight Network", 2022. Activations here are (frames, time, channels).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from amccore.contract import Model, Task
from amccore.models.attention import CBAM, CPAM, TDIA, NoAttention
from amccore.models.layers import Downsample, sample_parameters
from amccore.parameters import Parameter, Settings
from amccore.training.losses import chosen_loss, loss_parameters
from amccore.training.network import Network

CHANNELS = (128, 112, 80, 64, 32)
HIDDEN_BLOCKS = len(CHANNELS) - 2
"""The last block's pooled linear head is the network's output."""


class SeparableBlock(nn.Module):
    """relu(norm(pointwise(depthwise(x)) + shortcut(x))); the depthwise kernel spans 3 steps."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, (1, 3), 1, (0, 1), groups=inputs, bias=False)
        self.pointwise = nn.Linear(inputs, outputs, bias=False)
        self.shortcut = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        filtered = self.depthwise(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        mixed = self.shortcut(x.flatten(0, 1))
        mixed = torch.addmm(mixed, filtered.flatten(0, 2), self.pointwise.weight.T)
        return functional.relu(self.norm(mixed), inplace=True).view(*x.shape[:2], -1)


def _attention(channels: int, steps: int, settings: Settings) -> nn.Module:
    match settings["attention"]:
        case "tdia":
            return TDIA(channels, steps, settings["tdia_window"])
        case "cbam":
            return CBAM(channels)
        case "cpam":
            return CPAM(channels)
    return NoAttention()


class DilNet(nn.Module):
    """(frames, rx, 2, samples) to logits."""

    def __init__(self, input_shape: tuple[int, ...], n_classes: int, settings: Settings) -> None:
        super().__init__()
        channels = [max(2, round(n * settings["width"])) for n in CHANNELS]
        self.downsample = Downsample(input_shape, channels[0], settings["stride"])
        self.blocks = nn.ModuleList(SeparableBlock(*pair) for pair in pairwise(channels))
        self.attention = nn.ModuleList(
            _attention(n, self.downsample.steps, settings) for n in channels[1:]
        )
        self.output = nn.Linear(channels[-1], n_classes)
        self.auxiliary = nn.ModuleList(nn.Linear(n, n_classes) for n in channels[1:-1])

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, list[Tensor]]:
        x, pooled = self.downsample(x), []
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x, means = attention(block(x))
            pooled.append(means)
        logits: Tensor = self.output(pooled.pop())
        if not self.training:
            return logits
        return logits, [head(each) for head, each in zip(self.auxiliary, pooled, strict=True)]


def _build(task: Task, settings: Settings) -> Network:
    return Network(
        lambda: DilNet(task.input_shape, task.n_classes, settings),
        task,
        settings,
        chosen_loss(settings, HIDDEN_BLOCKS),
    )


MODEL = Model(
    "separable residual blocks with TDIA, on the I/Q samples of all antennas",
    sample_parameters(
        Parameter(
            "attention", "tdia", "after each block", choices=("tdia", "cbam", "cpam", "none")
        ),
        Parameter(
            "tdia_window",
            5,
            "neighbours that TDIA mixes",
            low=3,
            high=63,
            odd=True,
            needs=("attention", ("tdia",)),
        ),
        *loss_parameters(HIDDEN_BLOCKS),
    ),
    _build,
)
