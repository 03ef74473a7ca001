"""Tensor operations in the form in which torch runs them fastest, and in the precision they need.

Each computes what its plain form does, with the same weights and the same multiply-adds.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional


def _is_mixed(x: Tensor) -> bool:
    kind = x.device.type
    return torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)


def full_precision(x: Tensor) -> AbstractContextManager[object]:
    """Suspend mixed precision on the device of `x`."""
    return torch.autocast(x.device.type, enabled=False) if _is_mixed(x) else nullcontext()


def widened(x: Tensor) -> Tensor:
    """`x` in at least float32."""
    return x.float() if x.dtype == torch.bfloat16 else x


def as_row(x: Tensor) -> Tensor:
    """(frames, steps, channels) as a map (frames, channels, 1, steps). In memory nothing moves."""
    return x[:, None].permute(0, 3, 1, 2)


def as_steps(row: Tensor) -> Tensor:
    """The inverse of `as_row`."""
    return row.permute(0, 2, 3, 1).squeeze(1)


def pointwise(x: Tensor, weight: Tensor) -> Tensor:
    """A linear layer without a bias on (frames, steps, channels).

    In float32 on a CPU it is a convolution, since that goes through oneDNN, which on AMD processors is
    up to twice as fast as MKL.
    """
    if not x.is_cpu or _is_mixed(x):
        return functional.linear(x, weight)
    return as_steps(functional.conv2d(as_row(x), weight.view(*weight.shape, 1, 1)))


def channel_means(x: Tensor) -> Tensor:
    """The means (frames, channels) of a map (frames, channels, rows, columns).

    The gradient of torch's own pooling has its channels first, which slows every layer that it meets.
    """
    return x.permute(0, 2, 3, 1).sum((1, 2)) / (x.shape[2] * x.shape[3])


def joint_batch_norm(x: Tensor, norms: Sequence[nn.BatchNorm2d]) -> Tensor:
    """Apply `norms` in one call to a map that has their channels side by side.

    They must agree in their mode, momentum and epsilon.
    """
    first = norms[0]
    means = [cast(Tensor, norm.running_mean) for norm in norms]
    variances = [cast(Tensor, norm.running_var) for norm in norms]
    mean, variance = torch.cat(means), torch.cat(variances)
    weight, bias = torch.cat([n.weight for n in norms]), torch.cat([n.bias for n in norms])
    assert first.momentum is not None
    x = functional.batch_norm(
        x, mean, variance, weight, bias, first.training, first.momentum, first.eps
    )
    if first.training:
        sizes = [norm.num_features for norm in norms]
        torch._foreach_copy_(
            means + variances, [*mean.split_with_sizes(sizes), *variance.split_with_sizes(sizes)]
        )
        torch._foreach_add_([cast(Tensor, norm.num_batches_tracked) for norm in norms], 1)
    return x


class _BlockDiagonal(torch.autograd.Function):
    """`torch.block_diag`, whose own backward pass copies the whole matrix once for each block."""

    @staticmethod
    def forward(ctx: Any, *blocks: Tensor) -> Tensor:
        ctx.heights, ctx.widths = zip(*(block.shape for block in blocks), strict=True)
        matrix: Tensor = torch.block_diag(*blocks)
        return matrix

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        bands, starts = gradient.split_with_sizes(ctx.heights), accumulate(ctx.widths, initial=0)
        return tuple(
            band.narrow(1, start, width)
            for band, start, width in zip(bands, starts, ctx.widths, strict=False)
        )


def joint_linear(x: Tensor, layers: Sequence[nn.Linear]) -> Tensor:
    """Apply each of `layers` to its own columns of `x` (frames, inputs), and join the results.

    Training uses one block-diagonal product, since small calls cost more than its zeros do. Evaluation
    does not, so that those zeros are neither exported nor counted as multiply-adds.
    """
    if len(layers) > 1 and layers[0].training:
        weight = _BlockDiagonal.apply(*(layer.weight for layer in layers))  # type: ignore[no-untyped-call]
        return functional.linear(x, weight, torch.cat([layer.bias for layer in layers]))
    parts = x.split([layer.in_features for layer in layers], 1)
    return torch.cat([layer(part) for layer, part in zip(layers, parts, strict=True)], 1)
