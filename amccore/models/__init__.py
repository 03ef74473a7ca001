"""The table of models."""

from amccore.contract import Classifier, Model, Task
from amccore.features import extract
from amccore.models import bayes, dilnet, gsenet
from amccore.parameters import Settings
from amccore.signals.condition import Signal
from amccore.signals.generation import generate

MODELS: dict[str, Model] = {
    "gsenet": gsenet.MODEL,
    "dilnet": dilnet.MODEL,
    "bayes": bayes.MODEL,
}


def build(
    model: Model, signal: Signal, settings: Settings, *, seed: int = 0, device: str = "cpu"
) -> Classifier:
    """An untrained classifier for frames of `signal`; `settings` come from `with_defaults`."""
    one_class = signal.model_copy(update={"modulations": signal.modulations[:1]})
    input_shape = extract(generate(one_class, 1), settings).shape[1:]
    return model.build(Task(signal, input_shape, seed, device), settings)
