"""The attacks of test cells. Each but jamming is the worst of all the means that it may use."""

import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np

from amccore.attacks.gradients import ascent, sign_step, universal_directions
from amccore.attacks.search import search
from amccore.attacks.surrogate import Surrogate
from amccore.attacks.victim import Guide, Strongest, Victim, perturbed, radii_for, rows_of, unit
from amccore.signals.draws import Quantity, median, per_frame
from amccore.signals.generation import Frames
from amccore.signals.noise import complex_gaussian
from amccore.streams import seed_for, stream

_PGD_STEPS = 10
_SAMPLES_AT_ONCE = 2**17


def frames_needed(frame_shape: tuple[int, int]) -> int:
    """How many validation frames an attacker learns from."""
    return min(max(2**22 // math.prod(frame_shape), 64), 4096)


class Attacker:
    """It knows each frame as it is received, and its class."""

    def __init__(self, victim: Victim, validation: Callable[[], Frames], seed: int) -> None:
        """It learns its surrogate and its universal perturbation on the `validation` frames."""
        self._victim, self._validation, self._seed = victim, cache(validation), seed
        self._universal = cache(self._universal_direction)

    def attacked(
        self, frames: Frames, attack: str, psr_db: Quantity, part: int
    ) -> Iterator[Frames]:
        """The frames with their perturbations, some at a time. `part` tells sets of frames apart."""
        size = _frames_at_once(frames)
        for first in range(0, len(frames.iq), size):
            some, purpose = rows_of(frames, np.s_[first : first + size]), (self._seed, part, first)
            radii = radii_for(per_frame(psr_db, len(some.iq), "psr_db", *purpose), some)
            if attack == "universal":
                yield perturbed(some, radii * self._universal(median(psr_db)))
                continue
            rng = stream("attack", *purpose)
            noise = radii * unit(complex_gaussian(rng, *some.iq.shape))
            if attack == "jamming":
                yield perturbed(some, noise)
            else:
                yield perturbed(some, self._strongest(some, attack, radii, noise, rng))

    def _strongest(
        self,
        frames: Frames,
        attack: str,
        radii: np.ndarray,
        noise: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        strongest = Strongest(self._victim, frames)
        guides = [self._surrogate] if attack == "blackbox" else self._guides
        for guide in guides:
            if not len(rows := strongest.standing):
                break
            some = rows_of(frames, rows)
            if attack == "fgsm":
                strongest.offer(rows, sign_step(guide, some, radii[rows]))
            else:
                for iterate in ascent(guide, some, radii[rows], _PGD_STEPS):
                    strongest.offer(rows, iterate)
        rows = strongest.standing
        if attack == "fgsm":
            strongest.offer(rows, sign_step(lambda _: noise, frames, radii)[rows])
        else:
            strongest.offer(rows, noise[rows])
            search(strongest, radii, rng)
        return strongest.perturbations

    @cached_property
    def _surrogate(self) -> Guide:
        return Surrogate(
            self._victim, self._validation(), seed_for("surrogate", self._seed)
        ).gradient

    @property
    def _guides(self) -> list[Guide]:
        """A network's own gradient may be zero or mislead, so the surrogate's is always tried too."""
        own: list[Guide] = [self._victim.gradient] if self._victim.has_gradient else []
        return [*own, self._surrogate]

    def _universal_direction(self, psr_db: float) -> np.ndarray:
        """Of the candidates, the one that misleads on the most validation frames."""
        known = self._validation()
        frames = rows_of(known, np.s_[:: max(1, len(known.iq) // max(_frames_at_once(known), 256))])
        radius = float(radii_for(np.array([psr_db]), frames)[0, 0, 0])
        noise = unit(complex_gaussian(stream("universal", self._seed), 1, *frames.iq.shape[1:]))
        found = (
            each for guide in self._guides for each in universal_directions(guide, frames, radius)
        )

        def merit(direction: np.ndarray) -> tuple[float, float]:
            margins = self._victim.margins(perturbed(frames, radius * direction))
            return float(np.mean(margins >= 0)), float(np.median(margins))

        return min((noise, *found), key=merit)


def _frames_at_once(frames: Frames) -> int:
    return min(max(_SAMPLES_AT_ONCE // frames.iq[0].size, 2), 512)
