"""Small dense networks, each on statistics of the frame that leave out what does not matter to it."""

import math
from dataclasses import replace
from itertools import pairwise

from torch import nn

from amccore.contract import Task
from amccore.models.definition import Model
from amccore.models.layers import Width, scaled
from amccore.models.networks import network_model


def _dense(*sizes: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten(), nn.BatchNorm1d(sizes[0])]
    for inputs, outputs in pairwise(sizes[:-1]):
        layers += [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.SiLU()]
    return nn.Sequential(*layers, nn.Linear(sizes[-2], sizes[-1]))


def _model(about: str, feature: str, hidden: tuple[int, ...], batch_size: int) -> Model:
    def architecture(task: Task, width: Width = 1.0) -> nn.Module:
        units = [scaled(n, width) for n in hidden]
        return _dense(math.prod(task.input_shape), *units, task.n_classes)

    model = network_model(about, architecture, [feature], lr=1e-2, batch_size=batch_size)
    return replace(model, gains_from_gpu=False)


POINTSET = _model(
    "learned functions of each point, averaged over the frame", "points", (128, 128, 128), 256
)
GRAMNET = _model(
    "a network on products of symbol vectors, which no channel changes", "gram", (128, 128), 128
)
CYCLONET = _model(
    "a network on amplitudes and spectral lines, which need no carrier or timing",
    "cyclic",
    (128, 128),
    128,
)
