"""Training steps, beside the same networks in plain float32 eager PyTorch."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from amccore import Signal, generate
from amccore.models import MODELS, build
from amccore.parameters import with_defaults
from amccore.training.batches import as_batch
from benchmarks import plain
from benchmarks.measuring import Figure, side_by_side

SINGLE = Signal(modulations=["qpsk", "16qam"], symbols=1000, snr_db=5)
MIMO = Signal(
    modulations=["qpsk", "16qam"], symbols=128, samples_per_symbol=8, tx=2, rx=4, snr_db=5
)


def _pair(
    work: str, name: str, signal: Signal, theirs: nn.Module, steps: int, **given: float
) -> Figure:
    settings = with_defaults(MODELS[name].parameters, given)
    frames = generate(signal, settings["batch_size"] // 2)
    inputs, truth = (
        torch.tensor(MODELS[name].extractor(settings)(frames)),
        torch.tensor(frames.labels),
    )
    ours, ready = build(MODELS[name], signal, settings), as_batch(inputs).contiguous()
    optimizer = torch.optim.Adam(theirs.parameters(), settings["lr"])

    def our_steps() -> None:
        for _ in range(steps):
            ours.trainer.gradients(as_batch(inputs), truth)
            ours.trainer.optimizer.step()

    def their_steps() -> None:
        for _ in range(steps):
            logits, hidden = theirs(ready)
            loss = cross_entropy(logits, truth) + 0.3 * sum(cross_entropy(h, truth) for h in hidden)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    aim = 2 if ours.precision == "bfloat16" else 1.5
    compare = partial(side_by_side, f"{work} ({ours.precision})", our_steps, their_steps)
    return compare(steps * len(truth), aim, rounds=7 if steps > 1 else 3)


def measure() -> Iterator[Figure]:
    small = plain.GSENet(64, 2, 0.25, 4)
    yield _pair(
        "GSENet steps, 64 px, width 0.25", "gsenet", SINGLE, small, 8, pixels=64, width=0.25
    )
    yield _pair("GSENet steps, full size", "gsenet", SINGLE, plain.GSENet(224, 2, 1, 4), 1)
    yield _pair("DilNet steps, 2x4", "dilnet", MIMO, plain.DilNet(4, 512, 2), 16)
