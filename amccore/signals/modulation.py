"""The constellations, each of unit mean power."""

import math
import re
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Modulation:
    """Equally likely `points`; with `offset`, the Q component lags by half a symbol."""

    points: np.ndarray
    offset: bool = False
    bandwidth_time: float | None = None
    """Given for FSK: BT of the Gaussian filter, or infinity for none."""

    @property
    def bits(self) -> float:
        return math.log2(len(self.points))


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


def _apsk(*rings: tuple[int, float, float]) -> np.ndarray:
    """Each ring is its count of points, its radius, and its first point's angle in steps."""
    points = [r * np.exp(2j * np.pi * (np.arange(n) + first) / n) for n, r, first in rings]
    return _unit_power(np.concatenate(points))


MODULATIONS = {
    "bpsk": Modulation(_ask(2)),
    "4ask": Modulation(_ask(4)),
    "qpsk": Modulation(_qam(2)),
    "oqpsk": Modulation(_qam(2), offset=True),
    "8psk": Modulation(_psk(8)),
    "16qam": Modulation(_qam(4)),
    "32qam": Modulation(_qam(6, cross=True)),
    "64qam": Modulation(_qam(8)),
    "16psk": Modulation(_psk(16)),
    # The rings of DVB-S2 at code rate 3/4.
    "16apsk": Modulation(_apsk((4, 1, 0.5), (12, 2.85, 0.5))),
    "32apsk": Modulation(_apsk((4, 1, 0.5), (12, 2.84, 0.5), (16, 5.27, 0))),
    "256qam": Modulation(_qam(16)),
    "gfsk": Modulation(_ask(2), bandwidth_time=0.35),
    "cpfsk": Modulation(_ask(2), bandwidth_time=math.inf),
}

_SYNONYMS = {"2psk": "bpsk", "4psk": "qpsk", "4qam": "qpsk", "4pam": "4ask", "offsetqpsk": "oqpsk"}


def plain_spelling(name: str) -> str:
    """Without case or separators, and with the order first."""
    plain = re.sub(r"[\s_\u2010-\u2015-]", "", name.lower())
    return re.sub(r"^([a-z]*(?:sk|qam|pam))(\d+)$", r"\2\1", plain)


def spelling_key(name: str) -> str:
    """The same for all usual spellings of a name, also of one that is not in the table.

    >>> [spelling_key(name) for name in ("2PSK", "QAM16", "16-QAM", "PAM4", "AM-DSB")]
    ['bpsk', '16qam', '16qam', '4ask', 'amdsb']
    """
    plain = plain_spelling(name)
    return _SYNONYMS.get(plain, plain)


def canonical_name(name: str) -> str:
    """The table's name for any usual spelling."""
    if (key := spelling_key(name)) not in MODULATIONS:
        raise ValueError(f"unknown modulation {name!r}; choose from {', '.join(MODULATIONS)}")
    return key
