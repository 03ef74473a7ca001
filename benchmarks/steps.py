"""Training steps, beside the same networks in plain float32 eager PyTorch."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from amccore import Signal, generate
from amccore.models import MODELS, build
from amccore.parameters import Value, with_defaults
from amccore.training.batches import as_batch
from amccore.training.hardware import has_bfloat16
from amccore.training.memory import reusing_memory
from benchmarks import links, plain
from benchmarks.measuring import Figure

_TWO_CLASSES = {"modulations": ["qpsk", "16qam"]}
SINGLE, MIMO = (Signal(**link | _TWO_CLASSES) for link in (links.SINGLE, links.MIMO))
# The aims where the CPU has bfloat16, and in float32.
_SMALL_AIMS, _FULL_AIMS = (2.0, 1.7), (2.7, 1.4)


class Ours:
    """A network of the model table, with one batch of its inputs."""

    def __init__(self, name: str, signal: Signal, device: str = "cpu", **given: Value) -> None:
        settings = with_defaults(MODELS[name].parameters, given)
        frames = generate(signal, settings["batch_size"] // 2)
        self.inputs = torch.tensor(MODELS[name].extractor(settings)(frames), device=device)
        self.truth, self.lr = torch.tensor(frames.labels, device=device), settings["lr"]
        self.network = build(MODELS[name], signal, settings, device=device)

    def step(self) -> None:
        self.network.trainer.gradients(as_batch(self.inputs), self.truth)
        self.network.trainer.optimizer.step()


def _clock() -> float:
    """CPU time; or, once a card is in use, the time by which it has done what it was given."""
    if not torch.cuda.is_initialized():
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def call_seconds(work: Callable[[], object], repeats: int, *, as_in_fit: bool) -> float:
    """The time of one call, after a call that fills the caches which other work has emptied.

    `as_in_fit` sets the allocator as our training loop does.
    """
    with reusing_memory() if as_in_fit else nullcontext():
        work()
        started = _clock()
        for _ in range(repeats):
            work()
        return (_clock() - started) / repeats


def _plain_step(network: nn.Module, like: Ours) -> Callable[[], None]:
    batch, truth = as_batch(like.inputs).contiguous(), like.truth
    optimizer = torch.optim.Adam(network.to(batch.device).parameters(), like.lr)

    def step() -> None:
        logits, hidden = network(batch)
        loss = cross_entropy(logits, truth) + 0.3 * sum(cross_entropy(h, truth) for h in hidden)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def _ratios(
    work: str,
    name: str,
    signal: Signal,
    theirs: nn.Module,
    device: str,
    *,
    full: bool = False,
    **given: Value,
) -> Iterator[Figure]:
    """All sides take turns, so that a slow spell of the machine meets them alike."""
    (mixed_aim, exact_aim), steps, rounds = (_FULL_AIMS, 1, 3) if full else (_SMALL_AIMS, 5, 9)
    default = Ours(name, signal, device, **given)
    label = f"by default ({default.network.precision})"
    sides = {label: (default, exact_aim)}
    if has_bfloat16(device):
        exact = Ours(name, signal, device, precision="float32", **given)
        sides = {label: (default, mixed_aim), "in float32": (exact, exact_aim)}
    their_step, other = _plain_step(theirs, default), []
    own: dict[str, list[float]] = {label: [] for label in sides}
    for _ in range(rounds):
        other.append(call_seconds(their_step, steps, as_in_fit=False))
        for label, (ours, _) in sides.items():
            own[label].append(call_seconds(ours.step, steps, as_in_fit=True))
    for label, (ours, aim) in sides.items():
        ratio = statistics.median(b / a for a, b in zip(own[label], other, strict=True))
        rates = {
            "ours_per_s": len(ours.truth) / statistics.median(own[label]),
            "theirs_per_s": len(ours.truth) / statistics.median(other),
        }
        yield Figure(f"{work}, {label}", ratio, "x", at_least=aim, detail=rates)


def measure(device: str = "cpu") -> Iterator[Figure]:
    for pixels, batch_size in ((32, 64), (64, 32)):
        work, theirs = f"GSENet steps, {pixels} px, width 0.25", plain.GSENet(pixels, 2, 0.25, 4)
        size = {"pixels": pixels, "width": 0.25, "batch_size": batch_size}
        yield from _ratios(work, "gsenet", SINGLE, theirs, device, **size)
    theirs = plain.GSENet(224, 2, 1, 4)
    yield from _ratios("GSENet steps, full size", "gsenet", SINGLE, theirs, device, full=True)
    for width in (0.5, 1):
        work, theirs = f"DilNet steps, 2x4, width {width}", plain.DilNet(4, 512, 2, width=width)
        yield from _ratios(work, "dilnet", MIMO, theirs, device, width=width)
