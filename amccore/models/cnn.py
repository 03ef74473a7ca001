"""A plain CNN with DilNet's layers and channels: standard convolutions, no shortcuts, no attention."""

from itertools import pairwise

from torch import nn

from amccore.contract import Task
from amccore.models.dilnet import CHANNELS
from amccore.models.layers import (
    AsRow,
    Downsample,
    Stride,
    Width,
    convolution,
    fitted,
    pooled_output,
    scaled,
)
from amccore.models.networks import sample_model


def _cnn(task: Task, width: Width = 1.0, stride: Stride = 8) -> nn.Module:
    channels = [scaled(n, width) for n in CHANNELS]
    return nn.Sequential(
        Downsample(task.input_shape, channels[0], fitted(stride, task)),
        AsRow(),
        *(convolution(*pair, 3, in_time=True) for pair in pairwise(channels)),
        pooled_output(channels[-1], task.n_classes),
    )


MODEL = sample_model("a plain CNN, on the I/Q samples of all antennas", _cnn, bfloat16_from=1000)
