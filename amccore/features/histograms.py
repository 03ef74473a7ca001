"""Histograms of many frames at once."""

import numpy as np


def histograms(bins: np.ndarray, count: int) -> np.ndarray:
    """Return float32 (..., count): the fraction of the values along the last axis in each bin.

    `bins` holds unsigned bin indices below `count`.

    >>> histograms(np.array([[0, 2, 2, 2], [1, 1, 0, 1]], np.uint8), 3)
    array([[0.25, 0.  , 0.75],
           [0.25, 0.75, 0.  ]], dtype=float32)
    """
    counts = np.zeros((*bins.shape[:-1], count), np.int32)
    firsts = np.arange(0, counts.size, count, dtype=np.min_scalar_type(counts.size))
    places = bins + firsts.reshape(*bins.shape[:-1], 1)
    # This is quicker than `bincount`, which first searches the places for their range.
    np.add.at(counts.ravel(), places.ravel("K").astype(np.intp), np.int32(1))
    return np.asarray(counts.astype(np.float32) / bins.shape[-1])
