"""A study may be edited in any way that keeps all its records part of it."""

import json
from typing import Any

from study.errors import BadInput
from study.plan import Arm, Plan
from study.records import Snapshot
from study.spec.document import Document, Key

_WAY_ON = "undo the edit, or give the study a new name (or another --out) to start afresh"
_FOLLOWING = ("search.condition", "signal.sizes", "signal.commonest")
"""These follow from other keys, which say more."""


def check_growth(document: Document, plan: Plan, old: Snapshot) -> None:
    """Refuse a plan under which a recorded run or score would mean something else, or nothing."""
    for arm in old.plan.arms.values():
        if old.by_arm[arm.id]:
            _check_arm(document, arm, plan)
    cells = {key: {cell.id for cell in group} for key, group in plan.cells.items()}
    for run in old.runs.values():
        if run.trial is not None and run.trial >= plan.trials:
            started = 1 + max(each.trial or 0 for each in old.runs.values())
            raise document.error(
                ("search", "trials"), f"{started} trials have been started; set {started} or more"
            )
        if run.stage == "final" and run.seed >= plan.seeds:
            started = 1 + max(each.seed for each in old.runs.values() if each.stage == "final")
            raise document.error(
                ("seeds",), f"{started} seeds have been started; set {started} or more"
            )
        if gone := run.scores.keys() - cells.get(plan.arms[run.arm].cells or "", set()):
            if plan.test_frames != old.plan.test_frames:
                raise document.error(
                    ("frames", "test"),
                    f"the scores are of {old.plan.test_frames} frames; {_WAY_ON}",
                )
            cell = next(c for c in old.plan.cells_of(old.plan.arms[run.arm]) if c.id in gone)
            raise document.error(
                ("test",),
                f"the scored cell {cell.text} is gone, and cells can only be added; {_WAY_ON}",
            )


def _check_arm(document: Document, old: Arm, plan: Plan) -> None:
    if old.id in plan.arms:
        # A default is no part of an arm's identity, and a later version may have another.
        for name, value in old.space.fixed.items():
            if plan.arms[old.id].space.fixed.get(name) != value:
                raise document.error(
                    ("parameters", name),
                    f"the results were made with the default {value}, which this version has changed; "
                    "run the study with the version in manifest.json, or under a new name",
                )
        return
    role = (old.method, old.cells is None)
    candidates = [arm for arm in plan.arms.values() if (arm.method, arm.cells is None) == role]
    nearest = min(candidates or plan.arms.values(), key=lambda arm: len(_differences(old, arm)))
    raise _refusal(document, old, nearest)


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _differences(old: Arm, new: Arm) -> list[str]:
    was, now = _plain(old.identity), _plain(new.identity)
    return [name for name in {**was, **now} if was.get(name) != now.get(name)]


def _refusal(document: Document, old: Arm, new: Arm) -> BadInput:
    names = _differences(old, new)
    name = min(names, key=lambda each: (each != "signal.sha256", each in _FOLLOWING))
    section, _, leaf = name.partition(".")
    key: Key = tuple(name.split("."))
    first = {"signal": ("train",), "parameters": ("methods", old.method)}.get(section)
    if first:
        leaves = (leaf, leaf.rstrip("0123456789").removesuffix("_"))
        written = [k for k in document.origins if k[-1] in leaves]
        places = [k for start in (first, (section,)) for k in written if k[: len(start)] == start]
        key = places[0] if places else key
    if name == "signal.sha256":
        key, change = ("dataset",), f"is not the file that {old.label} was run with"
    elif leaf in ("split", "split_seed"):
        key, change = (leaf,), f"differs from what {old.label} was run with"
    elif name == "parameters.model" and old.model.name == new.model.name:
        change = f"the source of {old.model.name} has changed since {old.label} was run"
    else:
        was = old.identity.get(name, old.space.fixed.get(leaf))
        shown = f" (it was {was})" if isinstance(was, str | int | float) else ""
        change = f"differs from what {old.label} was run with{shown}"
    return document.error(key, f"{change}, so old and new results could not be compared; {_WAY_ON}")
