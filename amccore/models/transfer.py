"""Starting a network from the weights of another run, which may have had other classes."""

from dataclasses import dataclass, replace

import safetensors.torch
import torch
from torch import Tensor

from amccore.contract import Classifier, Task
from amccore.models.definition import Model
from amccore.parameters import Settings
from amccore.training.network import Network


@dataclass(frozen=True)
class Weights:
    content: bytes
    """As `Classifier.save` gives it."""
    classes: tuple[str, ...]


def start_from(weights: Weights, network: Classifier, model: Model, settings: Settings) -> None:
    """A class keeps its own weights wherever it now stands, and those of a new class stay new.

    `network` was built by `model` under `settings`. Raises ValueError if the weights do not fit.
    """
    assert isinstance(network, Network)
    theirs, ours = safetensors.torch.load(weights.content), network.module.state_dict()
    if theirs.keys() != ours.keys():
        name = min(theirs.keys() ^ ours.keys())
        raise ValueError(f"only one of this network and that of init has the weight {name}")
    classes = tuple(network.task.signal.modulations)
    if classes != weights.classes:
        for name, axes in _class_axes(model, network.task, settings, ours).items():
            theirs[name] = _by_class(theirs[name], weights.classes, ours[name].cpu(), classes, axes)
    for name, own in ours.items():
        if own.shape != theirs[name].shape:
            raise ValueError(
                f"the weight {name} has the shape {tuple(own.shape)} here, and "
                f"{tuple(theirs[name].shape)} in init; give both the same architecture"
            )
    network.module.load_state_dict(theirs)


def _class_axes(
    model: Model, task: Task, settings: Settings, ours: dict[str, Tensor]
) -> dict[str, list[int]]:
    """By weight, the axes that grow when the network is built for one more class."""
    signal = task.signal.model_copy(update={"modulations": (*task.signal.modulations, "")})
    try:
        larger = model.build(replace(task, signal=signal), settings)
    except ValueError:
        raise ValueError(
            "its number of classes is fixed, so list the classes of init, in their order"
        ) from None
    assert isinstance(larger, Network)
    shapes = {name: each.shape for name, each in larger.module.state_dict().items()}
    axes = {
        name: [n for n, size in enumerate(own.shape) if size != shapes.get(name, own.shape)[n]]
        for name, own in ours.items()
    }
    return {name: found for name, found in axes.items() if found}


def _by_class(
    theirs: Tensor,
    their_classes: tuple[str, ...],
    ours: Tensor,
    classes: tuple[str, ...],
    axes: list[int],
) -> Tensor:
    """`ours`, with what `theirs` has of each class, if just one of its axes runs over the classes."""
    axis, *others = axes
    if others or ours.shape[axis] != len(classes):
        return ours
    if theirs.movedim(axis, 0).shape != (len(their_classes), *ours.movedim(axis, 0).shape[1:]):
        return theirs
    rows = [
        theirs.select(axis, their_classes.index(name)) if name in their_classes else own
        for name, own in zip(classes, ours.unbind(axis), strict=True)
    ]
    return torch.stack(rows, axis)
