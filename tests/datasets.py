"""A small data set, and ways to read its splits."""

import numpy as np

from amccore.sources.datasets import Dataset
from amccore.sources.splits import Splits, fingerprints

CLASSES = ("am-dsb", "bpsk", "16qam")
NAMES, LEVELS, EACH = ["AM-DSB", "BPSK", "QAM16"], [-2, 4], 10
COMPONENTS = np.random.default_rng(0).normal(0, 0.008, (60, 2, 16)).astype(np.float32)
IQ = COMPONENTS[:, 0] + 1j * COMPONENTS[:, 1]
NUMBERS, SNRS = np.repeat(range(3), 20), np.tile(np.repeat(LEVELS, EACH), 3)
TEXTS = np.array(NAMES)[NUMBERS]


def split(dataset, fractions=(0.6, 0.2, 0.2), seed=0):
    return Splits(dataset, np.concatenate(list(fingerprints(dataset))), fractions, seed)


def npz(tmp_path, **changes):
    arrays = {"X": COMPONENTS, "y": TEXTS, "snr": SNRS, **changes}
    np.savez(tmp_path / "data.npz", **{k: v for k, v in arrays.items() if v is not None})
    return Dataset(tmp_path / "data.npz")
