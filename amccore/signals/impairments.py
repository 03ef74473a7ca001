"""What a real link does to a signal, in its order: paths, timing, carrier, and the I/Q mixer."""

from collections.abc import Callable

import numpy as np

from amccore.signals.condition import IMPAIRMENTS, Signal
from amccore.signals.draws import per_frame
from amccore.signals.noise import tabulated_noise
from amccore.signals.pulse import phasor
from amccore.streams import stream

_PATH_POWERS = np.exp(-np.arange(6)) / np.exp(-np.arange(6)).sum()
_STEPS = np.arange(6) - _PATH_POWERS @ np.arange(6)
PATH_DELAYS = _STEPS / np.sqrt(_PATH_POWERS @ _STEPS**2)
"""Evenly spaced, and of mean 0 and rms width 1 under the paths' falling mean powers."""

Arriving = Callable[[np.ndarray | None], np.ndarray]
"""The frames, (frames, rx, samples), after a delay in symbols for each."""


def impaired(arriving: Arriving, signal: Signal, *purpose: str | int) -> np.ndarray:
    """Each frame keeps the power that it has without impairments, so its SNR is the labelled one."""
    clean = iq = arriving(None)
    frames, _, samples = clean.shape
    size = {key: per_frame(getattr(signal, key), frames, *purpose, key) for key in IMPAIRMENTS}
    if "delay_spread" in signal.impairments:
        gains = path_gains(stream(*purpose, "paths"), frames)
        iq = np.zeros_like(clean)
        for gain, delay in zip(gains.T, PATH_DELAYS, strict=True):
            iq += gain[:, None, None] * arriving(size["timing"] + delay * size["delay_spread"])
    elif "timing" in signal.impairments:
        iq = arriving(size["timing"])
    times = np.arange(samples) / signal.samples_per_symbol
    angle = np.radians(size["phase_deg"])[:, None] + 2 * np.pi * size["cfo"][:, None] * times
    if "phase_noise_deg" in signal.impairments:
        steps = _gaussian(stream(*purpose, "phase walk"), frames, samples)
        per_sample = np.radians(size["phase_noise_deg"]) / np.sqrt(signal.samples_per_symbol)
        angle[:, 1:] += per_sample[:, None] * steps[:, 1:].cumsum(1, dtype=float)
    iq = _unbalanced(iq * phasor(angle)[:, None], size["iq_gain_db"], size["iq_phase_deg"])
    iq *= np.sqrt(_power(clean) / np.maximum(_power(iq), 1e-30))
    return iq


def path_gains(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Rayleigh gains, (frames, paths), turned so that together they leave the carrier's phase."""
    gains = _gaussian(rng, frames, 2 * len(_PATH_POWERS)).view(np.complex64)
    gains *= np.sqrt(_PATH_POWERS / 2)
    return np.asarray(gains * phasor(-np.angle(gains.sum(1, keepdims=True))))


def _unbalanced(iq: np.ndarray, gain_db: np.ndarray, phase_deg: np.ndarray) -> np.ndarray:
    gain, lean = 10 ** (gain_db[:, None, None] / 20), np.radians(phase_deg)[:, None, None]
    iq.imag = np.cos(lean) * iq.imag + np.sin(lean) * iq.real
    iq.real *= gain
    return iq


def _gaussian(rng: np.random.Generator, frames: int, count: int) -> np.ndarray:
    return tabulated_noise(rng, np.full(frames, 2.0), count)


def _power(iq: np.ndarray) -> np.ndarray:
    return np.asarray(np.mean(iq.real**2 + iq.imag**2, axis=(1, 2), keepdims=True))
