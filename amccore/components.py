"""Components: the named, parameterised pieces of a study. Built-in ones and users' are alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, Self, TypeVar

from amccore.parameters import Parameter, Settings, keywords, parameters_of

T = TypeVar("T")


@dataclass(frozen=True)
class Component(Generic[T]):
    """`make` takes the parameters as keyword arguments, and gives the piece ready for use."""

    make: Callable[..., T]
    parameters: tuple[Parameter, ...] = ()
    version: str = ""
    """Names a user's code. It is empty for a built-in component."""

    @classmethod
    def of_factory(cls, factory: Callable[..., T]) -> Self:
        return cls(factory, parameters_of(factory))

    @classmethod
    def of_function(cls, function: Callable[..., Any], **fields: Any) -> Self:
        """The piece is `function` itself, with its keyword arguments filled in."""
        make: Callable[..., Any] = partial(partial, function)
        return cls(make, parameters_of(function), **fields)

    def configured(self, settings: Settings) -> T:
        return self.make(**keywords(self.parameters, settings))


@dataclass(frozen=True)
class Choice:
    """The study-file key `name`, whose value picks one of `options`."""

    name: str
    about: str
    options: Mapping[str, Component[Any]]
    default: str
    always_conditional: bool = False
    """A parameter counts as depending on the key even if all options take it, and so is drawn after
    those that depend on nothing."""

    def chosen(self, settings: Settings) -> Component[Any]:
        return self.options[settings.get(self.name, self.default)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """The key itself, and then its options' own. Options that declare one alike share it."""
        declared: dict[str, Parameter] = {}
        takers: dict[str, list[str]] = {}
        for option, component in self.options.items():
            for each in component.parameters:
                first = declared.setdefault(each.name, each)
                takers.setdefault(each.name, []).append(option)
                if repr((first.default, first.layers)) != repr((each.default, each.layers)):
                    raise ValueError(
                        f"{takers[each.name][0]} and {option} both take {each.name}, with the defaults "
                        f"{first.default!r} and {each.default!r}; rename one, or give both one default"
                    )
        found = [Parameter(self.name, self.default, self.about, choices=tuple(self.options))]
        for name, each in declared.items():
            everywhere = len(takers[name]) == len(self.options) and not self.always_conditional
            found.append(each if everywhere else replace(each, needs=(self.name, (*takers[name],))))
        return tuple(found)
