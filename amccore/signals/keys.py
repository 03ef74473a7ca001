"""The keys that the steps of making frames add to a condition."""

from amccore.signals.fading import FADINGS, Fading
from amccore.signals.hardware import AFTER_NOISE, Amplifier, SampleClock
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.impulses import IMPULSES
from amccore.signals.interference import INTERFERERS, Interference
from amccore.signals.noising import NOISES, Noise
from amccore.signals.perturbation import ATTACKS, Perturbation
from amccore.signals.transforms import Key, Step

_STEPS: tuple[type[Step], ...] = (
    *IMPULSES.values(),
    Noise,
    Fading,
    Interference,
    Amplifier,
    SampleClock,
    *AFTER_NOISE,
    Perturbation,
)
NUMBERS: dict[str, Key] = IMPAIRMENTS | {
    name: key for step in _STEPS for name, key in step.declared().items()
}
"""Each may be drawn for each frame, has a column in the tables, and is an axis of stress tests."""
NAMES: dict[str, tuple[str, ...]] = {
    "noise": NOISES,
    "fading": FADINGS,
    "interferer": INTERFERERS,
    "attack": ATTACKS,
}
"""The keys that take a name, or draw one for each frame. The first name is the default."""
NEEDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "beta": ("noise", ("ggn",)),
    "channel_matrix": ("channel", ("fixed",)),
    **{name: key.needs for name, key in NUMBERS.items() if key.needs},
}
"""The keys that apply only where another has one of these names."""


def is_logarithmic(key: str) -> bool:
    """Whether a stress test searches it in its logarithm."""
    return key == "beta" or (key in NUMBERS and NUMBERS[key].log)


def need_of(key: str) -> str:
    """
    >>> need_of("alpha"), need_of("sir_db")
    ('noise: stable', 'interferer: tone, or a modulation')
    """
    other, names = NEEDS[key]
    told = {"interferer": "tone, or a modulation", "channel": "fixed and a line of sight"}
    return f"{other}: {told.get(other, ' or '.join(names))}"
