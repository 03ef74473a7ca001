"""The table of models."""

from amccore.contract import Classifier, Model, Task
from amccore.features import extract
from amccore.models import (
    alexnet,
    bayes,
    cnn,
    cooperative_cnn,
    dilnet,
    googlenet,
    gsenet,
    hoc_svm,
    mobilenet_v2,
    mobilenet_v3,
    resnet10,
)
from amccore.parameters import Settings
from amccore.signals.condition import Signal
from amccore.signals.generation import generate

MODELS: dict[str, Model] = {
    "gsenet": gsenet.MODEL,
    "googlenet": googlenet.MODEL,
    "alexnet": alexnet.MODEL,
    "mobilenet_v3": mobilenet_v3.MODEL,
    "dilnet": dilnet.MODEL,
    "resnet10": resnet10.MODEL,
    "cnn": cnn.MODEL,
    "mobilenet_v2": mobilenet_v2.MODEL,
    "cooperative_cnn": cooperative_cnn.MODEL,
    "hoc_svm": hoc_svm.MODEL,
    "bayes": bayes.MODEL,
}


def build(
    model: Model, signal: Signal, settings: Settings, *, seed: int = 0, device: str = "cpu"
) -> Classifier:
    """An untrained classifier for frames of `signal`; `settings` come from `with_defaults`."""
    one_class = signal.model_copy(update={"modulations": signal.modulations[:1]})
    input_shape = extract(generate(one_class, 1), settings).shape[1:]
    return model.build(Task(signal, input_shape, seed, device), settings)
