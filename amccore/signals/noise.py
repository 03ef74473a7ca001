"""Generalized Gaussian noise of zero mean and unit variance.

The density is beta / (2 v Gamma(1/beta)) exp(-|x / v|^beta), where
v^2 = Gamma(1/beta) / Gamma(3/beta).

A sample is the inverse distribution function of 32 random bits. The top 14 bits pick one of 16,384
equally likely cells and the rest a place in it, by linear interpolation, which keeps the
distribution function within 2e-6 of the true one. In the outer cells, where that would bend the
tails, the inverse is computed exactly.
"""

import math
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import special

from amccore.streams import random_bits

_CELL_BITS = 14
_PLACE_BITS = 32 - _CELL_BITS
_CELLS = 2**_CELL_BITS
_TAIL_CELLS = 8
_CHUNK = 2**15
"""Samples worked on at once: few enough to stay in the processor's cache."""


def _log_scale(beta: float | np.ndarray) -> np.ndarray:
    return np.asarray((special.gammaln(1 / beta) - special.gammaln(3 / beta)) / 2)


def quantile(beta: float, fractions: np.ndarray) -> np.ndarray:
    """The values below which these fractions of the noise lie."""
    if beta == 2:
        return np.asarray(special.ndtri(fractions))
    outside = 2 * np.minimum(fractions, 1 - fractions)
    gamma = special.gammainccinv(1 / beta, outside)
    with np.errstate(divide="ignore"):
        # At a large beta the gamma variate underflows; there the density is flat.
        flat = np.log1p(-outside) + math.lgamma(1 + 1 / beta)
        log_size = np.where(gamma > 1e-30, np.log(gamma) / beta, flat)
    return np.asarray(np.sign(fractions - 0.5) * np.exp(log_size + _log_scale(beta)))


def survival_function(beta: float, values: np.ndarray) -> np.ndarray:
    """The fraction of the noise that lies above each of `values`, which are 0 or more."""
    with np.errstate(divide="ignore", over="ignore"):
        log_size = np.log(values) - _log_scale(beta)
        gamma = np.exp(beta * log_size)
        flat = -np.expm1(log_size - math.lgamma(1 + 1 / beta))
    return np.asarray(np.where(gamma > 1e-30, special.gammaincc(1 / beta, gamma), flat) / 2)


@lru_cache(maxsize=64)
def _cells(beta: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's first value, and its rise per step of the place; a tail's rise is NaN."""
    edges = np.full(_CELLS + 1, np.nan)
    inner = np.arange(_TAIL_CELLS, _CELLS - _TAIL_CELLS + 1)
    edges[inner] = quantile(beta, inner / _CELLS)
    return edges[:-1].astype(np.float32), (np.diff(edges) / 2**_PLACE_BITS).astype(np.float32)


def _from_bits(betas: np.ndarray, bits: np.ndarray, noise: np.ndarray) -> None:
    """Fill float32 `noise` from uint32 `bits`. Both are (frames, length), with one beta a frame."""
    frames, length = bits.shape
    distinct = sorted(set(betas.tolist()))
    start, rise = _cells(distinct[0])
    tables = np.searchsorted(distinct, betas)
    if are_several := len(distinct) > 1:
        # The tables lie end to end, so that frames need not be sorted by their beta.
        start, rise = (np.concatenate(each) for each in zip(*map(_cells, distinct), strict=True))
    first_cells = (tables * _CELLS).astype(np.uint32)[:, None]
    rows = max(1, _CHUNK // length)
    for row, column in product(range(0, frames, rows), range(0, length, _CHUNK)):
        part = np.s_[row : row + rows, column : column + _CHUNK]
        chunk, values = bits[part], noise[part]
        narrow = chunk >> _PLACE_BITS
        if are_several:
            narrow += first_cells[row : row + rows]
        cells = narrow.astype(np.intp)
        values[:] = np.bitwise_and(chunk, 2**_PLACE_BITS - 1, out=narrow).view(np.int32)
        values *= rise.take(cells, mode="wrap")
        values += start.take(cells, mode="wrap")
    tails = np.flatnonzero(np.isnan(noise))
    tables_of_tails = tables[tails // length]
    for table, beta in enumerate(distinct):
        places = tails[tables_of_tails == table]
        noise.put(places, quantile(beta, (bits.take(places) + 0.5) / 2**32))


def tabulated_noise(
    rng: np.random.Generator, betas: np.ndarray, length: int, out: np.ndarray | None = None
) -> np.ndarray:
    """float32 (frames, length), with one beta a frame; for betas that take few values."""
    bits = random_bits(rng, len(betas) * length, np.uint32).reshape(-1, length)
    noise = np.empty(bits.shape, np.float32) if out is None else out
    _from_bits(betas, bits, noise)
    return noise


def gamma_noise(
    rng: np.random.Generator, betas: np.ndarray, length: int, out: np.ndarray | None = None
) -> np.ndarray:
    """As `tabulated_noise`, for betas that all differ: v * Gamma(1 + 1/beta)^(1/beta) * U(-1, 1)."""
    sizes, signs = rng.spawn(2)
    noise = np.empty((len(betas), length), np.float32) if out is None else out
    rows = max(1, _CHUNK // length)
    for row in range(0, len(betas), rows):
        beta, values = betas[row : row + rows, None], noise[row : row + rows]
        gamma = sizes.standard_gamma(1 + 1 / beta, values.shape)
        values[:] = np.exp(np.log(gamma) / beta + _log_scale(beta)) * signs.uniform(
            -1, 1, gamma.shape
        )
    return noise


def gaussian(rng: np.random.Generator, frames: int, count: int) -> np.ndarray:
    """float32 (frames, count), of unit variance."""
    return tabulated_noise(rng, np.full(frames, 2.0), count)


def complex_gaussian(rng: np.random.Generator, frames: int, *shape: int) -> np.ndarray:
    """complex64 (frames, *shape), circular and of unit power."""
    parts = gaussian(rng, frames, 2 * math.prod(shape)) * math.sqrt(0.5)
    return np.asarray(parts).view(np.complex64).reshape(frames, *shape)
