"""MobileNetV2 along time, behind DilNet's first layer.

Sandler et al., "MobileNetV2: inverted residuals and linear bottlenecks", CVPR 2018.
"""

from functools import partial

from torch import nn

from amccore.contract import Task
from amccore.models.layers import (
    AsRow,
    Downsample,
    Residual,
    Stride,
    Width,
    convolution,
    fitted,
    pooled_output,
    scaled,
)
from amccore.models.networks import sample_model

_FEWEST_STEPS = 8
"""The published network ends on a map of 7 x 7."""
# Expansion, output channels, blocks, and the first block's stride.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def _mobilenet(task: Task, width: Width = 1.0, stride: Stride = 0) -> nn.Module:
    """With a `stride` of 0, its stages also stop halving a short frame."""
    layer = partial(convolution, activation=nn.ReLU6, in_time=True)
    channels, last = scaled(32, width), scaled(1280, width)
    first = Downsample(task.input_shape, channels, fitted(stride, task))
    layers, steps = [first, AsRow()], first.steps
    for expansion, outputs, blocks, stage_stride in _STAGES:
        halves = stride > 0 or steps >= stage_stride * _FEWEST_STEPS
        for step in (stage_stride if halves else 1, *[1] * (blocks - 1)):
            steps //= step
            wide, narrow = channels * expansion, scaled(outputs, width)
            block = nn.Sequential(
                layer(channels, wide, 1) if expansion > 1 else nn.Identity(),
                layer(wide, wide, 3, step, wide),
                layer(wide, narrow, 1, activation=nn.Identity),
            )
            layers.append(Residual(block) if (step, channels) == (1, narrow) else block)
            channels = narrow
    return nn.Sequential(
        *layers, layer(channels, last, 1), pooled_output(last, task.n_classes, 0.2)
    )


MODEL = sample_model("MobileNetV2, on the I/Q samples of all antennas", _mobilenet)
