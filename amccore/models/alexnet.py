"""AlexNet, with its pooling padded so that small images pass.

Krizhevsky, Sutskever and Hinton, "ImageNet classification with deep convolutional neural networks",
NeurIPS 2012; in the single-tower form, without local response normalisation.
"""

from torch import nn

from amccore.contract import Task
from amccore.models.layers import Logits, Width, channels_last, scaled
from amccore.models.networks import image_model

# Channels, kernel size, stride, and whether pooling follows.
_LAYERS = (
    (64, 11, 4, True),
    (192, 5, 1, True),
    (384, 3, 1, False),
    (256, 3, 1, False),
    (256, 3, 1, True),
)


def _alexnet(task: Task, width: Width = 1.0) -> nn.Module:
    pixels = task.input_shape[-1]
    layers: list[nn.Module] = []
    channels = 3
    for outputs, size, stride, pooled in _LAYERS:
        layers += [
            nn.Conv2d(channels, scaled(outputs, width), size, stride, size // 2),
            nn.ReLU(True),
        ]
        if pooled:
            layers.append(nn.MaxPool2d(3, 2, 1))
        channels = scaled(outputs, width)
    side, hidden = min(6, -(-pixels // 32)), scaled(4096, width)
    layers += [nn.AdaptiveAvgPool2d(side), nn.Flatten()]
    for inputs in (channels * side**2, hidden):
        layers += [nn.Dropout(0.5), nn.Linear(inputs, hidden), nn.ReLU(True)]
    # Without batch norm, torch's default weights let the signal fade with every layer.
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return channels_last(nn.Sequential(*layers, Logits(hidden, task.n_classes)))


MODEL = image_model("AlexNet, on constellation images", _alexnet, "density", bfloat16_from=150)
