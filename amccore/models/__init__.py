"""The table of models."""

from typing import Any

from amccore.contract import Classifier
from amccore.models import (
    alexnet,
    bayes,
    cnn,
    cooperative_cnn,
    dilnet,
    googlenet,
    gsenet,
    hoc_svm,
    mcldnn,
    mobilenet_v2,
    mobilenet_v3,
    pet_cgdnn,
    resnet10,
    statistical,
)
from amccore.models.definition import Model
from amccore.parameters import Settings
from amccore.sources.conditions import Trainable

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
    "mcldnn": mcldnn.MODEL,
    "pet_cgdnn": pet_cgdnn.MODEL,
    "pointset": statistical.POINTSET,
    "gramnet": statistical.GRAMNET,
    "cyclonet": statistical.CYCLONET,
    "bayes": bayes.MODEL,
}


def build(model: Model, signal: Trainable, settings: Settings, **options: Any) -> Classifier:
    """An untrained classifier for frames of `signal`; `settings` come from `with_defaults`."""
    return model.build(model.task(signal, settings, **options), settings)
