"""MobileNetV3-Large. Howard et al., "Searching for MobileNetV3", ICCV 2019."""

from torch import Tensor, nn

from amccore.contract import Task
from amccore.models.kernels import channel_means
from amccore.models.layers import (
    ChannelMeans,
    Logits,
    Residual,
    Width,
    channels_last,
    convolution,
    scaled,
)
from amccore.models.networks import image_model

# Kernel size, expanded and output channels, whether it has an SE block, and stride.
_BLOCKS = (
    (3, 16, 16, False, 1),
    (3, 64, 24, False, 2),
    (3, 72, 24, False, 1),
    (5, 72, 40, True, 2),
    (5, 120, 40, True, 1),
    (5, 120, 40, True, 1),
    (3, 240, 80, False, 2),
    (3, 200, 80, False, 1),
    (3, 184, 80, False, 1),
    (3, 184, 80, False, 1),
    (3, 480, 112, True, 1),
    (3, 672, 112, True, 1),
    (5, 672, 160, True, 2),
    (5, 960, 160, True, 1),
    (5, 960, 160, True, 1),
)
_FIRST_WITH_HARD_SWISH = 6


class _Excite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = scaled(channels, 0.25)
        self.gate = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Hardsigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.gate(channel_means(x))
        return x * gate[:, :, None, None]


def _mobilenet(task: Task, width: Width = 1.0) -> nn.Module:
    channels = scaled(16, width)
    layers = [convolution(3, channels, 3, 2, activation=nn.Hardswish)]
    for number, (size, expanded, outputs, excited, stride) in enumerate(_BLOCKS):
        wide, narrow = scaled(expanded, width), scaled(outputs, width)
        activation = nn.Hardswish if number >= _FIRST_WITH_HARD_SWISH else nn.ReLU
        block = nn.Sequential(
            convolution(channels, wide, 1, activation=activation) if number else nn.Identity(),
            convolution(wide, wide, size, stride, wide, activation=activation),
            _Excite(wide) if excited else nn.Identity(),
            convolution(wide, narrow, 1, activation=nn.Identity),
        )
        layers.append(Residual(block) if (stride, channels) == (1, narrow) else block)
        channels = narrow
    last, hidden = scaled(960, width), scaled(1280, width)
    network = nn.Sequential(
        *layers,
        convolution(channels, last, 1, activation=nn.Hardswish),
        ChannelMeans(),
        nn.Flatten(),
        nn.Linear(last, hidden),
        nn.Hardswish(),
        nn.Dropout(0.2),
        Logits(hidden, task.n_classes),
    )
    return channels_last(network)


MODEL = image_model("MobileNetV3-Large, on constellation images", _mobilenet, "density")
