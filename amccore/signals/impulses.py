"""Impulsive noises. Each is circular Gaussian noise whose variance V is drawn for each sample."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import special

from amccore.signals.draws import Quantity
from amccore.signals.transforms import Key, Step
from amccore.streams import random_bits

Shape = tuple[int, int]
Law = tuple[np.ndarray, np.ndarray]
"""Values of V, and their probabilities."""

_LARGEST_LOG = math.log(1e12)
"""Of V. The fourth power of a larger sample would overflow float32."""
_LOG_STEP = 0.04
_ANGLES = 4096


class Impulses(Step, ABC):
    """Its methods take its keys as numbers: for `variances` as (frames, 1), with one a frame."""

    @staticmethod
    @abstractmethod
    def variances(rng: np.random.Generator, shape: Shape, *keys: np.ndarray) -> np.ndarray:
        """float32 (frames, samples), for a noise of power 1."""

    @staticmethod
    @abstractmethod
    def law(*keys: float) -> Law: ...


@dataclass(frozen=True)
class Stable(Impulses):
    """Isotropic alpha-stable noise: V is positive stable of index alpha / 2, with E log V = 0.

    It has no variance, so its power is the geometric one, which at alpha = 2 is the usual power.
    """

    alpha: Annotated[
        Quantity, Key(0.5, 2, stress=(1.1, 2), default=1.5, needs=("noise", ("stable",)))
    ]

    @staticmethod
    def variances(rng: np.random.Generator, shape: Shape, *keys: np.ndarray) -> np.ndarray:
        index = (keys[0] / 2).astype(np.float32)
        bits = random_bits(rng, 2 * math.prod(shape), np.uint32).reshape(shape[0], 2, shape[1])
        # Impulses come from where these two are near 0, since float32 is finest there.
        before_end, tail = ((bits[:, n].astype(np.float32) + 0.5) / 2**32.000001 for n in (0, 1))
        exponential = -np.log1p(-tail)
        logs = _log_kanter(index, before_end) - (1 / index - 1) * np.log(exponential)
        return np.asarray(np.exp(np.minimum(logs, _LARGEST_LOG)))

    @staticmethod
    def law(*keys: float) -> Law:
        if (index := keys[0] / 2) == 1:
            return np.ones(1), np.ones(1)
        logs = _LOG_STEP * np.arange(-400, round(_LARGEST_LOG / _LOG_STEP))
        # The angles crowd towards the end from which the impulses come.
        edges = np.linspace(0, 1, _ANGLES + 1) ** 4
        excess = _log_kanter(index, (edges[1:] + edges[:-1]) / 2) - logs[:-1, None] - _LOG_STEP / 2
        below = np.exp(-np.exp(np.minimum(excess / (1 / index - 1), 700))) @ np.diff(edges)
        return np.exp(logs), np.diff(below, prepend=0, append=1)


def _log_kanter(index: float | np.ndarray, before_end: np.ndarray) -> np.ndarray:
    """log V at an exponential of 1, by Kanter's formula at the angle pi (1 - `before_end`)."""
    angle, rest = np.pi * (1 - before_end), 1 - index

    def log_sine(radians: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(np.maximum(np.sin(radians), 1e-30)))

    # sin(index * angle) is written so that it stays exact where the index is near 1.
    first = log_sine(np.pi * (rest + index * before_end)) - log_sine(np.pi * before_end) / index
    return np.asarray(first + rest / index * (log_sine(rest * angle) - np.euler_gamma))


@dataclass(frozen=True)
class ClassA(Impulses):
    """Middleton's class A: V = (m / A + Gamma) / (1 + Gamma), where m is Poisson with mean A."""

    impulse_index: Annotated[
        Quantity,
        Key(1e-4, 100, stress=(0.01, 1), default=0.1, needs=("noise", ("class_a",)), log=True),
    ]
    """A, the mean number of impulses in a sample."""
    gaussian_ratio: Annotated[
        Quantity,
        Key(1e-6, 100, stress=(0.001, 1), default=0.1, needs=("noise", ("class_a",)), log=True),
    ]
    """Gamma, the power of the Gaussian background over that of the impulses."""

    @staticmethod
    def variances(rng: np.random.Generator, shape: Shape, *keys: np.ndarray) -> np.ndarray:
        index, ratio = keys
        return np.asarray((rng.poisson(index, shape) / index + ratio) / (1 + ratio), np.float32)

    @staticmethod
    def law(*keys: float) -> Law:
        index, ratio = keys
        counts = np.arange(round(index + 7 * math.sqrt(index)) + 8)
        chances = np.exp(counts * math.log(index) - index - special.gammaln(counts + 1))
        return (counts / index + ratio) / (1 + ratio), chances


@dataclass(frozen=True)
class Bernoulli(Impulses):
    """Bernoulli-Gaussian noise: V is v, or k v with probability epsilon."""

    impulse_rate: Annotated[
        Quantity, Key(0, 1, stress=(0.01, 0.3), default=0.05, needs=("noise", ("bernoulli",)))
    ]
    """Epsilon."""
    impulse_ratio: Annotated[
        Quantity,
        Key(1, 1e6, stress=(1, 1000), default=50.0, needs=("noise", ("bernoulli",)), log=True),
    ]
    """k."""

    @staticmethod
    def variances(rng: np.random.Generator, shape: Shape, *keys: np.ndarray) -> np.ndarray:
        rate, ratio = keys
        quiet = 1 / (1 + rate * (ratio - 1))
        is_hit = random_bits(rng, math.prod(shape), np.uint32).reshape(shape) < rate * 2**32
        return np.asarray(np.where(is_hit, ratio * quiet, quiet), np.float32)

    @staticmethod
    def law(*keys: float) -> Law:
        rate, ratio = keys
        return np.array([1, ratio]) / (1 + rate * (ratio - 1)), np.array([1 - rate, rate])


IMPULSES: dict[str, type[Impulses]] = {"stable": Stable, "class_a": ClassA, "bernoulli": Bernoulli}
