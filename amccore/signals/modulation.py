"""The table of modulations, each of unit mean power."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from amccore.signals import unkeyed


@dataclass(frozen=True)
class Modulation:
    """Equally likely `points`; with `offset`, the Q component lags by half a symbol."""

    points: np.ndarray
    offset: bool = False
    bandwidth_time: float | None = None
    """Given for FSK: BT of the Gaussian filter, or infinity for none. The points are then its
    frequencies, in quarters of a cycle a symbol."""
    alternates: bool = False
    """Every other symbol is rotated by 45 degrees."""
    least_samples: int = 1
    """A symbol, below which its spectrum would be aliased."""

    @property
    def bits(self) -> float:
        return math.log2(len(self.points))

    @property
    def has_carrier(self) -> bool:
        """Whether it has a spectral line at its carrier, as OOK has."""
        return bool(abs(self.points.mean()) > 0.01)

    @property
    def is_memoryless(self) -> bool:
        """Whether each symbol is any of the points, whatever the others are."""
        return self.bandwidth_time is None and not self.alternates


@dataclass(frozen=True)
class Unkeyed:
    """A waveform that has no constellation and no pulse. See `unkeyed` for `make`."""

    make: Callable[[np.random.Generator, unkeyed.Shape, int], np.ndarray]
    bits: float = 0
    """A symbol; 0 for an analog one."""
    has_carrier: bool = False
    least_samples: int = 1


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
        points = points[np.minimum(np.abs(points.real), np.abs(points.imag)) < 2 * side // 3]
    return _unit_power(points)


def _apsk(*rings: tuple[int, float, float]) -> np.ndarray:
    """Each ring is its count of points, its radius, and its first point's angle in steps."""
    points = [r * np.exp(2j * np.pi * (np.arange(n) + first) / n) for n, r, first in rings]
    return _unit_power(np.concatenate(points))


def _apsk128() -> np.ndarray:
    """That of DVB-S2X at code rate 135/180: each ring's radius, and its angles in 1/28 degree."""
    rings = {
        1: (332, 927, 1593, 2187),
        1.715: (242, 1017, 1503, 2278),
        2.118: (414, 845, 1673, 2106),
        2.681: (427, 834, 1686, 2094),
        2.75: (133, 1126, 1393, 2387),
        3.819: (111, 330, 528, 732, 929, 1149, 1372, 1590, 1789, 1993, 2190, 2408),
    }
    first = np.concatenate([r * np.exp(1j * np.radians(at) / 28) for r, at in rings.items()])
    return _unit_power(np.concatenate([first, -first.conj(), -first, first.conj()]))


def _fsk(order: int) -> Modulation:
    """With a continuous phase, and tones that are one cycle a symbol apart."""
    tones = 2 * np.arange(1 - order, order, 2).astype(np.complex64)
    return Modulation(tones, bandwidth_time=math.inf, least_samples=order)


def _am(sidebands: int, *, carrier: bool) -> Unkeyed:
    return Unkeyed(partial(unkeyed.am, sidebands=sidebands, carrier=carrier), has_carrier=carrier)


_MSK = Modulation(_ask(2), bandwidth_time=math.inf)
MODULATIONS: dict[str, Modulation | Unkeyed] = {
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
    "cpfsk": _MSK,
    "ook": Modulation(_unit_power(np.arange(2))),
    "8ask": Modulation(_ask(8)),
    "32psk": Modulation(_psk(32)),
    "pi4dqpsk": Modulation(_qam(2), alternates=True),
    # The rings of DVB-S2X at code rate 132/180.
    "64apsk": Modulation(_apsk((4, 1, 0.5), (12, 2.4, 0.5), (20, 4.3, 0.5), (28, 7, 0.5))),
    "128apsk": Modulation(_apsk128()),
    "128qam": Modulation(_qam(12, cross=True)),
    "512qam": Modulation(_qam(24, cross=True)),
    "1024qam": Modulation(_qam(32)),
    "msk": _MSK,
    "gmsk": Modulation(_ask(2), bandwidth_time=0.3),
    "2fsk": _fsk(2),
    "4fsk": _fsk(4),
    "am-dsb-wc": _am(2, carrier=True),
    "am-dsb-sc": _am(2, carrier=False),
    "am-ssb-wc": _am(1, carrier=True),
    "am-ssb-sc": _am(1, carrier=False),
    "fm": Unkeyed(unkeyed.fm, least_samples=3),
    "ofdm": Unkeyed(unkeyed.ofdm, 2 * len(unkeyed.USED) / (unkeyed.SUBCARRIERS + unkeyed.PREFIX)),
}

_SYNONYMS = {
    **{"2psk": "bpsk", "4psk": "qpsk", "4qam": "qpsk", "offsetqpsk": "oqpsk"},
    **{
        "4pam": "4ask",
        "8pam": "8ask",
        "pi/4dqpsk": "pi4dqpsk",
        "\N{GREEK SMALL LETTER PI}/4dqpsk": "pi4dqpsk",
    },
    **{name.replace("-", ""): name for name in MODULATIONS},
}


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
