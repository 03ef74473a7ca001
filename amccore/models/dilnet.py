"""DilNet: separable residual blocks, each gated by two-dimensional interactive attention.

Aer, Zhang, Wang and Wang, "Modulation Recognition of MIMO Systems Based on Dimensional Interactive
Lightweight Network", 2022. Activations here are (frames, time, channels).
"""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor, nn

from amccore.contract import Task
from amccore.models.attention import CBAM, CPAM, TDIA, NoAttention
from amccore.models.kernels import as_row, as_steps, pointwise
from amccore.models.layers import Downsample, Logits, Stride, Width, fitted
from amccore.models.networks import sample_model
from amccore.parameters import Needs, Odd
from amccore.training.losses import DEEP_LOSSES

CHANNELS = (128, 112, 80, 64, 32)
Attention = Annotated[
    Literal["tdia", "cbam", "cpam", "none"], Field(description="after each block")
]
Window = Annotated[
    int,
    Odd(),
    Needs("attention", ("tdia",)),
    Field(ge=3, le=63, description="neighbours that TDIA mixes"),
]


class SeparableBlock(nn.Module):
    """relu(norm(pointwise(depthwise(x)) + shortcut(x))); the depthwise kernel spans 3 steps."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, (1, 3), 1, (0, 1), groups=inputs, bias=False)
        self.pointwise = nn.Linear(inputs, outputs, bias=False)
        self.shortcut = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        filtered = as_steps(self.depthwise(as_row(x)))
        mixed = pointwise(filtered, self.pointwise.weight) + pointwise(x, self.shortcut.weight)
        normalised: Tensor = self.norm(mixed.flatten(0, 1))
        return normalised.relu_().view(*x.shape[:2], -1)


def _attention(channels: int, steps: int, kind: str, window: int) -> nn.Module:
    match kind:
        case "tdia":
            return TDIA(channels, steps, window)
        case "cbam":
            return CBAM(channels)
        case "cpam":
            return CPAM(channels)
    return NoAttention()


class DilNet(nn.Module):
    """(frames, rx, 2, samples) to logits."""

    def __init__(
        self,
        task: Task,
        width: Width = 1.0,
        stride: Stride = 8,
        attention: Attention = "tdia",
        tdia_window: Window = 5,
    ) -> None:
        super().__init__()
        channels = [max(2, round(n * width)) for n in CHANNELS]
        self.downsample = Downsample(task.input_shape, channels[0], fitted(stride, task))
        self.blocks = nn.ModuleList(SeparableBlock(*pair) for pair in pairwise(channels))
        self.attention = nn.ModuleList(
            _attention(n, self.downsample.steps, attention, tdia_window) for n in channels[1:]
        )
        self.output = Logits(channels[-1], task.n_classes)
        self.auxiliary = nn.ModuleList(Logits(n, task.n_classes) for n in channels[1:-1])

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, list[Tensor]]:
        x, pooled = self.downsample(x), []
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x, means = attention(block(x))
            pooled.append(means)
        logits: Tensor = self.output(pooled.pop())
        if not self.training:
            return logits
        return logits, [head(each) for head, each in zip(self.auxiliary, pooled, strict=True)]


MODEL = sample_model(
    "separable residual blocks with TDIA, on the I/Q samples of all antennas",
    DilNet,
    DEEP_LOSSES,
    bfloat16_from=250,
)
