"""Frames with what was sent before and after them, so that they can be delayed and resampled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.signals.echoes import Echoes
from amccore.signals.phasors import sinusoids


@dataclass(frozen=True)
class Periodic:
    """One period of a signal, with each frame in its middle."""

    samples: np.ndarray
    """complex64 (frames, antennas, period)."""
    guard: int
    """The symbols before a frame, and after it."""
    rate: int
    """Samples a symbol."""
    oversampling: int = 1
    """How many of them make one of the frame's."""
    is_held: bool = False
    """Each sample is a level that is held for its duration. Otherwise the signal is band-limited."""

    @property
    def lead(self) -> int:
        return self.guard * self.rate

    @property
    def period(self) -> int:
        return int(self.samples.shape[-1])

    def holding(self, samples: np.ndarray) -> Self:
        return replace(self, samples=samples)

    def response(self, delays: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Of paths (..., paths), with delays in symbols, at each frequency of the samples' FFT."""
        late = delays * self.rate
        if self.is_held:
            # A delayed sample is the mean over its own duration, and so a mix of two held ones.
            whole = np.floor(late)
            part = (late - whole).astype(np.float32)
            late = np.concatenate([whole, whole + 1], -1)
            gains = np.concatenate([gains * (1 - part), gains * part], -1)
        radians = -2 * np.pi / self.period * late
        return np.fft.ifftshift(sinusoids(gains, radians, -(self.period // 2), self.period), -1)

    def power_kept(self, delays: np.ndarray) -> np.ndarray:
        """The fraction that a frame keeps at each of its `delays`: mixing held samples loses some."""
        if not self.is_held or not delays.any():
            return np.ones_like(delays)
        lags = range(self.oversampling + 1)
        rolled = (np.roll(self.samples, lag, -1) for lag in lags)
        products = [np.vecdot(each, self.samples).real.sum(1, keepdims=True) for each in rolled]

        def power(part: np.ndarray | float) -> np.ndarray:
            weights = [1 - part, *[1] * (self.oversampling - 1), part]
            terms = (weights[i] * weights[j] * products[abs(i - j)] for i in lags for j in lags)
            return np.asarray(np.maximum(sum(terms), 1e-30))

        return np.asarray(power(delays * self.rate % 1) / power(0))

    def echoed(self, echoes: Echoes) -> Self:
        spectrum = np.fft.fft(self.samples) * self.response(echoes.delays, echoes.gains)[:, None]
        return self.holding(np.fft.ifft(spectrum, out=spectrum))

    def frames(self, steps: np.ndarray | None = None) -> np.ndarray:
        """complex64 (frames, antennas, samples). `steps` is each frame's sample period, else 1."""
        count = self.period - 2 * self.lead
        if steps is None:
            fine = self.samples[..., self.lead : self.lead + count]
        else:
            fine = self._read_held(steps, count) if self.is_held else self._resampled(steps, count)
        if self.is_held and self.oversampling > 1:
            return np.asarray(fine.reshape(*fine.shape[:2], -1, self.oversampling).mean(3))
        return fine if self.oversampling == 1 else fine[..., :: self.oversampling].copy()

    def _read_held(self, steps: np.ndarray, count: int) -> np.ndarray:
        times = self.lead + steps[:, None, None] * np.arange(count)
        whole = times.astype(np.intp)
        before, after = (
            np.take_along_axis(self.samples, (whole + n) % self.period, 2) for n in (0, 1)
        )
        return np.asarray(before + (after - before) * (times - whole).astype(np.float32))

    def _resampled(self, steps: np.ndarray, count: int) -> np.ndarray:
        """The sum of the Fourier series at evenly spaced times, which is a chirp z-transform."""
        spectrum = np.fft.fftshift(np.fft.fft(self.samples, norm="forward"), -1)
        frames = np.empty((*spectrum.shape[:2], count), np.complex64)
        radians = 2j * np.pi / self.period
        for step in np.unique(steps):
            turn, start = np.exp(radians * step), np.exp(-radians * self.lead)
            sums = scipy.signal.czt(spectrum[steps == step], count, turn, start)
            times = self.lead + step * np.arange(count)
            frames[steps == step] = sums * np.exp(-radians * (self.period // 2) * times)
        return frames
