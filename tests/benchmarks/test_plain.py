"""The benchmarks' plain networks, written straight from the papers, compute what ours do."""

import torch
from torch import nn

from amccore import Signal
from amccore.contract import Task
from amccore.models import dilnet, gsenet
from benchmarks import plain


def weighted(*modules):
    return [
        layer for module in modules for layer in module.modules() if list(layer.parameters(False))
    ]


def assert_same(ours, our_layers, theirs, their_layers, x):
    for source, target in zip(our_layers, their_layers, strict=True):
        for value, place in zip(source.parameters(), target.parameters(), strict=True):
            place.data = value.data.reshape(place.shape).contiguous()
    for layer in (*ours.modules(), *theirs.modules()):
        if isinstance(layer, nn.Dropout):
            layer.p = 0
    outputs = [network.double()(x.double()) for network in (ours, theirs)]
    torch.testing.assert_close(*outputs)
    for logits, hidden in outputs:
        (logits + sum(hidden)).square().sum().backward()
    found, expected = (
        [weight.grad.flatten() for layer in layers for weight in layer.parameters()]
        for layers in (our_layers, their_layers)
    )
    torch.testing.assert_close(found, expected)


def test_gsenet():
    torch.manual_seed(0)
    ours, theirs = gsenet.GSENet(48, 5, 0.1, 4), plain.GSENet(48, 5, 0.1, 4)
    assert_same(ours, weighted(ours), theirs, weighted(theirs), torch.rand(6, 3, 48, 48))


def test_dilnet():
    torch.manual_seed(0)
    signal = Signal(modulations=["bpsk", "qpsk", "8psk", "16qam", "64qam"], symbols=64, snr_db=0)
    ours = dilnet.DilNet(Task(signal, (4, 2, 64)), width=0.5, tdia_window=7)
    theirs = plain.DilNet(4, 64, 5, window=7, width=0.5)
    blocks = [part for pair in zip(ours.blocks, ours.attention, strict=True) for part in pair]
    layers = weighted(ours.downsample, *blocks, ours.output, ours.auxiliary)
    assert_same(ours, layers, theirs, weighted(theirs), torch.randn(6, 4, 2, 64))
