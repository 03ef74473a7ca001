"""Augmentations: random changes to training frames that leave their classes as they are.

Rotation and flip are those of Huang et al., "Data augmentation for deep learning-based radio
modulation classification", IEEE Access 8, 2020. Both keep the law of generalized Gaussian noise.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from amccore.components import Choice, Component
from amccore.parameters import Parameter

Augmentation = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""It takes and gives complex64 (frames, rx, samples)."""
_QUARTER_ROTATIONS = np.array([1, 1j, -1, -1j], np.complex64)


def rotate(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rotate the phase of each frame by 0, 90, 180 or 270 degrees, on all its antennas alike."""
    return np.asarray(iq * rng.choice(_QUARTER_ROTATIONS, (len(iq), 1, 1)))


def flip(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Negate the I of each frame with a chance of one half, and likewise its Q."""
    signs = rng.choice(np.array([1, -1], np.float32), (2, len(iq), 1, 1))
    return np.asarray(signs[0] * iq.real + 1j * (signs[1] * iq.imag), np.complex64)


def in_sequence(steps: Sequence[Component[Augmentation | None]]) -> Component[Augmentation | None]:
    """One after the other. Raises ValueError where two take a parameter of one name."""
    parameters: dict[str, Parameter] = {}
    for each in (parameter for step in steps for parameter in step.parameters):
        if parameters.setdefault(each.name, each) is not each:
            raise ValueError(f"two augmentations take {each.name}; rename one of the arguments")

    def make(**settings: Any) -> Augmentation:
        functions = [function for step in steps if (function := step.configured(settings))]

        def augment(iq: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            for function in functions:
                iq = function(iq, rng)
            return iq

        return augment

    return Component(make, tuple(parameters.values()), "".join(step.version for step in steps))


AUGMENTATIONS = Choice(
    "augment",
    "of the training frames, anew in each epoch; one, or a list",
    {"none": Component(lambda: None)}
    | {f.__name__: Component.of_function(f) for f in (rotate, flip)},
    "none",
)
