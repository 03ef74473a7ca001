"""Fading: paths whose gains are random, and change with time as Clarke and Jakes describe."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from amccore.signals.draws import Quantity, is_zero
from amccore.signals.impairments import PATH_DELAYS, PATH_POWERS
from amccore.signals.matrices import correlated
from amccore.signals.noise import complex_gaussian
from amccore.signals.periodic import Periodic
from amccore.signals.phasors import sinusoids
from amccore.signals.transforms import Block, Key, Step
from amccore.streams import uniform

FADINGS = ("none", "rayleigh", "rician", "tdl_a", "tdl_d")
WITHOUT_LINE_OF_SIGHT = ("rayleigh", "tdl_a")
_RAYS = 16
"""The scattered rays of a path."""
_DIRECT_DOPPLER = 0.7
"""Of the largest, as in TR 38.901."""

# fmt: off
TDL = {
    "tdl_a": (
        (0, 0, 0.3819, 0.4025, 0.5868, 0.461, 0.5375, 0.6708, 0.575, 0.7618, 1.5375, 1.8978, 2.2242,
         2.1718, 2.4942, 2.5119, 3.0582, 4.081, 4.4579, 4.5695, 4.7966, 5.0066, 5.3043, 9.6586),
        (-math.inf, -13.4, 0, -2.2, -4, -6, -8.2, -9.9, -10.5, -7.5, -15.9, -6.6, -16.7, -12.4,
         -15.2, -10.8, -11.3, -12.7, -16.2, -18.3, -18.9, -16.6, -19.9, -29.7),
    ),
    "tdl_d": (
        (0, 0, 0.035, 0.612, 1.363, 1.405, 1.804, 2.596, 1.775, 4.042, 7.937, 9.424, 9.708, 12.525),
        (-0.2, -13.5, -18.8, -21, -22.8, -17.9, -20.1, -21.9, -22.9, -27.8, -23.6, -24.8, -30, -27.7),
    ),
}
"""3GPP TR 38.901, tables 7.7.2-1 and -4: delays in units of their rms, and powers in dB. The
first of each is the line of sight."""
# fmt: on


@dataclass(frozen=True)
class Fading(Step):
    """y(t) = sum_k H_k(t) x(t - timing - delay_k), at a mean power of 1.

    Path 0 is the line of sight, whose H is the channel matrix. Each other is a sum of rays from
    uniform directions, with complex Gaussian gains. So it is exactly Rayleigh at each instant, and
    its autocorrelation is J0(2 pi doppler lag).
    """

    timing: Quantity
    delay_spread: Quantity
    k_factor_db: Annotated[
        Quantity, Key(-40, 60, stress=(-10, 20), default=6.0, needs=("fading", ("rician",)))
    ]
    """The power of the line of sight over that of the scattered paths."""
    doppler: Annotated[Quantity, Key(0, 0.5, stress=(0, 0.01), needs=("fading", FADINGS[1:]))]
    """The largest shift, in cycles a symbol."""
    antenna_correlation: Annotated[Quantity, Key(0, 1, stress=(0, 0.95))]
    """Of neighbouring antennas, at both ends. It also acts on a channel matrix that is drawn."""

    def __call__(self, name: str, sent: Periodic, matrices: np.ndarray, block: Block) -> Periodic:
        """`name` is one of `FADINGS`, and `matrices` are (frames, rx, tx)."""
        delays, powers = self.profile(name, block)
        delays += block.drawn("timing", self.timing)[:, None]
        kept = np.sum(powers * sent.power_kept(delays), 1, keepdims=True)
        sizes = np.sqrt(powers / kept).astype(np.float32)[:, :, None, None, None]
        paths = [path for path in range(delays.shape[1]) if powers[:, path].any()]
        rays = (self._rays(path, matrices, block) for path in paths)
        if is_zero(self.doppler):
            gains = [
                sizes[:, n] * each.sum(3, keepdims=True)
                for n, (each, _) in zip(paths, rays, strict=True)
            ]
            return _through_still(sent, delays[:, paths], np.concatenate(gains, 3))
        radians = 2 * np.pi * block.drawn("doppler", self.doppler)[:, None] / sent.rate
        spectrum = np.fft.fft(sent.samples) if delays.any() else None
        arrived = np.zeros((*matrices.shape[:2], sent.period), np.complex64)
        for path, (amplitudes, shifts) in zip(paths, rays, strict=True):
            late = sent.samples
            if delays[:, path].any():
                response = sent.response(delays[:, path, None, None], np.ones(1, np.complex64))
                late = np.fft.ifft(spectrum * response)
            turns = (radians * shifts)[:, None, None]
            gain = sinusoids(sizes[:, path] * amplitudes, turns, -sent.lead, sent.period)
            arrived += (gain * late[:, None]).sum(2)
        return sent.holding(arrived)

    def profile(self, name: str, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The paths' delays in symbols and their mean powers, each (frames, paths)."""
        spread = block.drawn("delay_spread", self.delay_spread)[:, None]
        if name in TDL:
            delays, powers = np.array(TDL[name][0]), 10 ** (np.array(TDL[name][1]) / 10)
            return spread * delays, np.tile(powers / powers.sum(), (block.frames, 1))
        factor = 10 ** (block.drawn("k_factor_db", self.k_factor_db)[:, None] / 10)
        direct = factor / (1 + factor) if name == "rician" else np.zeros_like(factor)
        if is_zero(self.delay_spread):
            return np.zeros((block.frames, 2)), np.hstack([direct, 1 - direct])
        delays = np.r_[0, PATH_DELAYS - PATH_DELAYS[0]]
        return spread * delays, np.hstack([direct, (1 - direct) * PATH_POWERS])

    def _rays(self, path: int, matrices: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Their gains (frames, rx, tx, rays), and their shifts (frames, rays) over the largest."""
        frames, rx, tx = matrices.shape
        if path == 0:
            return matrices[..., None], np.full((frames, 1), _DIRECT_DOPPLER)
        gains = complex_gaussian(block.stream(f"gains of path {path}"), frames, rx, tx, _RAYS)
        if not is_zero(self.antenna_correlation):
            gains = correlated(gains, block.drawn("antenna_correlation", self.antenna_correlation))
        angles = np.pi * uniform(block.stream(f"angles of path {path}"), frames, _RAYS)
        return gains / math.sqrt(_RAYS * tx), np.cos(angles)


def _through_still(sent: Periodic, delays: np.ndarray, gains: np.ndarray) -> Periodic:
    """By paths that do not change, with `delays` (frames, paths) and `gains` (frames, rx, tx, paths)."""
    if not delays.any():
        matrices = gains.sum(3)
        # A product of matrices with one column is several times slower.
        mix = np.multiply if matrices.shape[2] == 1 else np.matmul
        return sent.holding(mix(matrices, sent.samples))
    responses = sent.response(delays[:, None, None], gains)
    return sent.holding(np.fft.ifft((responses * np.fft.fft(sent.samples)[:, None]).sum(2)))
