"""Frames of 16QAM, beside Sionna and scipy. Each peer runs at the batch size that suits it best."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats
from sionna.phy.channel import AWGN, GenerateFlatFadingChannel, TimeChannel
from sionna.phy.channel.tr38901 import TDL
from sionna.phy.mapping import QAMSource

from amccore import Signal, generate
from amccore.signals.modulation import MODULATIONS
from benchmarks.measuring import Figure, seconds, side_by_side

FRAMES = 4000
TDL_FRAMES = 80
Batch = Callable[[int], object]


def _in_best_batches(batch: Batch, frames: int = FRAMES) -> Callable[[], object]:
    def whole(size: int) -> object:
        return [batch(size) for _ in range(frames // size)]

    sizes = (frames // 80, frames // 20, frames // 4)
    best = min(sizes, key=lambda size: min(seconds(partial(whole, size)) for _ in range(2)))
    return partial(whole, best)


def _ours(frames: int = FRAMES, **condition: object) -> Callable[[], object]:
    return partial(generate, Signal(modulations=["16qam"], snr_db=0, **condition), frames)


def measure() -> Iterator[Figure]:
    source, awgn, fading = QAMSource(4), AWGN(), GenerateFlatFadingChannel(4, 4)
    rng, points = np.random.default_rng(0), MODULATIONS["16qam"].points

    def single(size: int) -> object:
        return awgn(source([size, 1000]), 1.0)

    def mimo(size: int) -> object:
        return awgn(fading(size) @ source([size, 4, 250]), 1.0)

    one_path = GenerateFlatFadingChannel(1, 1)

    def rayleigh(size: int) -> object:
        return awgn(one_path(size) * source([size, 1, 1000]), 1.0)

    def shaped(beta: float, scale: float, size: int) -> object:
        noise = stats.gennorm.rvs(beta, scale=scale, size=(size, 2000), random_state=rng)
        return points[rng.integers(16, size=(size, 1000))] + noise.astype(np.float32).view(
            np.complex64
        )

    pairs = {
        "Gaussian frames, one antenna, beside Sionna": (_ours(symbols=1000), single),
        "Gaussian frames, 4x4, beside Sionna": (_ours(symbols=1000, tx=4, rx=4), mimo),
        "Rayleigh fading, beside Sionna": (_ours(symbols=1000, fading="rayleigh"), rayleigh),
    }
    for beta in (1, 5):
        theirs = partial(shaped, beta, 0.5**0.5 / stats.gennorm(beta).std())
        pairs[f"Frames at beta {beta}, beside scipy"] = (_ours(symbols=1000, beta=beta), theirs)
    for work, (ours, batch) in pairs.items():
        yield side_by_side(work, ours, _in_best_batches(batch), FRAMES, at_least=3)
    # At a million symbols a second and a wavelength of one metre, 1 km/s is 0.001 cycles a symbol.
    profile = TDL("A", 0.3e-6, 299_792_458.0, min_speed=1e3, max_speed=1e3)
    channel = TimeChannel(profile, 1e6, 1000, maximum_delay_spread=3e-6)
    theirs = _in_best_batches(lambda size: channel(source([size, 1, 1, 1000]), 1.0), TDL_FRAMES)
    ours = _ours(TDL_FRAMES, symbols=1000, fading="tdl_a", delay_spread=0.3, doppler=0.001)
    yield side_by_side("TDL-A with Doppler, beside Sionna", ours, theirs, TDL_FRAMES, at_least=3)
