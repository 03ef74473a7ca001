"""Channel matrices: as a user writes one, and with correlated antennas."""

from typing import Any

import numpy as np


def spelled(written: Any) -> str:
    """One text for a matrix that is given as a list of rows, or as a text with ; between them.

    >>> spelled([[1, "0.5 + 2i"], [0, -1j]]), spelled("[1, 0.5+2j; 0 -1j]")
    ('1 0.5+2j; 0 -1j', '1 0.5+2j; 0 -1j')
    """
    return "; ".join(" ".join(map(_text, row)) for row in entries(written).tolist())


def _text(entry: complex) -> str:
    return str(entry + 0).strip("()") if entry.imag else str(entry.real + 0).removesuffix(".0")


def entries(written: Any) -> np.ndarray:
    """complex128 (rx, tx). Raises ValueError."""
    if isinstance(written, str):
        written = [row.replace(",", " ").split() for row in written.strip(" []").split(";")]
    try:
        rows = np.array(written, object)
        texts = ("".join(str(each).split()).replace("i", "j") for each in rows.ravel())
        matrix: np.ndarray = np.array(list(map(complex, texts))).reshape(rows.shape)
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or not 0 < np.abs(matrix).sum() < np.inf:
        raise ValueError(
            "must be a row of numbers for each receive antenna, not all 0, as in [[1, 0.5+2j], [0, 1]]"
        )
    return matrix


def correlated(gains: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Independent gains (frames, rx, tx, ...) with R[i, j] = rho^|i - j| on both sides.

    That R is the covariance of a first-order recursion, which here runs along each side's antennas.
    """
    gains = gains.copy()
    rho = correlations.astype(np.float32).reshape(-1, *[1] * (gains.ndim - 2))
    for side in (gains.swapaxes(0, 1), np.moveaxis(gains, 2, 0)):
        for antenna in range(1, len(side)):
            side[antenna] = rho * side[antenna - 1] + np.sqrt(1 - rho**2) * side[antenna]
    return gains
