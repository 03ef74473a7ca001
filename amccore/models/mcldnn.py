"""MCLDNN: convolutions over I, Q and both together, then two LSTM layers.

Xu, Luo, Parr and Luo, "A spatiotemporal multi-channel learning framework for automatic modulation
recognition", IEEE Wireless Commun. Lett. 9(10), 2020.
"""

import torch
from torch import Tensor, nn

from amccore.contract import Task
from amccore.features import SAMPLES
from amccore.models.layers import Logits, Width, channels_last, glorot, scaled
from amccore.models.networks import network_model


def _layer(inputs: int, outputs: int, size: tuple[int, int], pad: tuple[int, ...]) -> nn.Module:
    return nn.Sequential(nn.ZeroPad2d(pad), nn.Conv2d(inputs, outputs, size), nn.ReLU())  # type: ignore[arg-type]


class Mcldnn(nn.Module):
    def __init__(self, rx: int, n_classes: int, width: float) -> None:
        super().__init__()
        filters, units = scaled(50, width), scaled(128, width)
        self.both = _layer(rx, filters, (2, 8), (3, 4, 0, 1))
        self.rails = nn.ModuleList(_layer(rx, filters, (1, 8), (7, 0, 0, 0)) for _ in "IQ")
        self.apart = _layer(filters, filters, (1, 8), (3, 4, 0, 0))
        self.joined = _layer(2 * filters, 2 * filters, (2, 5), (0, 0, 0, 0))
        self.memory = nn.LSTM(2 * filters, units, 2, batch_first=True)
        self.output = nn.Sequential(
            *(m for _ in range(2) for m in (nn.Linear(units, units), nn.SELU(), nn.Dropout(0.5))),
            Logits(units, n_classes),
        )
        glorot(self)
        channels_last(self)

    def forward(self, x: Tensor) -> Tensor:
        rails = torch.cat([layer(x[:, :, n : n + 1]) for n, layer in enumerate(self.rails)], 2)
        steps = self.joined(torch.cat([self.both(x), self.apart(rails)], 1))
        logits: Tensor = self.output(self.memory(steps[:, :, 0].transpose(1, 2))[0][:, -1])
        return logits


def _mcldnn(task: Task, width: Width = 1.0) -> nn.Module:
    return Mcldnn(task.input_shape[0], task.n_classes, width)


MODEL = network_model(
    "convolutions and LSTMs on I/Q samples; a usual baseline on RadioML",
    _mcldnn,
    SAMPLES,
    bfloat16_from=16,
)
