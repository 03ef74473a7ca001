"""GoogLeNet with batch norm: GSENet with max pooling and without its SE blocks.

Szegedy et al., "Going deeper with convolutions", CVPR 2015.
"""

from torch import nn

from amccore.contract import Task
from amccore.models.gsenet import AuxWeight, GSENet
from amccore.models.layers import Width
from amccore.models.networks import image_model


def _googlenet(task: Task, width: Width = 1.0, aux_weight: AuxWeight = 0.3) -> nn.Module:
    return GSENet(task.input_shape[-1], task.n_classes, width, None, aux_weight)


MODEL = image_model("GoogLeNet, on constellation images", _googlenet, "density", bfloat16_from=700)
