"""ResNet10 along time, behind DilNet's first layer: one basic block in each of four stages.

He et al., "Deep residual learning for image recognition", CVPR 2016.
"""

from functools import partial

from torch import nn

from amccore.contract import Model, Task
from amccore.models.layers import (
    AsRow,
    Downsample,
    Residual,
    convolution,
    pooled_output,
    sample_parameters,
    scaled,
)
from amccore.parameters import Settings
from amccore.training.network import Network


def _resnet(task: Task, width: float, first_stride: int) -> nn.Module:
    layer = partial(convolution, in_time=True)
    linear = partial(layer, activation=nn.Identity)
    channels = scaled(64, width)
    layers = [Downsample(task.input_shape, channels, first_stride), AsRow()]
    for stage in range(4):
        outputs, stride = scaled(64 * 2**stage, width), 2 if stage else 1
        body = nn.Sequential(layer(channels, outputs, 3, stride), linear(outputs, outputs, 3))
        layers += [
            Residual(body, linear(channels, outputs, 1, stride) if stage else None),
            nn.ReLU(True),
        ]
        channels = outputs
    return nn.Sequential(*layers, pooled_output(channels, task.n_classes))


def _build(task: Task, settings: Settings) -> Network:
    return Network(lambda: _resnet(task, settings["width"], settings["stride"]), task, settings)


MODEL = Model("ResNet10, on the I/Q samples of all antennas", sample_parameters(), _build)
