"""A random search that needs nothing of the victim but its scores.

White noise is a poor direction among thousands of samples. So it tries what distorts a signal
throughout: a warp of the constellation, a nonlinearity, a wandering phase, an echo, or a tone.
"""

import numpy as np

from amccore.attacks.victim import Strongest, lengths, unit
from amccore.signals.phasors import phasor
from amccore.signals.power import frame_power

DIRECTIONS = 60
"""Each costs a frame one query, or two if it is also tried backwards."""
_FIRST_STEP, _LAST_STEP = 1.0, 0.3
"""In radii."""


def search(strongest: Strongest, radii: np.ndarray, rng: np.random.Generator) -> None:
    """Go on from the strongest perturbations, for the frames that still stand."""
    for turn, size in enumerate(np.geomspace(_FIRST_STEP, _LAST_STEP, DIRECTIONS).tolist()):
        if not len(rows := strongest.standing):
            return
        iq = strongest.frames.iq[rows] + strongest.perturbations[rows]
        iq /= np.sqrt(frame_power(iq)) + 1e-30
        steps = size * radii[rows] * unit(_KINDS[turn % len(_KINDS)](iq, rng))
        for sign in (1, -1):
            tried = strongest.perturbations[rows] + sign * steps
            tried *= radii[rows] / np.maximum(lengths(tried), radii[rows])
            missed = ~strongest.offer(rows, tried)
            rows, steps = rows[missed], steps[missed]


def _gains(rng: np.random.Generator, frames: int, antennas: int = 1) -> np.ndarray:
    return rng.standard_normal((frames, antennas, 2), np.float32).view(np.complex64)


def _log_uniform(rng: np.random.Generator, frames: int, low: float, high: float) -> np.ndarray:
    return np.asarray(low * (high / low) ** rng.random((frames, 1, 1), np.float32))


def _wave(rng: np.random.Generator, angles: np.ndarray) -> np.ndarray:
    return np.asarray(np.cos(angles + 2 * np.pi * rng.random((len(angles), 1, 1), np.float32)))


def _warp(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points move by a plane wave over the I/Q plane."""
    normals = unit(_gains(rng, *iq.shape[:2])) * _log_uniform(rng, len(iq), 1, 10)
    places = (normals.conj() * iq).real.sum(1, keepdims=True)
    return np.asarray(unit(normals) * _wave(rng, places))


def _nonlinearity(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sample's gain depends on its amplitude."""
    sizes = np.sqrt(np.mean(np.square(np.abs(iq)), 1, keepdims=True))
    return np.asarray(iq * _wave(rng, sizes * _log_uniform(rng, len(iq), 1, 12)))


def _harmonic(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points are drawn to or from two, four or eight phases, as those of PSK lie."""
    angles, order = np.angle(iq), rng.choice(np.array([2, 4, 8], np.float32), (len(iq), 1, 1))
    mean = np.angle(phasor(order * angles).sum(2, keepdims=True))
    return np.asarray(1j * iq * np.sin(order * angles - mean))


def _wander(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The gain and the phase change with time."""
    times = np.arange(iq.shape[2], dtype=np.float32)
    speeds = _log_uniform(rng, len(iq), 1 / len(times), np.pi)
    return np.asarray(iq * _gains(rng, len(iq)) * _wave(rng, speeds * times))


def _echo(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    delayed = np.roll(iq, (rng.integers(iq.shape[1]), rng.integers(-8, 9)), (1, 2))
    return np.asarray(delayed * _gains(rng, *iq.shape[:2]))


def _tone(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    speeds = _log_uniform(rng, len(iq), 0.1 / iq.shape[2], np.pi) * rng.choice([-1, 1])
    return np.asarray(_gains(rng, *iq.shape[:2]) * phasor(speeds * np.arange(iq.shape[2])))


_KINDS = (_nonlinearity, _harmonic, _warp, _wander, _warp, _echo, _nonlinearity, _tone)
