"""A user's own network, run like those of the table."""

import inspect
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from amccore.contract import Model, Task
from amccore.features import IMAGES, feature_parameters
from amccore.parameters import Parameter, Settings
from amccore.training.network import REFLECT, Network, training_parameters
from amccore.training.seeding import seeded


def custom_model(load: Callable[[], Callable[..., nn.Module]]) -> Model:
    """The model that `function(input_shape, n_classes, **parameters)` builds; `load` imports that.

    It is imported again for each network, under that network's seed.

    Each keyword argument is a parameter, of the type of its default or of its annotation. One that
    is named like a parameter of the loop or the features gives that parameter its default.
    """
    arguments = list(inspect.signature(load()).parameters.values())[2:]
    arguments = [a for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)]
    common = (*feature_parameters("iq", *IMAGES), REFLECT, *training_parameters(lr=1e-3))
    parameters = {parameter.name: parameter for parameter in common}
    for argument in arguments:
        default = argument.default
        if not isinstance(default, bool | int | float | str):
            raise ValueError(f"give {argument.name} a default that is a number, a bool or text")
        if argument.annotation in (float, "float"):
            default = float(default)
        known = parameters.get(argument.name)
        parameters[argument.name] = (
            replace(known, default=known.checked(default))
            if known
            else Parameter(argument.name, default)
        )

    def build(task: Task, settings: Settings) -> Network:
        own = {a.name: settings[a.name] for a in arguments if a.name in settings}
        with seeded(task, "weights"), task.step():
            seed, function = torch.initial_seed(), load()
            # Layers made on import take the first random numbers, as they would in the function. A
            # script that calls torch.manual_seed must not give every seed the same weights, though.
            state = torch.get_rng_state() if torch.initial_seed() == seed else None

        def make() -> nn.Module:
            if state is not None:
                torch.set_rng_state(state)
            module = function(task.input_shape, task.n_classes, **own)
            if not isinstance(module, nn.Module):
                raise ValueError(f"it must return a torch.nn.Module, not {type(module).__name__}")
            _check_shapes(module, task)
            return module

        return Network(make, task, settings, as_logits=_AsLogits())

    return Model("a user's network", tuple(parameters.values()), build)


class _AsLogits:
    """Takes the logarithm of probabilities, which gives logits.

    Cross-entropy would otherwise apply a second softmax, and cost accuracy in silence. The first
    finite output in training mode, and the first in evaluation mode, settle the matter for that mode.
    """

    def __init__(self) -> None:
        self._probabilities: dict[bool, bool] = {}

    def __call__(self, output: Tensor, training: bool) -> Tensor:
        if training not in self._probabilities and output.isfinite().all():
            self._probabilities[training] = are_probabilities(output)
        if not self._probabilities.get(training):
            return output
        return output.float().clamp(min=torch.finfo(torch.float32).tiny).log()


def are_probabilities(output: Tensor) -> bool:
    tolerance = max(1e-5, 2 * torch.finfo(output.dtype).eps)
    return bool((output >= 0).all() and ((output.float().sum(-1) - 1).abs() <= tolerance).all())


def _check_shapes(module: nn.Module, task: Task) -> None:
    """Also gives lazy layers their weights, while the seed for weights is in force."""
    with torch.no_grad():
        try:
            output = module.eval()(torch.ones(2, *task.input_shape))
        except RuntimeError as error:
            raise ValueError(
                f"it fails on a batch of shape {(2, *task.input_shape)}, which for iq features is "
                f"(frames, antennas, I and Q, samples): {error}"
            ) from None
    shape = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
    if shape != (2, task.n_classes):
        raise ValueError(
            f"for inputs of shape {(2, *task.input_shape)} it must give logits of shape "
            f"{(2, task.n_classes)}, not {shape}"
        )
