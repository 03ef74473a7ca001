"""The values under `parameters` that name something outside the study file, or several steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

from amccore.components import Choice
from amccore.models.definition import Model
from amccore.training.augmentations import AUGMENTATIONS
from study.planning.references import References
from study.planning.spaces import Written
from study.plugins.sources import is_reference, short_name
from study.spec.document import Document, Key, suggestion
from study.spec.domains import each_value, values_in
from study.storage.plan import Code

Options = dict[str, dict[str, tuple[Code, ...]]]


def named_options(
    document: Document, references: References, model: Model, written: Written
) -> tuple[Written, Options]:
    """`written` with the short names of such values, and what those names stand for."""
    renamed, options = dict(written), {}
    for name, choice in model.choices.items() if model.learns else ():
        key, domain = written.get(name, ((), None))
        values = values_in(domain)
        if not any(is_reference(each) or _is_sequence(choice, each) for each in values):
            continue
        if name in {each.name for each in model.own}:
            raise document.error(key, f"the model has an argument {name} too; rename that")
        steps_of = partial(_steps, document, references, choice, key)
        if isinstance(domain, dict) and "when" in domain:
            values.append(choice.default)
        options[name] = {_name(steps): steps for steps in map(steps_of, values)}
        renamed[name] = key, each_value(domain, partial(_renamed, steps_of))
    return renamed, options


def _is_sequence(choice: Choice, value: Any) -> bool:
    return isinstance(value, list) and choice.name == AUGMENTATIONS.name


def _name(steps: tuple[Code, ...]) -> str:
    return str(short_name([each.name for each in steps]))


def _renamed(steps_of: Callable[[Any], tuple[Code, ...]], value: Any) -> str:
    return _name(steps_of(value))


def _steps(
    document: Document, references: References, choice: Choice, key: Key, value: Any
) -> tuple[Code, ...]:
    steps = []
    for each in (value or [choice.default]) if _is_sequence(choice, value) else [value]:
        if is_reference(each):
            references.component(choice.name, key, each)
            steps.append(references.code(key, each))
        elif str(each).lower() in choice.options:
            steps.append(Code(name=str(each).lower()))
        else:
            raise document.error(
                key, f"cannot be {each!r}; {suggestion(str(each), choice.options)}"
            )
    return tuple(steps)
