"""The papers' building blocks against their equations."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, pad

from amccore.models.attention import SlidingInteraction, interact
from amccore.models.gsenet import GSENet, SqueezeExcitation
from amccore.training.cost import network_cost
from amccore.training.losses import SupervisedLoss
from amccore.training.predictor import Adapter, Output


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("window", [3, 5, 9])
def test_the_folded_tdia_filter_equals_the_papers_repeated_convolutions(window):
    layers = [SlidingInteraction(positions, window) for positions in (12, 2)]
    inputs = [torch.randn(4, positions) for positions in (12, 2)]
    for layer, x, found in zip(layers, inputs, interact(layers, inputs), strict=True):
        values = pad(x, (window // 2, window // 2)).unfold(1, window, 1)
        for kernel in layer.kernels:
            values = (values.unfold(2, 3, 1) * kernel[:, None]).sum(3)
        torch.testing.assert_close(found, values[:, :, 0])


def test_each_branch_is_excited_by_itself_alone():
    layer, x = SqueezeExcitation([8, 2], reduction=4), torch.randn(3, 10, 5, 5)
    for block, branch, found in zip(
        layer.blocks, x.split([8, 2], 1), layer(x).split([8, 2], 1), strict=True
    ):
        gate = block[2](block[0](branch.mean((2, 3))).relu()).sigmoid()
        torch.testing.assert_close(found, branch * gate[:, :, None, None])
    assert [block[0].out_features for block in layer.blocks] == [2, 1]


def test_full_size_gsenet_has_googlenets_shape():
    network = GSENet(224, 8, 1.0, 4)
    excitations = [each for each in network.modules() if isinstance(each, SqueezeExcitation)]
    assert sorted(len(each.blocks) for each in excitations) == [1] * 2 + [4] * 9
    logits, hidden = network(torch.rand(2, 3, 224, 224))
    assert [each.shape for each in (logits, *hidden)] == [(2, 8)] * 3
    # Szegedy et al. count 1.5 billion multiply-adds.
    assert network_cost(network, Adapter(), torch.zeros(1, 3, 224, 224)).macs == pytest.approx(
        1.5e9, rel=0.08
    )


def test_penalties_are_the_previous_steps_losses_over_their_mean():
    loss, labels = SupervisedLoss(cross_entropy, [0.5, 2.0], penalize=True), torch.tensor([0, 1, 2])
    penalties = torch.ones(2)
    for _ in range(3):
        logits, *hidden = torch.randn(3, 3, 3)
        each = torch.stack([cross_entropy(head, labels) for head in hidden])
        expected = cross_entropy(logits, labels) + (torch.tensor([0.5, 2]) * penalties * each).sum()
        torch.testing.assert_close(loss(Output(logits, hidden), labels), expected)
        penalties = each / each.mean()


def test_cost_counts_the_products_of_convolutions_and_linear_layers():
    network = nn.Sequential(nn.Conv1d(2, 4, 3), nn.Flatten(), nn.Linear(32, 5))
    cost = network_cost(network, Adapter(), torch.zeros(1, 2, 10))
    assert (cost.n_parameters, cost.macs) == (28 + 165, 8 * 4 * 2 * 3 + 32 * 5)


def test_cost_counts_recurrent_layers_too():
    assert network_cost(
        nn.LSTM(2, 8, batch_first=True), Adapter(), torch.zeros(3, 10, 2)
    ).macs == 10 * 4 * 8 * (2 + 8)


def test_cost_counts_attention_too():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    expected = 100 * (4 * 32**2 + 2 * 32 * 64) + 2 * 100**2 * 32
    assert network_cost(layer, Adapter(), torch.zeros(1, 100, 32)).macs == expected
