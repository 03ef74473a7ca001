"""Random streams keyed by what they are for, never by who draws from them or when."""

import hashlib
import math

import numpy as np


def seed_for(*purpose: str | int) -> int:
    """A 63-bit seed that depends on `purpose` alone."""
    digest = hashlib.sha256("\0".join(map(str, purpose)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def stream(*purpose: str | int) -> np.random.Generator:
    """The random stream for `purpose`; different purposes are independent."""
    return np.random.Generator(np.random.SFC64(seed_for(*purpose)))


def random_bits(rng: np.random.Generator, count: int, dtype: type[np.generic]) -> np.ndarray:
    """`count` uniform unsigned integers, cut from the raw stream, which numpy keeps stable."""
    words = -(-count * np.dtype(dtype).itemsize // 8)
    return np.asarray(rng.bit_generator.random_raw(words)).view(dtype)[:count]


def uniform(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """float64 from 0 to 1, and never either. A first row is the same however many follow."""
    return np.asarray((random_bits(rng, math.prod(shape), np.uint32).reshape(shape) + 0.5) / 2**32)
