"""An entry of the model table: what a model takes, and how it is built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from amccore.components import Choice, Component
from amccore.contract import Classifier, Task
from amccore.features import Extractor, Feature
from amccore.parameters import Parameter, Settings, Value
from amccore.sources.conditions import Trainable, dummy_frames


@dataclass(frozen=True)
class Model:
    about: str
    make: Callable[["Model", Task, Settings], Classifier]
    """It raises ValueError for a task that the model cannot do."""
    features: Choice
    own: tuple[Parameter, ...] = ()
    """Those of the architecture. One that is named like a key of `training` hides that key."""
    training: tuple[Parameter | Choice, ...] = ()
    defaults: Mapping[str, Value] = field(default_factory=dict)
    """The model's own defaults for parameters of its features and its training."""
    own_last: bool = False
    """Whether a search draws `own` after the keys of `training`, or before them."""
    learns: bool = True
    """False for a reference, which needs no training frames."""
    gains_from_gpu: bool = True
    """False where a run's time goes to work that only a CPU does, such as its features."""

    @cached_property
    def choices(self) -> dict[str, Choice]:
        """The keys under which a component is chosen."""
        everything = (self.features, *self.training)
        return {each.name: each for each in everything if isinstance(each, Choice)}

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Raises ValueError where two components have a parameter of one name."""
        hidden = {each.name for each in self.own}
        declared = [(each, "the features") for each in self.features.parameters]
        for part in self.training:
            keys = part.parameters if isinstance(part, Choice) else (part,)
            owner = f"the {part.name}" if isinstance(part, Choice) else "the training loop"
            declared += [(each, owner) for each in keys if each.name not in hidden]
        place = len(declared) if self.own_last else len(self.features.parameters)
        declared[place:place] = [(each, "the model") for each in self.own]
        owners: dict[str, str] = {}
        for each, owner in declared:
            if each.name in owners:
                raise ValueError(_clash(owners[each.name], owner, each.name))
            owners[each.name] = owner
        return tuple(self._with_own_default(each) for each, _ in declared)

    def _with_own_default(self, parameter: Parameter) -> Parameter:
        if parameter.name not in self.defaults:
            return parameter
        try:
            return replace(parameter, default=parameter.checked(self.defaults[parameter.name]))
        except ValueError as error:
            raise ValueError(
                f"its argument {parameter.name} is also a key of study files, which {error}; rename it"
            ) from None

    def offering(self, options: Mapping[str, Mapping[str, Component[Any]]]) -> "Model":
        """This model, with other options under some of its keys."""
        new = {name: replace(self.choices[name], options=options[name]) for name in options}
        return replace(
            self,
            features=new.get(self.features.name, self.features),
            training=tuple(new.get(each.name, each) for each in self.training),
        )

    def part(self, key: str, settings: Settings) -> Any:
        """The component that `settings` choose under `key`, configured."""
        hidden, choice = {each.name for each in self.own}, self.choices[key]
        visible = {name: value for name, value in settings.items() if name not in hidden}
        component = choice.chosen(visible)
        clashing = hidden & {each.name for each in component.parameters}
        if clashing and visible.get(key, choice.default) != choice.default:
            raise ValueError(_clash("the model", f"the {key}", min(clashing)))
        return component.configured(visible)

    def extractor(self, settings: Settings) -> Extractor:
        feature = self.features.chosen(settings)
        assert isinstance(feature, Feature)
        return Extractor(settings["features"], feature, settings)

    def task(self, signal: Trainable, settings: Settings, **options: Any) -> Task:
        """`options` are the other fields of the task: `seed`, `device` and `step`."""
        return Task(signal, self.extractor(settings)(dummy_frames(signal, 1)).shape[1:], **options)

    def build(self, task: Task, settings: Settings) -> Classifier:
        return self.make(self, task, settings)


def _clash(first: str, second: str, name: str) -> str:
    return f"{first} and {second} both take {name}; rename the argument in your code"
