"""Histograms of many frames at once."""

import numpy as np

_BYTE_VALUES = 256


def histograms(bins: np.ndarray, count: int) -> np.ndarray:
    """Return float32 (..., count): the fraction of the values along the last axis in each bin.

    `bins` holds bin indices below `count`, which is 256 at most.

    >>> histograms(np.array([[0, 2, 2, 2], [1, 1, 0, 1]], np.uint8), 3)
    array([[0.25, 0.  , 0.75],
           [0.25, 0.75, 0.  ]], dtype=float32)
    """
    # It is imported here to spare the studies that count nothing.
    from scipy.sparse import csr_array

    length = bins.shape[-1]
    columns = np.asarray(bins, np.uint8).astype(np.int32, order="C").ravel()
    starts = np.arange(0, bins.size + 1, length, dtype=np.int32)
    # A sparse matrix sums its repeated entries twice as fast as `bincount` counts. It does not check
    # their columns, so it has one for every value of a byte.
    ones = csr_array((np.ones_like(columns), columns, starts), (len(starts) - 1, _BYTE_VALUES))
    counts = ones.toarray()[:, :count].astype(np.float32)
    return np.asarray(counts / length).reshape(*bins.shape[:-1], count)
