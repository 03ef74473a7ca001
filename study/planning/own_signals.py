"""Conditions with a user's own noise, impairment or modulation."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError

from amccore.components import Choice, Component
from amccore.parameters import Parameter, Value
from amccore.signals.changes import OF_THE_NOISE, Changes
from amccore.signals.condition import Constellation, Signal
from amccore.signals.distortions import BUILT_IN, ConditionError
from amccore.signals.draws import Between, OneOf, bounds
from amccore.signals.keys import NAMES, NEEDS, need_of
from amccore.signals.modulation import MODULATIONS, spelling_key
from amccore.signals.user_steps import UserStep
from amccore.sources.conditions import Source
from study.planning.references import References
from study.plugins.sources import is_reference, short_name
from study.spec.document import Document, Key
from study.spec.domains import values_in
from study.spec.schema import StudyFile, explain
from study.tables.columns import is_reserved

BUILT_IN_KEYS = [key for key in Signal.model_fields if key != "constellations"]
_DRAW: TypeAdapter[OneOf | Between] = TypeAdapter(OneOf | Between)


class OwnSignals:
    """Reads every such function in the file first, since its arguments are keys in any entry."""

    def __init__(self, document: Document, spec: StudyFile, references: References) -> None:
        self._document, self._references = document, references
        self._steps: dict[str, dict[str, Component[Any]]] = {kind: {} for kind in BUILT_IN}
        self._constellations: dict[str, Constellation] = {}
        self.parameters: dict[str, Parameter] = {}
        """The keys that the functions add to conditions."""
        self.places: dict[str, Key] = {}
        """Where each noise and impairment is first named."""
        self._idle: dict[Key, str] = {}
        """With what each would need."""
        self._reached: set[Key] = set()
        for key, entry in _entries(spec):
            for kind in BUILT_IN:
                for reference in filter(is_reference, values_in(entry.get(kind))):
                    self._add_step(kind, (*key, kind), reference)
            for names in values_in(entry.get("modulations")):
                for reference in filter(is_reference, names if isinstance(names, list) else ()):
                    self._add_modulation((*key, "modulations"), reference)

    def _add_step(self, kind: str, key: Key, reference: str) -> None:
        code, options = self._references.code(key, reference), self._steps[kind]
        if code.name in options:
            return
        component = self._references.component(kind, key, reference)
        shared = {each.name for other in options.values() for each in other.parameters}
        for name in (each.name for each in component.parameters):
            taken = name in (
                "name",
                "recording",
                "dataset",
                "generated",
                *Signal.model_fields,
                *Changes.model_fields,
                *self.parameters.keys() - shared,
            )
            if taken or is_reserved(f"train_{name}") or is_reserved(f"test_{name}"):
                message = f"{code.name} takes {name}, which is already a key; rename the argument"
                raise self._document.error(key, message)
        options[code.name] = component
        with self._references.loading(key, reference):
            self.parameters |= {
                each.name: each for each in Choice(kind, "", options, "").parameters[1:]
            }
        self.places[code.name] = key
        self._references.store(reference)

    def _add_modulation(self, key: Key, reference: str) -> None:
        component, name = (
            self._references.component("modulation", key, reference),
            _class(reference),
        )
        with self._references.loading(key, reference):
            points = component.make().round(7) + 0.0
        found = Constellation(name=name, points=tuple((x.real, x.imag) for x in points.tolist()))
        if (
            spelling_key(name) in MODULATIONS
            or self._constellations.setdefault(name, found) != found
        ):
            raise self._document.error(
                key, f"another modulation is called {name}; rename the function"
            )

    def signal(self, keys: dict[str, Any]) -> Signal:
        """From flat keys; those of a noise or step that the condition does not use are left out.

        Raises ConditionError or ValidationError.
        """
        values = self._with_steps(keys)
        if isinstance(names := values.get("modulations"), list | tuple):
            values["modulations"] = names = [_class(n) if is_reference(n) else n for n in names]
            values["constellations"] = [
                c for n, c in sorted(self._constellations.items()) if n in names
            ]
        return Signal.without_idle_keys(values)

    def changes(self, keys: dict[str, Any]) -> Changes:
        """As `signal`, for frames from a file."""
        return Changes.without_idle_keys(self._with_steps(keys))

    def _with_steps(self, keys: dict[str, Any]) -> dict[str, Any]:
        values = {name: value for name, value in keys.items() if name not in self.parameters}
        for kind, built_in in BUILT_IN.items():
            written = values.pop(kind, built_in)
            if (name := str(short_name(written))).lower() == built_in:
                continue
            if kind in NAMES and name not in self._steps[kind]:
                if any(map(is_reference, values_in(written))):
                    message = "cannot draw a noise of your own for each frame; use {grid: [...]}"
                    raise ConditionError(message, kind)
                values[kind] = written
                continue
            if (component := self._steps[kind].get(name)) is None:
                raise ConditionError(
                    f"must be {built_in}, or yours as ./file.py:name, not {name!r}", kind
                )
            arguments = [
                (p.name, _argument(p, keys.get(p.name, p.default))) for p in component.parameters
            ]
            values[kind] = UserStep.model_validate(
                {"kind": kind, "name": name, "version": component.version, "arguments": arguments}
            )
        return values

    def idle_keys(
        self, signal: Source, given: dict[str, Any], places: dict[str, Key]
    ) -> dict[str, tuple[Key, Any]]:
        """Those of the keys `given` for a condition that do not reach it, with place and domain."""
        names = given.keys() & places.keys() & {*NEEDS, *OF_THE_NOISE, *self.parameters}
        idle = names - signal.study_keys.keys() if names else set()
        for name in idle:
            is_noiseless = name in OF_THE_NOISE and "noise" not in signal.study_keys
            other = need_of(name) if name in NEEDS else "a noise or impairment"
            self._idle[places[name]] = "added_snr_db" if is_noiseless else other
        self._reached.update(places[name] for name in names - idle)
        return {name: (places[name], given[name]) for name in idle}

    def check_all_reached(self) -> None:
        """Once all conditions have been made."""
        for place in sorted(self._idle.keys() - self._reached, key=str):
            owner = self._idle[place]
            raise self._document.error(
                place,
                f"belongs to {owner}, which none of its conditions has; name that beside it, or "
                "remove the key",
            )

    def telling_keys(self, signal: Source, overridden: set[str]) -> set[str]:
        """Where a test names its noise or another step, arms may give that different values. So its label
        has those that are not the defaults."""
        if not (kinds := overridden & {*BUILT_IN, *NAMES}):
            return set()
        steps = (step for step in signal.user_steps if step.kind in kinds)
        defaults = {name: self.parameters[name].default for s in steps for name, _ in s.arguments}
        for name, (kind, _) in NEEDS.items():
            if kind in kinds:
                defaults[name] = Signal.model_fields[name].default
        return {
            name for name, value in defaults.items() if signal.study_keys.get(name, value) != value
        }


def _class(reference: str) -> str:
    return reference.rpartition(":")[2]


def _entries(spec: StudyFile) -> Iterator[tuple[Key, dict[str, Any]]]:
    sections: dict[Key, Any] = {
        ("signal",): spec.signal,
        ("train",): spec.train,
        ("search", "condition"): spec.search.condition,
        ("validate",): spec.validation,
        ("test",): spec.test,
    }
    for section, written in sections.items():
        if isinstance(written, list):
            yield from (
                ((*section, n), each) for n, each in enumerate(written) if isinstance(each, dict)
            )
        elif isinstance(written, dict):
            yield section, written


def _argument(parameter: Parameter, value: Any) -> Value | OneOf | Between:
    """One value, or a draw for each frame."""
    try:
        if not isinstance(value, dict | OneOf | Between):
            return parameter.checked(value)
        if isinstance(parameter.default, bool | str):
            raise ValueError("cannot be drawn per frame; give one value, or {grid: [...]}")
        drawn = _DRAW.validate_python(value)
        if isinstance(drawn, Between) and isinstance(parameter.default, int):
            raise ValueError("takes whole numbers, as its default is one; give the range a step")
        for each in drawn.values if isinstance(drawn, OneOf) else bounds(drawn):
            parameter.checked(each)
        return drawn
    except ValidationError as error:
        raise ConditionError(explain(error.errors()[0]), parameter.name) from None
    except ValueError as error:
        raise ConditionError(str(error), parameter.name) from None
