"""DilNet: separable residual blocks, each gated by two-dimensional interactive attention.

Aer, Zhang, Wang and Wang, "Modulation Recognition of MIMO Systems Based on Dimensional Interactive
Lightweight Network", 2022. Activations here are (frames, time, channels).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from amccore.contract import Model, Task
from amccore.features import feature_parameters
from amccore.losses import chosen_loss, loss_parameters
from amccore.parameters import Parameter, Settings
from amccore.training import Network, training_parameters

CHANNELS = (128, 112, 80, 64, 32)
HIDDEN_BLOCKS = len(CHANNELS) - 2
"""The last block's pooled linear head is the network's output."""


class SlidingInteraction(nn.Module):
    """Mixes each of `positions` values with its neighbours in a `window` (equations 6 and 7).

    The paper shrinks each window to one value by kernel-3 convolutions that have weights of their
    own at each position. Those are linear, so they are first folded into one filter a position.
    """

    def __init__(self, positions: int, window: int) -> None:
        super().__init__()
        self.window = window
        # Near the identity, so that a wide window neither kills nor amplifies the signal at first.
        kernels = torch.tensor([0.0, 1.0, 0.0]) + 0.2 * torch.randn(window // 2, positions, 3)
        self.kernels = nn.Parameter(kernels)

    def forward(self, x: Tensor) -> Tensor:
        taps = self.kernels[0]
        for kernel in self.kernels[1:]:
            taps = (functional.pad(taps, (2, 2)).unfold(1, 3, 1) * kernel.flip(1)[:, None]).sum(2)
        windows = functional.pad(x, (self.window // 2, self.window // 2)).unfold(1, self.window, 1)
        return (windows * taps).sum(2)


class TDIA(nn.Module):
    """Weighs the channels by what neighbouring channels and neighbouring time steps hold."""

    def __init__(self, channels: int, steps: int, window: int) -> None:
        super().__init__()
        self.across_channels = SlidingInteraction(channels, window)
        self.across_time = SlidingInteraction(steps, window)
        self.time_to_channels = nn.Linear(steps, channels)
        self.join = nn.Linear(2, 1)

    def forward(self, x: Tensor, means: Tensor) -> Tensor:
        """The gate, (frames, channels); `means` is `x` averaged over time."""
        steps = self.across_time(x.sum(2) / x.shape[2])
        columns = torch.stack([self.across_channels(means), self.time_to_channels(steps)], 2)
        gate: Tensor = self.join(columns).squeeze(2).sigmoid()
        return gate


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


class DilNet(nn.Module):
    """(frames, rx, 2, samples) to logits."""

    def __init__(self, input_shape: tuple[int, ...], n_classes: int, settings: Settings) -> None:
        super().__init__()
        rx, _, samples = input_shape
        self.stride = min(settings["stride"], samples)
        steps = -(-samples // self.stride)
        channels = [max(2, round(n * settings["width"])) for n in CHANNELS]
        # A convolution over all antennas and both rails whose kernel is as long as its stride.
        self.downsample = nn.Sequential(
            nn.Linear(rx * 2 * self.stride, channels[0], bias=False),
            nn.BatchNorm1d(channels[0]),
            nn.ReLU(inplace=True),
        )
        self.blocks = nn.ModuleList(SeparableBlock(*pair) for pair in pairwise(channels))
        self.attention = nn.ModuleList(
            TDIA(n, steps, settings["tdia_window"]) for n in channels[1:]
        )
        self.output = nn.Linear(channels[-1], n_classes)
        self.auxiliary = nn.ModuleList(nn.Linear(n, n_classes) for n in channels[1:-1])

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, list[Tensor]]:
        if x.shape[3] % self.stride:
            x = functional.pad(x, (0, -x.shape[3] % self.stride))
        patches = x.unflatten(3, (-1, self.stride)).permute(0, 3, 1, 2, 4).flatten(2)
        x = self.downsample(patches.flatten(0, 1)).unflatten(0, patches.shape[:2])
        pooled: list[Tensor] = []
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x = block(x)
            # A sum's gradient is a view, where a mean's is a whole new tensor.
            means = x.sum(1) / x.shape[1]
            gate = attention(x, means)
            pooled.append(means * gate)
            if len(pooled) < len(self.blocks):
                x = x * gate[:, None]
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
    (
        *feature_parameters("iq"),
        Parameter("width", 1.0, "scales every layer's channels", low=0.01, high=16),
        Parameter("stride", 8, "samples per time step after the first layer", low=1, high=1024),
        Parameter("tdia_window", 5, "neighbours that TDIA mixes", low=3, high=63, odd=True),
        *loss_parameters(HIDDEN_BLOCKS),
        *training_parameters(lr=3e-3),
    ),
    _build,
)
