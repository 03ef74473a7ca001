"""The methods of a study file: each a model with a search space, at each point of its grids."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from amccore.features import SAMPLES
from amccore.models import MODELS
from amccore.models.definition import Model
from amccore.models.networks import INIT
from amccore.parameters import Parameter
from search_spaces.domains import Fixed, Grid
from search_spaces.space import Value
from study.planning import spaces
from study.planning.externals import Externals
from study.planning.options import named_options
from study.plugins.components import offering, resolve
from study.plugins.sources import is_reference
from study.spec.document import Document, Key, suggestion
from study.spec.domains import each_value, read_domain, values_in
from study.spec.schema import StudyFile
from study.storage.plan import Code, ModelSource
from study.tables.columns import is_reserved


@dataclass(frozen=True)
class Variant:
    """A method at one grid point."""

    method: str
    source: ModelSource
    model: Model
    point: spaces.GridPoint
    grid: dict[str, Value]
    key: Key
    """Where its model is named."""
    place: Key
    """Of its entry under `methods`."""
    when: dict[str, Any]
    """Keys of the training condition, with the value or values under which alone it is run."""


def variants(document: Document, spec: StudyFile, externals: Externals) -> list[Variant]:
    shared = {name: (("parameters", name), value) for name, value in spec.parameters.items()}
    places: dict[Key, str] = {key: name for name, (key, _) in shared.items()}
    overridden: set[Key] = set()
    found = []
    for method, place, own in _entries(document, spec):
        if not isinstance(when := own.pop("when", {}), dict):
            raise document.error((*place, "when"), "must be as in {tx: 2}")
        written = {**shared, **{n: ((*place, n), v) for n, v in own.items()}}
        places.update({(*place, name): name for name in own})
        overridden.update(shared[name][0] for name in own if name in shared)
        if "model" not in written:
            key: Key = place if method else ("parameters",)
            raise document.error(key, f"names no model; add model: with one of {', '.join(MODELS)}")
        key, value = written["model"]
        domain = read_domain(document, key, value)
        if not isinstance(domain, Fixed | Grid):
            raise document.error(key, "models are compared, not searched; write {grid: [...]}")
        for name in domain.points if isinstance(domain, Grid) else [domain.value]:
            source, model, taken = _model(document, externals, key, name, written)
            taken = _with_origins(externals, model, source.name, method or source.name, taken)
            context = {"model": source.name, "method": method or source.name}
            axis = {"model": source.name} if method and isinstance(domain, Grid) else {}
            found += [
                Variant(
                    context["method"],
                    source,
                    model,
                    point,
                    {**axis, **point.grid},
                    key,
                    place,
                    when,
                )
                for point in spaces.points(
                    document, model.parameters, _reaching(model, source, taken), context
                )
            ]
    _check_all_used(document, places, found, overridden - document.changed)
    _check_spellings(document, found)
    return found


def _entries(document: Document, spec: StudyFile) -> Iterator[tuple[str, Key, dict[str, Any]]]:
    """A method is one entry, or a list of entries for different training conditions."""
    for method, written in (spec.methods or {"": None}).items():
        key: Key = ("methods", method)
        if spec.methods and not 0 < len(method.strip()) <= 100:
            raise document.error(key, "a method needs a name of 1 to 100 letters")
        is_list = isinstance(written, list) and len(written) > 0
        for number, entry in enumerate(written if is_list else [written]):
            place = (*key, number) if is_list else key
            if not isinstance(entry, dict | None):
                raise document.error(place, f"must be keys with values, not {entry!r}")
            yield method, place, dict(entry or {})


def _reaching(model: Model, source: ModelSource, written: spaces.Written) -> spaces.Written:
    """A model with one kind of input does not take the features that are meant for the others."""
    only = {each.name: each.choices for each in model.parameters if _is_of_one_kind(each.choices)}
    return {
        name: (key, value)
        for name, (key, value) in written.items()
        if key[0] != "parameters"
        or name not in only
        or name in source.options
        or all(each in only[name] for each in values_in(value))
    }


def _is_of_one_kind(choices: tuple[str, ...]) -> bool:
    return len(choices) == 1 or choices == SAMPLES


def _model(
    document: Document, externals: Externals, key: Key, name: object, written: spaces.Written
) -> tuple[ModelSource, Model, spaces.Written]:
    """With the user's other components, and `written` as it names those."""
    references = externals.references
    if isinstance(name, str) and name.lower() in MODELS:
        code = Code(name=name.lower())
    elif is_reference(name):
        code = references.code(key, str(name))
    else:
        fix = suggestion(str(name), MODELS)
        raise document.error(key, f"unknown model {name!r}; {fix} (yours: ./mine.py:build)")
    with references.loading(key, str(name)):
        model = resolve(ModelSource(**dict(code)))
    written, options = named_options(document, references, model, written)
    try:
        model = offering(model, options)
        names = [each.name for each in model.parameters]
    except ValueError as error:
        raise document.error(key, str(error)) from None
    for own in names:
        if is_reserved(own) or own == "when":
            raise document.error(
                key, f"your code has the argument {own}, a column's name or a keyword; rename it"
            )
    return ModelSource(**dict(code), options=options), model, written


def _with_origins(
    externals: Externals, model: Model, name: str, method: str, written: spaces.Written
) -> spaces.Written:
    """With the runs that `init` names in place of their folders."""
    if INIT not in model.parameters or INIT.name not in written:
        return written
    key, domain = written[INIT.name]
    named = each_value(domain, partial(externals.origins.name, key, name, method))
    return {**written, INIT.name: (key, named)}


def _check_spellings(document: Document, found: list[Variant]) -> None:
    """SQL ignores case, and would take the columns of two such parameters for one."""
    spellings: dict[str, str] = {}
    for variant in found:
        for name in (column for each in variant.model.parameters for column in each.columns):
            if (other := spellings.setdefault(name.lower(), name)) != name:
                message = f"the parameters {other} and {name} differ only in case; rename one"
                raise document.error(variant.key, message)


def _check_all_used(
    document: Document, places: dict[Key, str], found: list[Variant], overridden: set[Key]
) -> None:
    used = {key for variant in found for key in variant.point.used}
    for key, name in places.items():
        concerned = [each for each in found if key[:-1] in (("parameters",), each.place)]
        declared: dict[str, Parameter] = {
            column: parameter
            for variant in concerned
            for parameter in variant.model.parameters
            for column in (parameter.name, *parameter.columns)
        }
        if name == "model" or key in used or (key in overridden and name in declared):
            continue
        if name not in declared:
            message = f"no arm takes this parameter; {suggestion(name, declared)}"
            if any(each.source.all_code for each in concerned):
                message += (
                    ". Your code's arguments are keys only if their default is a number, a bool or "
                    "text, and it does not take the keys of the built-in part that it replaces"
                )
            raise document.error(key, message)
        if key[0] == "parameters" and all(
            (*each.place, name) in places
            for each in concerned
            if any(name in (p.name, *p.columns) for p in each.model.parameters)
        ):
            raise document.error(
                key, f"every method sets its own; change methods.NAME.{name} instead"
            )
        needs, choices = declared[name].needs, declared[name].choices
        if _is_of_one_kind(choices):
            raise document.error(
                key, f"must be {' or '.join(choices)} for this model; or remove it"
            )
        why = f"it needs {needs[0]} to be {' or '.join(needs[1])}, and " if needs else ""
        raise document.error(
            key, f"no arm takes this parameter: {why}any `when` must hold; fix that, or remove it"
        )
