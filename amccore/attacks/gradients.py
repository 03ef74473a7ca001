"""Attacks that follow a gradient: the victim's own, or that of a surrogate."""

import math
from collections.abc import Iterator

import numpy as np
import scipy  # It imports a subpackage when that is first used.

from amccore.attacks.victim import Guide, lengths, perturbed, unit
from amccore.signals.generation import Frames

_UNIVERSAL_STEPS = 10


def sign_step(guide: Guide, frames: Frames, radii: np.ndarray) -> np.ndarray:
    """Goodfellow, Shlens and Szegedy's FGSM: each I and Q moves by the same amount."""
    signs = np.sign(guide(frames).view(np.float32))
    return np.asarray(signs * radii / np.float32(math.sqrt(signs[0].size))).view(np.complex64)


def ascent(guide: Guide, frames: Frames, radii: np.ndarray, steps: int) -> Iterator[np.ndarray]:
    """The iterates of Madry et al.'s PGD in an L2 ball. The steps shrink from the radius towards 0."""
    found = np.zeros_like(frames.iq)
    for step in range(steps):
        found = found + (1 - step / steps) * radii * unit(guide(perturbed(frames, found)))
        found *= radii / np.maximum(lengths(found), radii)
        yield found


def universal_directions(guide: Guide, frames: Frames, radius: float) -> Iterator[np.ndarray]:
    """Candidates, each (1, rx, samples) and of length 1, for one perturbation of all these frames.

    The first two are Sadeghi and Larsson's, the principal direction of the frames' unit gradients with
    either sign. The others go on from each along the mean of those gradients.
    """
    rows = unit(guide(frames)).reshape(len(frames.iq), -1).view(np.float32)
    principal = np.ascontiguousarray(scipy.linalg.svd(rows, full_matrices=False)[2][0])
    for sign in (1, -1):
        direction = sign * principal.view(np.complex64).reshape(1, *frames.iq.shape[1:])
        yield direction
        for step in range(_UNIVERSAL_STEPS):
            mean = unit(guide(perturbed(frames, radius * direction))).mean(0, keepdims=True)
            direction = unit(direction + (1 - step / _UNIVERSAL_STEPS) * unit(mean))
            yield direction
