"""A modulation, a noise, an impairment, features and an augmentation."""

import numpy as np

FEATURES_PER_SAMPLE = 3


def star8():
    """Two rings of four points, the outer one rotated by 45 degrees."""
    inner = np.array([1, 1j, -1, -1j])
    return np.concatenate([inner, 2 * inner * np.exp(1j * np.pi / 4)])


def bursts(rng, shape, duty=0.5):
    """Gaussian noise that is on for a fraction of each frame, in one stretch."""
    gaussian = (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)
    since_start = (np.arange(shape[2]) / shape[2] - rng.random((shape[0], 1, 1))) % 1
    return gaussian * (since_start < duty) / np.sqrt(duty)


def amplifier(iq, rng, drive=0.3):
    """Saleh's model of a travelling-wave tube, with each frame brought back to its power."""
    load = np.abs(drive * iq) ** 2
    bent = iq / (1 + load) * np.exp(1j * np.pi / 3 * load / (1 + load))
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
