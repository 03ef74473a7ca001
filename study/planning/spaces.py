"""The search spaces that `parameters` and a method give a model, one for each grid point."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from amccore.parameters import Parameter
from search_spaces.domains import DomainError, Fixed, Grid, Range, Values, When, split_when
from search_spaces.space import Dimension, Requirements, Space, Value
from study.plugins.sources import short_name
from study.spec.document import Document, Key
from study.spec.domains import read_domain

MAX_ARMS = 2000

Written = Mapping[str, tuple[Key, Any]]
"""For each parameter that the file sets: where, and to what."""


@dataclass(frozen=True)
class GridPoint:
    space: Space
    grid: dict[str, Value]
    used: set[Key]
    """The places in the file that had a say."""


@dataclass(frozen=True)
class _Slot:
    """What is drawn at once: a parameter, or one layer's value of it."""

    name: str
    columns: tuple[str, ...]
    parameter: Parameter
    options: tuple[Values | Range, ...]
    key: Key | None = None
    gridded: bool = False
    when: When = field(default_factory=dict)


def points(
    document: Document, parameters: tuple[Parameter, ...], written: Written, context: dict[str, str]
) -> list[GridPoint]:
    """`context` holds what `when` may name besides parameters: the model and the method."""
    slots = [slot for each in parameters for slot in _slots(document, each, written)]
    slots = _in_order(document, slots)
    if math.prod(len(slot.options) for slot in slots) > MAX_ARMS:
        widest = max(slots, key=lambda slot: len(slot.options))
        raise document.error(
            widest.key or (),
            f"the grids give more than {MAX_ARMS:,} arms; search with values instead",
        )
    return [
        _point(document, slots, choice, context)
        for choice in itertools.product(*(slot.options for slot in slots))
    ]


def _slots(document: Document, parameter: Parameter, written: Written) -> list[_Slot]:
    key, value = written.get(parameter.name, (None, None))
    when: When = {}
    if key is not None:
        value, when = _split_when(document, key, value)
        if isinstance(value, dict) and list(value) == ["value"]:
            value = value["value"]
    singly = [column for column in parameter.columns if parameter.layers and column in written]
    if not singly and not (parameter.layers and isinstance(value, list)):
        return [_slot(document, parameter, parameter.name, parameter.columns, key, value, when)]
    if key is not None and isinstance(value, list) and len(value) != parameter.layers:
        raise document.error(
            key,
            f"needs one value for all layers, or a list of {parameter.layers}, not {len(value)}",
        )
    slots = []
    for layer, column in enumerate(parameter.columns):
        own_key, own = written.get(
            column, (key, value[layer] if isinstance(value, list) else value)
        )
        own, own_when = _split_when(document, own_key or (), own)
        slots.append(_slot(document, parameter, column, (column,), own_key, own, when | own_when))
    return slots


def _split_when(document: Document, key: Key, value: Any) -> tuple[Any, When]:
    try:
        return split_when(value)
    except DomainError as error:
        raise document.error((*key, "when"), str(error)) from None


def _slot(
    document: Document,
    parameter: Parameter,
    name: str,
    columns: tuple[str, ...],
    key: Key | None,
    value: Any,
    when: When,
) -> _Slot:
    if key is None:
        return _Slot(name, columns, parameter, (Values((parameter.default,)),))
    domain = read_domain(document, key, value)
    options: tuple[Values | Range, ...]
    try:
        if isinstance(domain, Fixed):
            if isinstance(domain.value, list):
                raise ValueError(
                    "takes one value; write {grid: [...]} to compare several, or {values: [...]} "
                    "to search them"
                )
            options = (Values((parameter.checked(domain.value),)),)
        elif isinstance(domain, Grid):
            options = tuple(Values((parameter.checked(point),)) for point in domain.points)
        elif isinstance(domain, Values):
            options = (Values(tuple(dict.fromkeys(map(parameter.checked, domain.values)))),)
        else:
            options = (_checked_range(parameter, domain),)
    except ValueError as error:
        raise document.error(key, str(error)) from None
    return _Slot(name, columns, parameter, options, key, isinstance(domain, Grid), when)


def _checked_range(parameter: Parameter, domain: Range) -> Range:
    if isinstance(parameter.default, bool | str):
        raise ValueError("is not a number, so it has no range; write {values: [...]}")
    if parameter.odd and domain.log:
        raise ValueError("must be odd, so it cannot have a log range; use step: 2")
    step = 2 if parameter.odd and domain.step is None else domain.step
    checked = Range(float(domain.min), float(domain.max), step and float(step), domain.log)
    for value in (domain.min, domain.max, *(checked.points() if domain.step else ())):
        parameter.checked(value)
    return checked


def _needs(slot: _Slot) -> Requirements:
    return dict([slot.parameter.needs]) if slot.parameter.needs else {}


def _in_order(document: Document, slots: list[_Slot]) -> list[_Slot]:
    """Slots that others depend on come first; the rest keep the model's order."""
    by_name = {slot.name: slot for slot in slots}
    after = {slot.name: sorted({*slot.when, *_needs(slot)} & set(by_name)) for slot in slots}
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        slot = next(by_name[name] for name in error.args[1] if by_name[name].when)
        circle = " needs ".join(error.args[1])
        raise document.error((*(slot.key or ()), "when"), f"{circle}; break the circle") from None

    def depth(name: str) -> int:
        return 1 + max(map(depth, after[name]), default=0)

    return sorted(slots, key=lambda slot: depth(slot.name))


def _point(
    document: Document,
    slots: list[_Slot],
    choice: tuple[Values | Range, ...],
    context: dict[str, str],
) -> GridPoint:
    fixed: dict[str, Value] = {}
    dimensions: dict[str, Dimension] = {}
    grid: dict[str, Value] = {}
    used: set[Key] = set()

    def still_open(requirements: Requirements) -> Requirements | None:
        """Those that a draw decides; None if one can never hold."""
        for name, values in requirements.items():
            if name not in dimensions:
                if {**context, **fixed}.get(name) not in values:
                    return None
            elif isinstance(drawn := dimensions[name].domain, Values):
                fallback = [dimensions[name].default] if dimensions[name].when else []
                if not set(values) & {*drawn.values, *fallback}:
                    return None
        return {name: values for name, values in requirements.items() if name in dimensions}

    for slot, chosen in zip(slots, choice, strict=True):
        needs = still_open(_needs(slot))
        if needs is None:
            continue
        when = still_open(_checked_when(document, slot, slots))
        domain = Values((slot.parameter.default,)) if when is None else chosen
        low, high = (
            x if math.isfinite(x) else None for x in (slot.parameter.low, slot.parameter.high)
        )
        dimension = Dimension(
            slot.name, slot.columns, domain, slot.parameter.default, needs, when or {}, (low, high)
        )
        if when is not None and slot.key is not None:
            used.add(slot.key)
            if slot.gridded:
                grid[slot.name] = dimension.ends()[0]
        if needs or when or dimension.varies:
            dimensions[slot.name] = dimension
        else:
            fixed.update(dict.fromkeys(slot.columns, dimension.ends()[0]))
    return GridPoint(Space(fixed, tuple(dimensions.values())), grid, used)


def _checked_when(document: Document, slot: _Slot, slots: list[_Slot]) -> Requirements:
    declared = {other.name: other.parameter for other in slots}
    when: Requirements = {}
    for name, written in slot.when.items():
        values = map(short_name, written)
        try:
            when[name] = tuple(map(declared[name].checked if name in declared else str, values))
        except ValueError as error:
            raise document.error((*(slot.key or ()), "when", name), str(error)) from None
    return when
