"""The keys of an attack. It needs a classifier, so `amccore.attacks` makes it, after all other steps."""

from dataclasses import dataclass
from typing import Annotated

from amccore.signals.draws import Quantity
from amccore.signals.transforms import Key, Step

ATTACKS = ("none", "jamming", "fgsm", "pgd", "universal", "blackbox")
ATTACK_VERSION = 1
"""Rises whenever an attack would find other perturbations."""


@dataclass(frozen=True)
class Perturbation(Step):
    psr_db: Annotated[
        Quantity, Key(-100, 40, stress=(-40, 0), default=-20.0, needs=("attack", ATTACKS[1:]))
    ]
    """Its power over the clean signal's."""
