"""The conditions that `signal`, `train`, `test` and `validate` describe."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, cast

from pydantic import ValidationError

from amccore.signals.distortions import BUILT_IN, DRAWN_KEYS, ConditionError
from amccore.sources.conditions import Source, Subset, Trainable, attack_in, class_index
from search_spaces import domains
from search_spaces.domains import Fixed, Grid, Range, Values
from study.planning import supplies
from study.planning.externals import Externals
from study.planning.labels import Condition, described
from study.planning.own_signals import BUILT_IN_KEYS
from study.planning.stored import RECORDING_KEYS
from study.planning.supplies import S, Supply
from study.spec.document import LEVEL_KEYS, Document, Key, suggestion
from study.spec.domains import read_domain
from study.spec.schema import explain
from study.storage.plan import AS_TRAINED, digest, signal_values

MAX_CONDITIONS = 10_000
_ELSEWHERE = {"recording": "a recording", "dataset": "another data set", "generated": "this"}
"""The keys that give an entry other frames than those of the study, as a message calls each."""
_SHAPE_KEYS = ("symbols", "samples_per_symbol", "tx", "rx")


@dataclass(frozen=True)
class _Entry:
    """The values of one entry of a section, and where each is written."""

    key: Key
    values: dict[str, Any]
    places: dict[str, Key]
    shown: frozenset[str] = frozenset()
    """Keys that its label has beside its name."""


def training_conditions(
    document: Document, externals: Externals, section: Key, written: Any
) -> list[Condition[Trainable]]:
    """Each entry of the section laid over `signal`, at each point of their grids."""
    supply = supplies.for_training(externals)
    base = _entry(document, supply, ("signal",), document.data.get("signal") or {})
    entries = [_entry(document, supply, *each) for each in _listed(section, written)]
    return _conditions(document, externals, supply, base, entries, ("train", "val"))


def validation_conditions(
    document: Document, externals: Externals, training: Condition[Trainable]
) -> list[Trainable]:
    """Each entry of `validate` laid over a training condition."""
    supply, base = supplies.for_training(externals), _as_base(training)
    listed = _listed(("validate",), document.data.get("validate"))
    entries = [_entry(document, supply, *each) for each in listed]
    found = _conditions(document, externals, supply, base, entries, ("val",), training.signal)
    return [each.signal for each in found]


def test_conditions(
    document: Document, externals: Externals, training: Condition[Trainable]
) -> list[Condition[Source]]:
    """The same for `test`. Entries with frames from elsewhere come last, and inherit no key."""
    trained, supply = training.signal, supplies.for_training(externals)
    base, entries, others = _as_base(training), [], []
    base.values.update(_each_level(supply, trained))
    for key, written in _listed(("test",), document.data.get("test")):
        if isinstance(written, dict) and written.keys() & _ELSEWHERE:
            others.append((key, written))
        else:
            entries.append(_entry(document, supply, key, written))
    found: list[Condition[Source]] = [
        *_conditions(document, externals, supply, base, entries, ("test",), trained)
    ]
    for key, written in others:
        own = _from_elsewhere(document, externals, key, written, trained)
        taken = {name for each in found for name in (each.text, each.without_level)}
        for name in sorted(taken & {each.without_level for each in own}):
            raise document.error((*key, "name"), f"two conditions are called {name}; rename one")
        found += own
    return found


def _from_elsewhere(
    document: Document, externals: Externals, key: Key, written: dict[str, Any], trained: Trainable
) -> list[Condition[Source]]:
    kind, *others = (name for name in written if name in _ELSEWHERE)
    if others:
        raise document.error((*key, others[0]), f"cannot stand beside {kind}; make it an entry")
    files, signals, used = externals.files, externals.signals, [kind]
    supply: Supply[Source]
    if kind == "recording":
        recorded = files.recorded(key, written, trained, supplies.changing_keys(signals))
        supply, used = supplies.of_recording(signals, recorded, trained), [*RECORDING_KEYS]
        name, base = PurePath(str(written[kind])).name, {}
    elif kind == "dataset":
        dataset = files.tested((*key, kind), written[kind])
        supply, name = (
            supplies.of_dataset(signals, dataset),
            next(iter(dataset.paths.values())).name,
        )
        known = _known(dataset.classes, trained) or dataset.classes
        base = _each_level(supply, dataset.subset({"modulations": known}))
    elif written[kind] is True and not trained.generated:
        supply, name = supplies.of_generator(signals), "generated"
        base = {"modulations": list(trained.modulations)}
    else:
        raise document.error((*key, kind), "can only be true, in a study on a data set; remove it")
    values = {each: value for each, value in written.items() if each not in used}
    entry = _entry(document, supply, key, values | {"name": written.get("name") or name})
    if not written.get("name"):
        telling = {*supplies.changing_keys(signals)} - {"samples_per_symbol"}
        entry = replace(entry, shown=frozenset(telling & values.keys()))
    laid_under = _Entry(key, base, dict.fromkeys(base, (*key, kind)))
    return _conditions(document, externals, supply, laid_under, [entry], ("test",), trained)


def _each_level(supply: Supply[Source], whole: Source) -> dict[str, Any]:
    """Each SNR of a data set is a cell by default."""
    if supply.dataset is None or whole.level_db is None:
        return {}
    return {"snr_db": {"grid": supply.dataset.tested_levels(cast(Subset, whole))}}


def _as_base(training: Condition[Trainable]) -> _Entry:
    values = {name: value for name, (_, value) in training.idle.items()}
    places = {name: place for name, (place, _) in training.idle.items()}
    return _Entry((), training.signal.study_keys | values, places)


def _listed(section: Key, written: Any) -> list[tuple[Key, Any]]:
    if isinstance(written, list) and written:
        return [((*section, n), each) for n, each in enumerate(written)]
    return [(section, written or {})]


def _entry(document: Document, supply: Supply[Source], key: Key, written: Any) -> _Entry:
    if not isinstance(written, dict):
        raise document.error(key, "must be keys with values, as in beta: {grid: [1, 2]}")
    for name, value in written.items():
        if name in _ELSEWHERE:
            raise document.error((*key, name), f"{_ELSEWHERE[name]} can only be an entry of test")
        if name in ("attack", "psr_db") and key[0] != "test":
            message = (
                "is for entries of test; to train against attacks, set the parameter adversary"
            )
            raise document.error((*key, name), message)
        if name not in supply.keys and (name != "name" or key == ("signal",)):
            message = f"unknown key; {suggestion(name, supply.keys)}"
            if name in BUILT_IN_KEYS:
                message = "is for generated frames; of a data set, select modulations or snr_db"
            elif name == "added_snr_db":
                message = "is for frames from a file; give snr_db"
            raise document.error((*key, name), message)
        if value is None:
            raise document.error((*key, name), "has no value; give one, or remove the key")
    if set(LEVEL_KEYS) <= set(written):
        later = max(LEVEL_KEYS, key=list(written).index)
        raise document.error((*key, later), "both snr_db and ebn0_db are given; keep one")
    return _Entry(key, written, {name: (*key, name) for name in written})


def _conditions(
    document: Document,
    externals: Externals,
    supply: Supply[S],
    base: _Entry,
    entries: list[_Entry],
    splits: tuple[str, ...],
    trained: Trainable | None = None,
) -> list[Condition[S]]:
    plain = "" if trained is None else AS_TRAINED
    overridden = {name for e in entries if "name" not in e.values for name in e.values}
    found: dict[tuple[str, str], Condition[S]] = {}
    texts: dict[str, str] = {}
    for entry in entries:
        relevelled = set(LEVEL_KEYS) & set(entry.values)
        kept = {k: v for k, v in base.values.items() if not (relevelled and k in LEVEL_KEYS)}
        merged = _Entry(entry.key, {**kept, **entry.values}, {**base.places, **entry.places})
        name = merged.values.pop("name", None)
        axes = {
            key: _axis(document, merged, key, key in externals.signals.parameters)
            for key in merged.values
        }
        if len(found) + math.prod(map(len, axes.values())) > MAX_CONDITIONS:
            raise document.error(
                entry.key, f"gives more than {MAX_CONDITIONS:,} conditions; use smaller grids"
            )
        gridded = {key for key, axis in axes.items() if len(axis) > 1}
        curves: dict[str, list[S]] = defaultdict(list)
        for point in itertools.product(*axes.values()):
            given = dict(zip(axes, point, strict=True))
            signal = _signal(document, supply, merged, given)
            if trained is not None:
                _check_fits(document, entry, signal, trained)
                order = (*_known(signal.modulations, trained), *_unknown(signal, trained))
                signal = cast(S, signal.model_copy(update={"modulations": order}))
            shown = gridded | entry.shown if name else {*gridded, *overridden, signal.level_key}
            idle = externals.signals.idle_keys(signal, merged.values, merged.places)
            if trained is not None and not name:
                shown |= externals.signals.telling_keys(signal, overridden)
            if not name and not isinstance(signal.study_keys.get("beta", 0.0), float):
                shown.add("beta")
            both_levels = set(LEVEL_KEYS) <= {*overridden, *base.values}
            known, unknown, called = signal, None, name
            if trained is not None and (strangers := _unknown(signal, trained)):
                point_of = replace(merged, values=given)
                known, unknown = _known_and_unknown(document, supply, point_of, signal, trained)
                if "modulations" in shown:
                    called = f"{f'{name}, ' if name else ''}unknown={'+'.join(strangers)}"
                if len(known.modulations) == len(trained.modulations):
                    shown = shown - {"modulations"}
            condition = described(known, called, shown, plain, both_levels and len(entries) > 1)
            condition = replace(condition, idle=idle, unknown=unknown)
            curves[condition.without_level if trained else condition.text].append(condition.signal)
            # A test cell may lie on several curves, but a training condition gives one arm.
            values = digest(signal_values(signal))
            same = found.setdefault((values, condition.text if trained else ""), condition)
            if same.text != condition.text:
                raise document.error(entry.key, f"trains as {same.text} does; keep one of them")
            if texts.setdefault(condition.text, values) != values:
                raise document.error(
                    (*entry.key, "name"), f"two conditions are called {condition.text}; rename one"
                )
        for subsets, split in itertools.product(curves.values(), splits):
            if supply.dataset:
                supply.dataset.check_filled(entry.key, cast(list[Subset], subsets), split)
    return list(found.values())


def _axis(document: Document, entry: _Entry, name: str, is_own: bool) -> list[Any]:
    """The values that one key takes: those of its grid, or the one that it has."""
    key = entry.places.get(name, entry.key)
    domain = read_domain(document, key, entry.values[name])
    points = domain.points if isinstance(domain, Grid) else [entry.values[name]]
    return [
        _quantity(document, key, name, read_domain(document, key, point), is_own)
        for point in points
    ]


def _quantity(document: Document, key: Key, name: str, domain: domains.Domain, is_own: bool) -> Any:
    """`is_own` is for an argument of a user's function, which is checked with that function."""
    may_be_drawn = is_own or name in DRAWN_KEYS
    if isinstance(domain, Fixed):
        if isinstance(domain.value, bool) and not is_own:
            raise document.error(key, f"cannot be {str(domain.value).lower()}; give a value")
        if may_be_drawn and isinstance(domain.value, list):
            raise document.error(
                key, "a list is ambiguous; write {grid: [...]} to compare, {values: [...]} to mix"
            )
        any_case = isinstance(domain.value, str) and not (is_own or name in BUILT_IN)
        return domain.value.lower() if any_case else domain.value
    if isinstance(domain, Grid) or not may_be_drawn:
        raise document.error(key, "cannot be drawn per frame; give one value, or {grid: [...]}")
    if isinstance(domain, Values):
        return {"values": list(domain.values)}
    assert isinstance(domain, Range)
    if domain.step is not None:
        return {"values": list(domain.points())}
    return {"min": domain.min, "max": domain.max, "log": domain.log}


def _signal(document: Document, supply: Supply[S], entry: _Entry, values: dict[str, Any]) -> S:
    try:
        return supply.make(values)
    except ConditionError as error:
        raise document.error(entry.places.get(error.keys[0], entry.key), str(error)) from None
    except ValidationError as error:
        # Of the forms that a quantity may take, the one that was read furthest is the one meant.
        problem = max(error.errors(), key=lambda each: len(each["loc"]))
        cause = problem.get("ctx", {}).get("error")
        names = cause.keys if isinstance(cause, ConditionError) else problem["loc"][:1]
        places = [entry.places[str(name)] for name in names if name in entry.places]
        places.sort(key=lambda place: place[0] == "signal")
        message = explain(problem)
        if problem["type"] == "sequence_str":
            message = f"must be a list, as in [{problem['input']}]"
        section = entry.key if entry.key[:1] == ("test",) else ("signal",)
        raise document.error(places[0] if places else (*section, *names[:1]), message) from None


def _check_fits(document: Document, entry: _Entry, signal: Source, trained: Trainable) -> None:
    if signal.frame_shape != trained.frame_shape:
        ours, theirs = signal.study_keys, trained.study_keys
        differing = [key for key in _SHAPE_KEYS if ours.get(key) != theirs.get(key)]
        is_alike = signal.generated and trained.generated
        raise document.error(
            (*entry.key, differing[0] if signal.generated else "dataset"),
            f"changes the input shape from {trained.frame_shape} to {signal.frame_shape} "
            "(antennas, samples), which the trained model cannot take; "
            + ("vary it under train instead" if is_alike else "give both sources one shape"),
        )


def _known(names: Sequence[str], trained: Trainable) -> list[str]:
    """Those that are trained on, in the order of training."""
    places = {name: class_index(trained, name) for name in names}
    return [name for _, name in sorted((n, name) for name, n in places.items() if n is not None)]


def _unknown(signal: Source, trained: Trainable) -> list[str]:
    return [name for name in signal.modulations if class_index(trained, name) is None]


def _known_and_unknown(
    document: Document, supply: Supply[S], point: _Entry, whole: S, trained: Trainable
) -> tuple[S, S | None]:
    """An entry that lists unknown signals alone has all trained classes beside them."""
    place, unknown = point.places.get("modulations", point.key), _unknown(whole, trained)
    if point.key[0] != "test":
        message = f"{unknown[0]} is not trained on; add it to signal.modulations, or remove it here"
        raise document.error(place, message)
    if attack_in(whole):
        message = (
            f"cannot go with unknown signals such as {unknown[0]}; list the trained modulations"
        )
        raise document.error(point.places["attack"], message)
    offered = supply.dataset.classes if supply.dataset else trained.modulations
    if not (known := _known(whole.modulations, trained) or _known(offered, trained)):
        raise document.error(
            place,
            f"has none of the trained classes, but {', '.join(offered[:8])}; give them the same names "
            "with the data set's key classes",
        )
    ours, others = (
        _signal(document, supply, point, point.values | {"modulations": names})
        for names in (known, unknown)
    )
    return ours, others if others.frame_count("test", 1) else None
