"""Trying a user's functions for faults that would give wrong results without any error.

Each check is given two copies of the function, from separate imports.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from amccore.sources.conditions import Trainable, dummy_frames
from amccore.streams import stream
from amccore.training.seeding import seeded_with

Copies = Sequence[Callable[..., np.ndarray]]

_FRAMES = 4
_NOISE_SAMPLES = 2**19
_NOISE_FRAMES = 64
_POWER_TOLERANCE = 0.02


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Within what another order of summation gives."""
    scale = float(np.abs(first).max())
    return first.shape == second.shape and np.allclose(
        first * 1.0, second * 1.0, 1e-3, 1e-4 * scale
    )


def _is_repeatable(copies: Copies, call: Callable[..., np.ndarray]) -> bool:
    first, *others = (call(each) for each in (copies[0], *copies, *copies))
    return all(_agree(first, each) for each in others)


def check_features(name: str, copies: Copies, signal: Trainable) -> None:
    iq = dummy_frames(signal, _FRAMES).iq
    if not _is_repeatable(copies, lambda function: function(iq)):
        raise ValueError(
            f"{name} gives other features each time, so a trained model could not be used again; "
            "leave what is random to augment"
        )
    among, alone = (
        copies[0](iq * np.arange(1, _FRAMES + 1, dtype="f")[:, None, None]),
        copies[0](iq[:1]),
    )
    if not _agree(among[:1], alone):
        raise ValueError(
            f"what {name} gives for a frame depends on the other frames, which come class by class and "
            "would give the class away; take means and norms within each frame, never over axis 0"
        )


def check_augmentation(name: str, copies: Copies, signal: Trainable) -> None:
    """The global generators are seeded during training, so it may draw from those too."""
    iq = dummy_frames(signal, _FRAMES).iq

    def call(function: Callable[..., np.ndarray]) -> np.ndarray:
        with seeded_with(0):
            return function(iq, stream("check"))

    _check_draws(name, copies, call)


def check_impairment(name: str, copies: Copies, signal: Trainable) -> None:
    iq = dummy_frames(signal, _FRAMES).iq
    _check_draws(name, copies, lambda function: function(iq, stream("check")))


def check_noise(name: str, copies: Copies, signal: Trainable) -> None:
    """Heavy tails make a measured power uncertain, so it may be off by six standard errors."""
    shape = signal.frame_shape
    _check_draws(name, copies, lambda function: function(stream("check"), (_FRAMES, *shape)))
    frames, rng = max(_NOISE_FRAMES, _NOISE_SAMPLES // math.prod(shape)), stream("check")
    noise = (copies[0](rng, (math.ceil(frames / 16), *shape)) for _ in range(16))
    powers = np.concatenate([np.mean(np.abs(x, dtype=float) ** 2, axis=(1, 2)) for x in noise])
    power, error = powers.mean(), powers.std() / math.sqrt(len(powers))
    if abs(power - 1) > max(_POWER_TOLERANCE, 6 * error):
        raise ValueError(
            f"{name} gives noise of power {power:.3g}, so every SNR would be wrong; scale it to a mean "
            "|x|^2 of 1, which is a variance of 1/2 in each of I and Q"
        )


def _check_draws(name: str, copies: Copies, call: Callable[..., np.ndarray]) -> None:
    if not _is_repeatable(copies, call):
        raise ValueError(
            f"{name} gives other results for the same rng, so no run could be repeated; draw from its "
            "argument rng alone"
        )
