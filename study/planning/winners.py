"""A study file that retrains a folder's winners, with nothing left to search."""

import os
import re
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
    trainings = {(arm.train, arm.train_frames) for arm in plan.contenders}
    entries: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for (method, _), arms in variants.items():
        written = _written([shared, *entries_of(methods.get(method))])
        own = [_entry(arm, settings[arm.id], written) for arm in arms]
        if len(arms) == len(trainings) and all(each == own[0] for each in own):
            entries[method].append(own[0])
            continue
        for arm, entry in zip(arms, own, strict=True):
            when: dict[str, Any] = {"train": arm.train}
            if sum(train == arm.train for train, _ in trainings) > 1:
                when["train_frames"] = arm.train_frames
            entries[method].append({"when": when, **entry})
    kept = {key: value for key, value in data.items() if key not in ("search", "ablate")}
    listed = {method: each if len(each) > 1 else each[0] for method, each in entries.items()}
    return kept | {"name": f"{plan.name}-best", "methods": listed}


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
    """A gridded value stays a grid, of one point, so that the arms are compared as before."""

    def is_under(column: str, name: str) -> bool:
        return re.fullmatch(rf"{re.escape(name)}(_\d+)?", column) is not None

    layered = [name for name in arm.grid if name not in settings]
    chosen = {
        column: value
        for column, value in settings.items()
        if any(is_under(column, name) for name in written)
        and not any(is_under(column, name) for name in layered)
    }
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
