"""The constellations, each of unit mean power."""

import re
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Modulation:
    """Equally likely `points`; with `offset`, the Q rail lags by half a symbol."""

    points: np.ndarray
    offset: bool = False

    @property
    def bits(self) -> int:
        return len(self.points).bit_length() - 1


def _unit_power(points: np.ndarray) -> np.ndarray:
    return np.asarray(points / np.sqrt(np.mean(np.abs(points) ** 2)), dtype=np.complex64)


def _ask(order: int) -> np.ndarray:
    return _unit_power(np.arange(1 - order, order, 2))


def _psk(order: int) -> np.ndarray:
    return _unit_power(np.exp(2j * np.pi * np.arange(order) / order))


def _qam(side: int, *, cross: bool = False) -> np.ndarray:
    levels = np.arange(1 - side, side, 2)
    points = (levels[:, None] + 1j * levels).ravel()
    if cross:
        points = points[np.abs(points.real * points.imag) < (side - 1) ** 2]
    return _unit_power(points)


MODULATIONS = {
    "bpsk": Modulation(_ask(2)),
    "4ask": Modulation(_ask(4)),
    "qpsk": Modulation(_qam(2)),
    "oqpsk": Modulation(_qam(2), offset=True),
    "8psk": Modulation(_psk(8)),
    "16qam": Modulation(_qam(4)),
    "32qam": Modulation(_qam(6, cross=True)),
    "64qam": Modulation(_qam(8)),
}

_SYNONYMS = {"2psk": "bpsk", "4psk": "qpsk", "4qam": "qpsk", "4pam": "4ask", "offsetqpsk": "oqpsk"}


def canonical_name(name: str) -> str:
    """The table's name for any usual spelling.

    >>> [canonical_name(name) for name in ("2PSK", "QAM16", "16-QAM", "PAM4")]
    ['bpsk', '16qam', '16qam', '4ask']
    """
    plain = re.sub(r"[\s_\u2010-\u2015-]", "", name.lower())
    plain = re.sub(r"^([a-z]+)(\d+)$", r"\2\1", plain)
    plain = _SYNONYMS.get(plain, plain)
    if plain not in MODULATIONS:
        raise ValueError(f"unknown modulation {name!r}; choose from {', '.join(MODULATIONS)}")
    return plain
