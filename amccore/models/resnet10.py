"""ResNet10 along time, behind DilNet's first layer: one basic block in each of four stages.

He et al., "Deep residual learning for image recognition", CVPR 2016.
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


def _resnet(task: Task, width: Width = 1.0, stride: Stride = 8) -> nn.Module:
    layer = partial(convolution, in_time=True)
    linear = partial(layer, activation=nn.Identity)
    channels = scaled(64, width)
    layers = [Downsample(task.input_shape, channels, fitted(stride, task)), AsRow()]
    for stage in range(4):
        outputs, step = scaled(64 * 2**stage, width), 2 if stage else 1
        body = nn.Sequential(layer(channels, outputs, 3, step), linear(outputs, outputs, 3))
        layers += [
            Residual(body, linear(channels, outputs, 1, step) if stage else None),
            nn.ReLU(True),
        ]
        channels = outputs
    return nn.Sequential(*layers, pooled_output(channels, task.n_classes))


MODEL = sample_model("ResNet10, on the I/Q samples of all antennas", _resnet, bfloat16_from=1000)
