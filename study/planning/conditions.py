"""The conditions that `signal`, `train`, `test` and `validate` describe."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, cast

from amccore.sources.conditions import Source, Subset, Trainable, attack_in, class_index
from study.planning import supplies
from study.planning.entry_values import ELSEWHERE, Entry, axis_of, condition_at, read_entry
from study.planning.externals import Externals
from study.planning.labels import Condition, described
from study.planning.stored import RECORDING_KEYS
from study.planning.supplies import S, Supply
from study.spec.document import LEVEL_KEYS, Document, Key
from study.storage.plan import AS_TRAINED, digest, signal_values

MAX_CONDITIONS = 10_000
_SHAPE_KEYS = ("symbols", "samples_per_symbol", "tx", "rx")


def training_conditions(
    document: Document, externals: Externals, section: Key, written: Any
) -> list[Condition[Trainable]]:
    """Each entry of the section laid over `signal`, at each point of their grids."""
    supply = supplies.for_training(externals)
    base = read_entry(document, supply, ("signal",), document.data.get("signal") or {})
    entries = [read_entry(document, supply, *each) for each in _listed(section, written)]
    return _conditions(document, externals, supply, base, entries, ("train", "val"))


def validation_conditions(
    document: Document, externals: Externals, training: Condition[Trainable]
) -> list[Trainable]:
    """Each entry of `validate` laid over a training condition."""
    supply, base = supplies.for_training(externals), _as_base(training)
    listed = _listed(("validate",), document.data.get("validate"))
    entries = [read_entry(document, supply, *each) for each in listed]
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
        if isinstance(written, dict) and written.keys() & ELSEWHERE:
            others.append((key, written))
        else:
            entries.append(read_entry(document, supply, key, written))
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
    kind, *others = (name for name in written if name in ELSEWHERE)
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
    entry = read_entry(document, supply, key, values | {"name": written.get("name") or name})
    if not written.get("name"):
        telling = {*supplies.changing_keys(signals)} - {"samples_per_symbol"}
        entry = replace(entry, shown=frozenset(telling & values.keys()))
    laid_under = Entry(key, base, dict.fromkeys(base, (*key, kind)))
    return _conditions(document, externals, supply, laid_under, [entry], ("test",), trained)


def _each_level(supply: Supply[Source], whole: Source) -> dict[str, Any]:
    """Each SNR of a data set is a cell by default."""
    if supply.dataset is None or whole.level_db is None:
        return {}
    return {"snr_db": {"grid": supply.dataset.tested_levels(cast(Subset, whole))}}


def _as_base(training: Condition[Trainable]) -> Entry:
    values = {name: value for name, (_, value) in training.idle.items()}
    places = {name: place for name, (place, _) in training.idle.items()}
    return Entry((), training.signal.study_keys | values, places)


def _listed(section: Key, written: Any) -> list[tuple[Key, Any]]:
    if isinstance(written, list) and written:
        return [((*section, n), each) for n, each in enumerate(written)]
    return [(section, written or {})]


def _conditions(
    document: Document,
    externals: Externals,
    supply: Supply[S],
    base: Entry,
    entries: list[Entry],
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
        merged = Entry(entry.key, {**kept, **entry.values}, {**base.places, **entry.places})
        name = merged.values.pop("name", None)
        axes = {
            key: axis_of(document, merged, key, key in externals.signals.parameters)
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
            signal = condition_at(document, supply, merged, given)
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


def _check_fits(document: Document, entry: Entry, signal: Source, trained: Trainable) -> None:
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
    document: Document, supply: Supply[S], point: Entry, whole: Source, trained: Trainable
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
        condition_at(document, supply, point, point.values | {"modulations": names})
        for names in (known, unknown)
    )
    return ours, others if others.frame_count("test", 1) else None
