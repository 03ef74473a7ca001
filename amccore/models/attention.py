"""Attention for DilNet. Each kind gives (frames, time, channels) anew, with its mean over time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from amccore.models.kernels import full_precision, widened
from amccore.models.layers import scaled


class SlidingInteraction(nn.Module):
    """The weights with which `interact` mixes each of `positions` values with its neighbours.

    The paper (equations 6 and 7) shrinks each `window` to one value by kernel-3 convolutions that have
    weights of their own at each position. Those are linear, so they fold into one filter a position.
    """

    def __init__(self, positions: int, window: int) -> None:
        super().__init__()
        self.window = window
        # Near the identity, so that a wide window neither kills nor amplifies the signal at first.
        kernels = torch.tensor([0.0, 1.0, 0.0]) + 0.2 * torch.randn(window // 2, positions, 3)
        self.kernels = nn.Parameter(kernels)


def interact(layers: Sequence[SlidingInteraction], values: Sequence[Tensor]) -> Sequence[Tensor]:
    """Apply each of `layers`, which share their window, to its `values` (frames, positions).

    The positions of all lie side by side, since the calls cost more than their arithmetic.
    """
    first, *others = torch.cat([layer.kernels for layer in layers], 1).unbind()
    taps = first.T
    for kernel in others:
        taps = (functional.pad(taps, (0, 0, 2, 2)).unfold(0, 3, 1) * kernel.flip(1)).sum(2)
    reach, sizes = layers[0].window // 2, [x.shape[1] for x in values]
    shifted = [functional.pad(x, (reach, reach)).unfold(1, x.shape[1], 1) for x in values]
    return (torch.cat(shifted, 2) * taps).sum(1).split_with_sizes(sizes, 1)


class TDIA(nn.Module):
    """Weighs the channels by what neighbouring channels and neighbouring time steps hold."""

    def __init__(self, channels: int, steps: int, window: int) -> None:
        super().__init__()
        self.across_channels = SlidingInteraction(channels, window)
        self.across_time = SlidingInteraction(steps, window)
        self.time_to_channels = nn.Linear(steps, channels)
        self.join = nn.Linear(2, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        # A sum's gradient is a view, where a mean's is a whole new tensor.
        wide = widened(x)
        means = wide.sum(1) / x.shape[1]
        channels, steps = interact(
            [self.across_channels, self.across_time], [means, wide.sum(2) / x.shape[2]]
        )
        with full_precision(x):
            columns = torch.stack([channels, self.time_to_channels(steps)], 2)
            gate = self.join(columns).squeeze(2).sigmoid()
        return x * gate.to(x.dtype)[:, None], means * gate


class CBAM(nn.Module):
    """A gate on the channels, then one on time. Woo et al., "CBAM", ECCV 2018."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(2, channels // 16)
        self.channels = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels)
        )
        self.time = nn.Conv1d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = x * (self.channels(x.mean(1)) + self.channels(x.amax(1))).sigmoid()[:, None]
        x = x * self.time(torch.stack([x.mean(2), x.amax(2)], 1)).sigmoid().transpose(1, 2)
        return x, widened(x).mean(1)


class CPAM(nn.Module):
    """Self-attention over all time steps and over all channels, each added with a learned weight.

    After Fu et al., "Dual attention network for scene segmentation", CVPR 2019.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sizes = [scaled(channels, 1 / 8)] * 2 + [channels]
        self.project = nn.Linear(channels, sum(self.sizes))
        self.weights = nn.Parameter(torch.zeros(2))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        by_time = functional.scaled_dot_product_attention(*self.project(x).split(self.sizes, 2))
        by_channel = functional.scaled_dot_product_attention(x.mT, x.mT, x.mT).mT
        x = x + self.weights[0] * by_time + self.weights[1] * by_channel
        return x, widened(x).mean(1)


class NoAttention(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x, widened(x).sum(1) / x.shape[1]
