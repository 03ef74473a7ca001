"""A study file that retrains a folder's winners, with nothing left to search."""

import os
from collections import defaultdict
from typing import Any

from search_spaces.space import Value
from study.analysis.selection import final_settings, standing_winners
from study.errors import BadInput
from study.plugins.sources import short_name
from study.spec import document
from study.spec.domains import values_in
from study.spec.writing import entries_of, with_paths, with_texts
from study.storage.folder import Folder
from study.storage.plan import Arm
from study.storage.store import Store

_Written = dict[str, list[Any]]
"""By parameter, all the values that a file lists for a method."""


def winners_file(folder: Folder) -> dict[str, Any]:
    """Its paths are absolute, so it can be saved anywhere."""
    snapshot = Store(folder).snapshot()
    plan, settings = snapshot.plan, final_settings(snapshot.plan, standing_winners(snapshot))
    if open_arms := [arm.label for arm in plan.contenders if arm.id not in settings]:
        raise BadInput(f"{open_arms[0]} has no winner yet; `amcstudy status` says why")
    data = _with_absolute_paths(folder)
    shared, methods = data.pop("parameters"), data.pop("methods", {})
    variants: dict[tuple[str, str], list[Arm]] = defaultdict(list)
    for arm in plan.contenders:
        variants[arm.method, arm.variant].append(arm)
    has_sizes = isinstance(data.get("frames", {}).get("train"), dict)
    entries: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for (method, _), arms in variants.items():
        written = _written([shared, *entries_of(methods.get(method))])
        own = [_entry(arm, settings[arm.id], written) for arm in arms]
        if "when" not in written and all(each == own[0] for each in own):
            entries[method].append(own[0])
            continue
        for arm, entry in zip(arms, own, strict=True):
            size = {"train_frames": arm.train_frames} if has_sizes else {}
            entries[method].append({"when": {"train": arm.train, **size}, **entry})
    kept = {key: value for key, value in data.items() if key not in ("search", "ablate")}
    return kept | {"name": f"{plan.name}-best", **_sections(entries)}


def _sections(methods: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """`parameters` takes the settings that all entries have, and `methods` the rest."""
    first, *others = (entry for entries in methods.values() for entry in entries)
    common = {
        name: value
        for name, value in first.items()
        if name != "when" and all(entry.get(name) == value for entry in others)
    }
    own = {
        method: [{k: v for k, v in entry.items() if k not in common} for entry in entries]
        for method, entries in methods.items()
    }
    listed = {method: each if len(each) > 1 else each[0] for method, each in own.items()}
    return {"parameters": common, "methods": listed}


def _with_absolute_paths(folder: Folder) -> dict[str, Any]:
    def absolute(path: str) -> str:
        return os.path.normpath(folder.path.resolve() / path)

    def is_origin(written: str) -> bool:
        return Folder(absolute(written.partition("#")[0])).plan.exists()

    if not folder.study_file.exists():
        raise BadInput(f"{folder.study_file} is missing; run the study again to have it written")
    data = with_paths(document.read(folder.study_file).data, absolute, is_origin)
    found: dict[str, Any] = with_texts(
        data, lambda text: absolute(text) if text.startswith("./sources/") else text
    )
    return found


def _written(entries: list[dict[str, Any]]) -> _Written:
    found: _Written = defaultdict(list)
    for name, domain in (item for entry in entries for item in entry.items()):
        found[name] += values_in(domain)
    return found


def _entry(arm: Arm, settings: dict[str, Value], written: _Written) -> dict[str, Any]:
    """Defaults are written too, since a later version may have others.

    A gridded value stays a grid, of one point, so that the arms are compared as before.
    """
    layered = [name for name in arm.grid if name not in settings]
    chosen = {k: v for k, v in settings.items() if k.rpartition("_")[0] not in layered}
    chosen |= arm.former_defaults
    entry = {}
    for name, value in ({"model": arm.model.name} | chosen | arm.grid).items():
        text = _as_written(name, value, written.get(name, []))
        entry[name] = {"grid": [text]} if name in arm.grid else text
    return entry


def _as_written(name: str, value: Value, listed: list[Any]) -> Any:
    """Records know code, lists of steps and trained runs by short names."""

    def names_it(written: Any) -> bool:
        if name == "init" and (runs := Folder(str(written).partition("#")[0]).runs).is_dir():
            return (runs / f"{value}-seed0.json").exists()
        return bool(short_name(written) == value)

    return next(filter(names_it, listed), value) if isinstance(value, str) else value
