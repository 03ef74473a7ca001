"""The model and the other components that a plan names, from the table or from a user's code."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from amccore.components import Choice, Component
from amccore.models import MODELS
from amccore.models.definition import Model
from amccore.signals.user_steps import Library
from amccore.sources.conditions import Source
from amccore.training.augmentations import in_sequence
from amccore.user.functions import UserFunction, component
from amccore.user.network import user_model
from study.plugins.loading import check_installed, load_function
from study.plugins.sources import place_of, version_of
from study.storage.plan import Code, ModelSource


def resolve(source: ModelSource) -> Model:
    if source.code is None:
        model = MODELS[source.name]
    else:
        model = user_model(partial(load_function, source))
        check_installed(source)
    return offering(model, source.options)


def gains_from_gpu(source: ModelSource) -> bool:
    """A user's network is taken to, so its code need not be loaded."""
    return source.code is not None or MODELS[source.name].gains_from_gpu


def offering(model: Model, options: Mapping[str, Mapping[str, tuple[Code, ...]]]) -> Model:
    """The model, with these values under these keys."""
    return model.offering(
        {
            key: {name: _option(model.choices[key], steps) for name, steps in values.items()}
            for key, values in options.items()
        }
    )


def _option(choice: Choice, steps: tuple[Code, ...]) -> Component[Any]:
    found = [
        choice.options[each.name] if each.code is None else user_component(choice.name, each)
        for each in steps
    ]
    return found[0] if len(found) == 1 else in_sequence(found)


def user_component(kind: str, source: Code) -> Component[Any]:
    load = partial(load_function, source)
    made = component(kind, UserFunction(source.name, version_of(source), place_of(source), load))
    check_installed(source)
    return made


def library_for(conditions: Iterable[Source], code: Mapping[str, Code]) -> Library:
    """The functions that frames of these conditions are made with."""
    kinds = {step.key: step.kind for each in conditions for step in each.user_steps}
    return {key: user_component(kind, code[key]) for key, kind in kinds.items()}
