"""Pieces that several networks share."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from amccore.contract import Task
from amccore.models.kernels import as_row, channel_means, full_precision, pointwise, widened

Width = Annotated[float, Field(ge=0.01, le=16, description="scales every layer's channels")]
Stride = Annotated[
    int, Field(ge=0, le=1024, description="samples per time step; 0 for those of a symbol")
]
_STEPS_OF_STORED_FRAMES = 128


def fitted(stride: int, task: Task) -> int:
    """For 0: a symbol's samples; or what leaves about 128 steps, where a data set does not tell them."""
    guess = max(1, task.input_shape[-1] // _STEPS_OF_STORED_FRAMES)
    return stride or task.signal.samples_per_symbol or guess


def scaled(channels: int, width: float) -> int:
    return max(1, round(channels * width))


class _Depthwise(nn.Conv2d):
    """On a CPU it stays in float32 unless it has a stride of 1 and a kernel of 3 that fits its map.

    For the gradients of the others oneDNN has only bfloat16 kernels that are up to 60 times slower.
    """

    def forward(self, input: Tensor) -> Tensor:
        fits = all(k <= min(3, n) for k, n in zip(self.kernel_size, input.shape[2:], strict=True))
        if not input.is_cpu or (fits and self.stride == (1, 1)):
            return super().forward(input)
        with full_precision(input):
            return super().forward(widened(input)).to(input.dtype)


class Logits(nn.Linear):
    """An output layer. It stays in float32, since bfloat16 would round close scores into ties."""

    def forward(self, input: Tensor) -> Tensor:
        with full_precision(input):
            return super().forward(widened(input))


class ChannelMeans(nn.Module):
    """(frames, channels, rows, columns) to (frames, channels, 1, 1), in at least float32."""

    def forward(self, x: Tensor) -> Tensor:
        return channel_means(widened(x))[:, :, None, None]


def convolution(
    inputs: int,
    outputs: int,
    size: int,
    stride: int = 1,
    groups: int = 1,
    *,
    activation: type[nn.ReLU | nn.ReLU6 | nn.Hardswish | nn.Identity] = nn.ReLU,
    in_time: bool = False,
) -> nn.Module:
    """With batch norm. `in_time` is for maps that are one row high."""
    rows = 1 if in_time else size
    kind = _Depthwise if groups > 1 else nn.Conv2d
    return nn.Sequential(
        kind(inputs, outputs, (rows, size), stride, (rows // 2, size // 2), 1, groups, False),
        nn.BatchNorm2d(outputs),
        activation(inplace=True),
    )


def pooled_output(channels: int, n_classes: int, dropout: float = 0) -> nn.Module:
    return nn.Sequential(
        ChannelMeans(), nn.Flatten(), nn.Dropout(dropout), Logits(channels, n_classes)
    )


class Downsample(nn.Sequential):
    """A convolution over all antennas and both I and Q, whose kernel is as long as its stride.

    It turns (frames, rx, 2, samples) into (frames, steps, channels).
    """

    def __init__(self, input_shape: tuple[int, ...], channels: int, stride: int) -> None:
        rx, parts, samples = input_shape
        stride = min(stride, samples)
        super().__init__(
            nn.Linear(rx * parts * stride, channels, bias=False),
            nn.BatchNorm1d(channels),
            nn.ReLU(inplace=True),
        )
        self.stride, self.steps = stride, -(-samples // stride)

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[3] % self.stride:
            input = functional.pad(input, (0, -input.shape[3] % self.stride))
        patches = input.unflatten(3, (-1, self.stride)).permute(0, 3, 1, 2, 4).flatten(2)
        linear, norm, activation = self
        assert isinstance(linear, nn.Linear)
        steps: Tensor = activation(norm(pointwise(patches, linear.weight).flatten(0, 1)))
        return steps.view(*patches.shape[:2], -1)


class AsRow(nn.Module):
    """(frames, steps, channels) as a map that is one row high; in memory nothing moves."""

    def forward(self, x: Tensor) -> Tensor:
        return as_row(x)


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = body, nn.Identity() if shortcut is None else shortcut

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x) + self.shortcut(x)
        return total


def channels_last(module: nn.Module) -> nn.Module:
    """Lay out the kernels of `module`, and so its maps, in the order that convolutions are fastest in.

    Call it after drawing the weights, since the draws fill them in the order of memory.
    """
    laid_out: nn.Module = module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return laid_out


def glorot(module: nn.Module) -> None:
    """Start as Keras does, for networks that were published in it and have no batch norm."""
    for name, values in module.named_parameters():
        if "weight_hh" in name:
            nn.init.orthogonal_(values)
        elif "weight" in name:
            nn.init.xavier_uniform_(values)
        else:
            nn.init.zeros_(values)
    for layer in module.modules():
        for name, values in layer.named_parameters() if isinstance(layer, nn.LSTM) else ():
            if "bias_ih" in name:
                nn.init.ones_(values.detach().chunk(4)[1])  # the forget gate
