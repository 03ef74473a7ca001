"""Frames of 16QAM, beside Sionna and scipy. Each peer runs at the batch size that suits it best."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats
from sionna.phy.channel import AWGN, GenerateFlatFadingChannel
from sionna.phy.mapping import QAMSource

from amccore import Signal, generate
from amccore.signals.modulation import MODULATIONS
from benchmarks.measuring import Figure, seconds, side_by_side

FRAMES = 4000
Batch = Callable[[int], object]


def _in_best_batches(batch: Batch) -> Callable[[], object]:
    def whole(size: int) -> object:
        return [batch(size) for _ in range(FRAMES // size)]

    best = min(
        (50, 200, 1000), key=lambda size: min(seconds(partial(whole, size)) for _ in range(2))
    )
    return partial(whole, best)


def _ours(**condition: object) -> Callable[[], object]:
    return partial(generate, Signal(modulations=["16qam"], snr_db=0, **condition), FRAMES)


def measure() -> Iterator[Figure]:
    source, awgn, fading = QAMSource(4), AWGN(), GenerateFlatFadingChannel(4, 4)
    rng, points = np.random.default_rng(0), MODULATIONS["16qam"].points

    def single(size: int) -> object:
        return awgn(source([size, 1000]), 1.0)

    def mimo(size: int) -> object:
        return awgn(fading(size) @ source([size, 4, 250]), 1.0)

    def shaped(beta: float, scale: float, size: int) -> object:
        noise = stats.gennorm.rvs(beta, scale=scale, size=(size, 2000), random_state=rng)
        return points[rng.integers(16, size=(size, 1000))] + noise.astype(np.float32).view(
            np.complex64
        )

    pairs = {
        "Gaussian frames, one antenna, beside Sionna": (_ours(symbols=1000), single),
        "Gaussian frames, 4x4, beside Sionna": (_ours(symbols=1000, tx=4, rx=4), mimo),
    }
    for beta in (1, 5):
        theirs = partial(shaped, beta, 0.5**0.5 / stats.gennorm(beta).std())
        pairs[f"Frames at beta {beta}, beside scipy"] = (_ours(symbols=1000, beta=beta), theirs)
    for work, (ours, batch) in pairs.items():
        yield side_by_side(work, ours, _in_best_batches(batch), FRAMES, at_least=3)
