"""The science of amcstudy: signals, features, models and training. Usable on its own."""

from amccore.signals.condition import Signal
from amccore.signals.generation import Frames, generate

__all__ = ["Frames", "Signal", "generate"]
