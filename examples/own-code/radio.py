"""A modulation, a noise, an impairment, features and an augmentation."""

import numpy as np

FEATURES_PER_SAMPLE = 3


def star8():
    """Two rings of four points, the outer one rotated by 45 degrees."""
    inner = np.array([1, 1j, -1, -1j])
    return np.concatenate([inner, 2 * inner * np.exp(1j * np.pi / 4)])


def impulsive(rng, shape, impulse_rate=0.01, impulse_gain=30.0):
    """Bernoulli-Gaussian noise: a fraction of the samples has `impulse_gain` times the power."""
    gaussian = (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)
    powers = np.where(rng.random(shape) < impulse_rate, impulse_gain, 1)
    return gaussian * np.sqrt(powers / (1 + impulse_rate * (impulse_gain - 1)))


def amplifier(iq, rng, saturation=2.0):
    """Rapp's model of a solid-state amplifier, with each frame brought back to its power."""
    bent = iq / (1 + np.abs(iq / saturation) ** 4) ** 0.25
    return bent * np.sqrt(power(iq) / power(bent))


def compressed(iq, knee=2.0):
    """I, Q and the amplitude of each sample of the first antenna, with large ones limited."""
    limited = iq[:, 0] / np.maximum(1, np.abs(iq[:, 0]) / knee)
    return np.stack([limited.real, limited.imag, np.abs(limited)], axis=1)


def time_shift(iq, rng):
    """Rotate each frame in time by a random number of samples."""
    samples = iq.shape[2]
    times = np.arange(samples) + rng.integers(samples, size=(len(iq), 1, 1))
    return np.take_along_axis(iq, times % samples, axis=2)


def power(iq):
    return np.mean(np.abs(iq) ** 2, axis=(1, 2), keepdims=True)
