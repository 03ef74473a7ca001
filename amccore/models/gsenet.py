"""GSENet: GoogLeNet with squeeze-and-excitation on every branch and auxiliary classifier.

Guo, Gao, Cong and Yang, "Robust automatic modulation classification under noise mismatch",
EURASIP J. Adv. Signal Process. 2023:73. Fed KD-tree images, it is their KD-GSENet.
"""

from typing import Annotated, TypeVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from amccore.contract import Task
from amccore.models.kernels import (
    channel_means,
    full_precision,
    joint_batch_norm,
    joint_linear,
    widened,
)
from amccore.models.layers import Logits, Width, channels_last, convolution, pooled_output, scaled
from amccore.models.networks import WithHeads, image_model

# Channels of each inception block: 1x1; 3x3 reduction and 3x3; 5x5 reduction and 5x5; pooled 1x1.
STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)
SUPERVISED_BLOCKS = ((1, 0), (1, 3))
Layer = TypeVar("Layer", bound=nn.Module)
AuxWeight = Annotated[float, Field(ge=0, le=100, description="weight of each auxiliary classifier")]
Reduction = Annotated[
    int, Field(ge=1, le=1024, description="channels per hidden unit of an SE block")
]


class SqueezeExcitation(nn.Module):
    """Scales channels by sigmoid(W2 relu(W1 mean)), with a block of its own for each branch.

    The branches lie side by side in one tensor, which is pooled once and scaled once.
    """

    def __init__(self, branches: list[int], reduction: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(channels, max(1, channels // reduction)),
                nn.ReLU(),
                nn.Linear(max(1, channels // reduction), channels),
            )
            for channels in branches
        )

    def forward(self, x: Tensor) -> Tensor:
        squeeze, _, excite = zip(*self.blocks, strict=True)
        with full_precision(x):
            hidden = joint_linear(widened(channel_means(x)), squeeze).relu()
            gates = joint_linear(hidden, excite).sigmoid()
        return x * gates.to(x.dtype).view(-1, x.shape[1], 1, 1)


def _excitation(branches: list[int], reduction: int | None) -> nn.Module:
    return nn.Identity() if reduction is None else SqueezeExcitation(branches, reduction)


def _halving(channels: int, reduction: int | None) -> nn.Module:
    return (
        nn.MaxPool2d(3, 2, 1)
        if reduction is None
        else convolution(channels, channels, 3, 2, channels)
    )


class Inception(nn.Module):
    """Four branches of convolutions, each with batch norm and a ReLU, side by side.

    Each layer has weights of its own, as they are stored. On small maps a call costs more than its
    arithmetic, so the three convolutions of the input are applied as one, and the six norms as two.
    """

    def __init__(self, inputs: int, channels: list[int], reduction: int | None) -> None:
        super().__init__()
        one, before_three, three, before_five, five, pooled = channels
        self.outputs = one + three + five + pooled
        self.one = convolution(inputs, one, 1)
        to_three, of_three = (
            convolution(inputs, before_three, 1),
            convolution(before_three, three, 3),
        )
        to_five, of_five = convolution(inputs, before_five, 1), convolution(before_five, five, 5)
        of_pooled = convolution(inputs, pooled, 1)
        self.three, self.five = nn.Sequential(to_three, of_three), nn.Sequential(to_five, of_five)
        self.pooled = nn.Sequential(nn.MaxPool2d(3, 1, 1), of_pooled)
        self.excite = _excitation([one, three, five, pooled], reduction)
        self._first = _parts(nn.Conv2d, self.one, to_three, to_five)
        self._second = _parts(nn.Conv2d, of_three, of_five, of_pooled)
        self._inner_norms = _parts(nn.BatchNorm2d, to_three, to_five)
        self._outer_norms = _parts(nn.BatchNorm2d, self.one, of_three, of_five, of_pooled)

    def forward(self, x: Tensor) -> Tensor:
        one, *inner = (layer.out_channels for layer in self._first)
        first = functional.conv2d(x, torch.cat([layer.weight for layer in self._first]))
        direct, reduced = first.split_with_sizes([one, sum(inner)], 1)
        reduced = reduced.contiguous(memory_format=torch.channels_last)
        reduced = joint_batch_norm(reduced, self._inner_norms).relu_()
        # Pooling leaves a single pixel as it is.
        pooled = x if x.shape[2:] == (1, 1) else self.pooled[0](x)
        inputs = [*reduced.split_with_sizes(inner, 1), pooled]
        branches = [layer(each) for layer, each in zip(self._second, inputs, strict=True)]
        joined = joint_batch_norm(torch.cat([direct, *branches], 1), self._outer_norms)
        excited: Tensor = self.excite(joined.relu_())
        return excited


def _parts(kind: type[Layer], *modules: nn.Module) -> list[Layer]:
    """The layers of this kind in `modules`."""
    return [layer for each in modules for layer in each.modules() if isinstance(layer, kind)]


def _auxiliary(
    inputs: int, side: int, n_classes: int, width: float, reduction: int | None
) -> nn.Module:
    channels, hidden = scaled(128, width), scaled(1024, width)
    # At 224 px the map is 14 x 14, and the paper's 5 x 5 pooling of stride 3 leaves 4 x 4.
    pooled = min(4, side)
    return nn.Sequential(
        nn.AvgPool2d(5, 3) if side == 14 else nn.AdaptiveAvgPool2d(pooled),
        convolution(inputs, channels, 1),
        _excitation([channels], reduction),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(channels * pooled**2, hidden),
        nn.ReLU(),
        nn.Dropout(0.5),
        Logits(hidden, n_classes),
    )


class GSENet(WithHeads):
    """(frames, 3, pixels, pixels) to logits. Strided depthwise convolutions stand for pooling.

    Without a `reduction` it is plain GoogLeNet: no SE blocks, and max pooling.
    """

    def __init__(
        self,
        pixels: int,
        n_classes: int,
        width: float,
        reduction: int | None,
        aux_weight: float = 0.3,
    ) -> None:
        super().__init__()
        self.head_weights = [aux_weight] * len(SUPERVISED_BLOCKS)
        narrow, channels = scaled(64, width), scaled(192, width)
        self.body = nn.ModuleList(
            [
                convolution(3, narrow, 7, stride=2),
                _halving(narrow, reduction),
                convolution(narrow, narrow, 1),
                convolution(narrow, channels, 3),
            ]
        )
        self.auxiliary = nn.ModuleDict()
        for stage, blocks in enumerate(STAGES):
            self.body.append(_halving(channels, reduction))
            for number, block in enumerate(blocks):
                inception = Inception(channels, [scaled(n, width) for n in block], reduction)
                channels = inception.outputs
                if (stage, number) in SUPERVISED_BLOCKS:
                    head = _auxiliary(channels, -(-pixels // 16), n_classes, width, reduction)
                    self.auxiliary[str(len(self.body))] = head
                self.body.append(inception)
        self.output = pooled_output(channels, n_classes, 0.4)
        channels_last(self)

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, list[Tensor]]:
        x = x.contiguous(memory_format=torch.channels_last)
        hidden = []
        for number, layer in enumerate(self.body):
            x = layer(x)
            if self.training and str(number) in self.auxiliary:
                hidden.append(self.auxiliary[str(number)](x))
        logits: Tensor = self.output(x)
        return (logits, hidden) if self.training else logits


def _gsenet(
    task: Task, width: Width = 1.0, se_reduction: Reduction = 4, aux_weight: AuxWeight = 0.3
) -> nn.Module:
    return GSENet(task.input_shape[-1], task.n_classes, width, se_reduction, aux_weight)


MODEL = image_model(
    "GoogLeNet with squeeze-and-excitation, on constellation images",
    _gsenet,
    "kd",
    bfloat16_from=700,
)
