"""GSENet and DilNet as one would write them straight from the papers, in plain PyTorch.

A test shows that, given the same weights, they compute what amccore's networks do.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from amccore.models import dilnet, gsenet
from amccore.models.layers import scaled


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _SE(nn.Module):
    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.gate = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean((2, 3)))[:, :, None, None]


class _Inception(nn.Module):
    def __init__(self, inputs: int, channels: list[int], reduction: int) -> None:
        super().__init__()
        one, before_three, three, before_five, five, pooled = channels
        self.branches = nn.ModuleList(
            [
                _conv(inputs, one, 1),
                nn.Sequential(_conv(inputs, before_three, 1), _conv(before_three, three, 3)),
                nn.Sequential(_conv(inputs, before_five, 1), _conv(before_five, five, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), _conv(inputs, pooled, 1)),
            ]
        )
        self.excite = nn.ModuleList(_SE(n, reduction) for n in (one, three, five, pooled))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([se(f(x)) for f, se in zip(self.branches, self.excite, strict=True)], 1)


class GSENet(nn.Module):
    def __init__(self, pixels: int, n_classes: int, width: float, reduction: int) -> None:
        super().__init__()
        narrow, channels, small, wide = (scaled(n, width) for n in (64, 192, 128, 1024))
        side = min(4, -(-pixels // 16))
        self.body = nn.ModuleList(
            [
                _conv(3, narrow, 7, 2),
                _conv(narrow, narrow, 3, 2, narrow),
                _conv(narrow, narrow, 1),
                _conv(narrow, channels, 3),
            ]
        )
        self.auxiliary = nn.ModuleDict()
        for stage, blocks in enumerate(gsenet.STAGES):
            self.body.append(_conv(channels, channels, 3, 2, channels))
            for number, block in enumerate(blocks):
                sizes = [scaled(n, width) for n in block]
                self.body.append(_Inception(channels, sizes, reduction))
                channels = sum(sizes[n] for n in (0, 2, 4, 5))
                if (stage, number) in gsenet.SUPERVISED_BLOCKS:
                    self.auxiliary[str(len(self.body) - 1)] = nn.Sequential(
                        nn.AvgPool2d(5, 3) if pixels == 224 else nn.AdaptiveAvgPool2d(side),
                        _conv(channels, small, 1),
                        _SE(small, reduction),
                        nn.Flatten(),
                        nn.Dropout(0.5),
                        nn.Linear(small * side**2, wide),
                        nn.ReLU(),
                        nn.Dropout(0.5),
                        nn.Linear(wide, n_classes),
                    )
        self.output = nn.Sequential(nn.Dropout(0.4), nn.Linear(channels, n_classes))

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        hidden = []
        for number, layer in enumerate(self.body):
            x = layer(x)
            if str(number) in self.auxiliary:
                hidden.append(self.auxiliary[str(number)](x))
        return self.output(x.mean((2, 3))), hidden


class _Sliding(nn.Module):
    def __init__(self, positions: int, window: int) -> None:
        super().__init__()
        self.kernels = nn.Parameter(torch.randn(window // 2, positions, 3) / 2)

    def forward(self, x: Tensor) -> Tensor:
        reach = len(self.kernels)
        x = functional.pad(x, (reach, reach)).unfold(1, 2 * reach + 1, 1)
        for kernel in self.kernels:
            x = functional.conv1d(x, kernel[:, None], groups=len(kernel))
        return x[:, :, 0]


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, steps: int, window: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv1d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
        self.pointwise = nn.Conv1d(inputs, outputs, 1, bias=False)
        self.shortcut = nn.Conv1d(inputs, outputs, 1, bias=False)
        self.norm = nn.BatchNorm1d(outputs)
        self.across_channels, self.across_time = _Sliding(outputs, window), _Sliding(steps, window)
        self.time_to_channels, self.join = nn.Linear(steps, outputs), nn.Linear(2, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.pointwise(self.depthwise(x)) + self.shortcut(x)).relu_()
        columns = (
            self.across_channels(x.mean(2)),
            self.time_to_channels(self.across_time(x.mean(1))),
        )
        return x * self.join(torch.stack(columns, 2)).sigmoid()


class DilNet(nn.Module):
    def __init__(
        self, rx: int, samples: int, n_classes: int, window: int = 5, width: float = 1.0
    ) -> None:
        super().__init__()
        channels = [max(2, round(n * width)) for n in dilnet.CHANNELS]
        first = channels[0]
        self.downsample = nn.Sequential(
            nn.Conv2d(rx, first, (2, 8), (2, 8), bias=False), nn.BatchNorm2d(first), nn.ReLU(True)
        )
        self.blocks = nn.ModuleList(
            _Block(a, b, samples // 8, window) for a, b in pairwise(channels)
        )
        self.output = nn.Linear(channels[-1], n_classes)
        self.auxiliary = nn.ModuleList(nn.Linear(n, n_classes) for n in channels[1:-1])

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        x, pooled = self.downsample(x).squeeze(2), []
        for block in self.blocks:
            x = block(x)
            pooled.append(x.mean(2))
        return self.output(pooled.pop()), [
            head(p) for head, p in zip(self.auxiliary, pooled, strict=True)
        ]
