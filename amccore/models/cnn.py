"""A plain CNN with DilNet's layers and channels: standard convolutions, no shortcuts, no attention."""

from itertools import pairwise

from torch import nn

from amccore.contract import Model, Task
from amccore.models.dilnet import CHANNELS
from amccore.models.layers import (
    AsRow,
    Downsample,
    convolution,
    pooled_output,
    sample_parameters,
    scaled,
)
from amccore.parameters import Settings
from amccore.training.network import Network


def _cnn(task: Task, width: float, stride: int) -> nn.Module:
    channels = [scaled(n, width) for n in CHANNELS]
    return nn.Sequential(
        Downsample(task.input_shape, channels[0], stride),
        AsRow(),
        *(convolution(*pair, 3, in_time=True) for pair in pairwise(channels)),
        pooled_output(channels[-1], task.n_classes),
    )


def _build(task: Task, settings: Settings) -> Network:
    return Network(lambda: _cnn(task, settings["width"], settings["stride"]), task, settings)


MODEL = Model("a plain CNN, on the I/Q samples of all antennas", sample_parameters(), _build)
