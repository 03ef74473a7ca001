"""Adversarial training: each batch is attacked before the network learns from it."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from amccore.attacks.gradients import ascent
from amccore.attacks.victim import Victim, radii_for
from amccore.components import Choice, Component
from amccore.signals.generation import Frames


@dataclass(frozen=True)
class Adversary:
    """Madry et al., "Towards deep learning models resistant to adversarial attacks", ICLR 2018."""

    adversary_psr_db: Annotated[
        float, Field(ge=-100, le=40, description="the perturbation's power over the signal's")
    ] = -20.0
    adversary_steps: Annotated[int, Field(ge=1, le=100, description="of PGD, for each batch")] = 3

    def attacked(self, victim: Victim, frames: Frames) -> np.ndarray:
        radii = radii_for(np.full(len(frames.iq), self.adversary_psr_db), frames)
        *_, last = ascent(victim.gradient, frames, radii, self.adversary_steps)
        return np.asarray(victim.scaled(frames.iq + last))


ADVERSARIES = Choice(
    "adversary",
    "attacks each training batch",
    {"none": Component(lambda: None), "pgd": Component.of_factory(Adversary)},
    "none",
)
