"""The fast forms of operations against their plain ones."""

from copy import deepcopy

import pytest
import torch
from torch import nn

from amccore.models.kernels import joint_batch_norm, joint_linear
from amccore.models.layers import convolution


def joint_and_apart(joint, layers, x, sizes):
    """For each way, the outputs, gradients and state after two calls in training and one after it."""
    for weight in layers.parameters():
        nn.init.normal_(weight)

    def apart(x, layers):
        return torch.cat([f(part) for f, part in zip(layers, x.split(sizes, 1), strict=True)], 1)

    for function in (joint, apart):
        own, inputs = deepcopy(layers), x.clone().requires_grad_()
        outputs = [function(inputs + n, own.train(n < 2)) for n in range(3)]
        sum(each.sin().sum() for each in outputs).backward()
        yield outputs, inputs.grad, [weight.grad for weight in own.parameters()], own.state_dict()


def test_joint_norms_equal_separate_ones():
    torch.manual_seed(0)
    norms = nn.ModuleList(nn.BatchNorm2d(n) for n in (3, 1, 2)).double()
    x = torch.randn(4, 6, 2, 3).double()
    torch.testing.assert_close(*joint_and_apart(joint_batch_norm, norms, x, [3, 1, 2]))


def test_joint_linear_layers_equal_separate_ones():
    torch.manual_seed(0)
    layers = nn.ModuleList(nn.Linear(*sizes) for sizes in ((3, 2), (1, 4), (2, 1))).double()
    x = torch.randn(4, 6).double()
    torch.testing.assert_close(*joint_and_apart(joint_linear, layers, x, [3, 1, 2]))


@pytest.mark.parametrize(
    ("size", "stride", "side", "widened"),
    [(3, 1, 8, False), (3, 2, 8, True), (5, 1, 8, True), (3, 1, 2, True)],
)
def test_depthwise_convolutions_avoid_the_slow_bfloat16_kernels(size, stride, side, widened):
    torch.manual_seed(0)
    layer, x = (
        convolution(4, 4, size, stride, groups=4)[0],
        torch.randn(2, 4, side, side).bfloat16(),
    )
    with torch.autocast("cpu", torch.bfloat16):
        found = layer(x)
    assert found.dtype == torch.bfloat16
    assert torch.equal(found, layer(x.float()).bfloat16()) == widened
