"""How a plan follows on from what its folder holds. An edit loses nothing, and pools nothing."""

import json
from collections import Counter
from functools import cached_property
from typing import Any

from study.plan import Arm, ModelSource, Plan
from study.plugins.sources import version_of
from study.records import Snapshot
from study.selection import superseded

_FOLLOWING = ("search.condition", "signal.sizes", "signal.commonest")
"""These follow from other keys, which say more."""
_WORDS = {"parameters.model": "the model or its code", "signal.sha256": "the data set"}


class History:
    """The arms of a folder that have runs, superseded ones included."""

    def __init__(self, recorded: Snapshot | None) -> None:
        self.recorded = recorded
        used = {run.arm for run in recorded.runs.values()} if recorded else set()
        arms = recorded.plan.all_arms if recorded else {}
        self._arms = {arm_id: arm for arm_id, arm in arms.items() if arm_id in used}

    def code_version(self, source: ModelSource) -> str:
        """What an arm's identity says of its code: what the folder calls it, if it has that code."""
        return self._code_names.get((source.name, version := version_of(source)), version)

    @cached_property
    def _code_names(self) -> dict[tuple[str, str], str]:
        """Format 1 named code by its text, and its arms keep their ids."""
        named = {tuple(arm.identity["parameters.model"]): arm.model for arm in self._arms.values()}
        return {(name, version_of(source)): version for (name, version), source in named.items()}

    def continued(self, plan: Plan) -> Plan:
        """With the arms that it no longer has as superseded, so that their runs are kept."""
        left_out = {
            arm.id: arm.model_copy(update={"cells": None})
            for arm in self._arms.values()
            if arm.id not in plan.arms
        }
        # model_copy would carry over what the plan has cached of its arms.
        fields = {name: getattr(plan, name) for name in Plan.model_fields}
        return Plan(**fields | {"superseded": left_out})

    def newly_superseded(self, plan: Plan) -> Counter[str]:
        """How many runs this plan leaves out that the recorded one has, by cause."""
        if (old := self.recorded) is None:
            return Counter()
        runs = [old.runs[each] for each in superseded(Snapshot(plan, old.runs)) - superseded(old)]
        causes = {arm: _cause(old.plan.arms[arm], plan) for arm in {run.arm for run in runs}}
        return Counter(causes[run.arm] for run in sorted(runs, key=lambda run: run.id))


def _cause(old: Arm, plan: Plan) -> str:
    if old.id in plan.arms:
        return "the number of trials or seeds"
    role = (old.method, old.cells is None)
    rivals = [arm for arm in plan.arms.values() if (arm.method, arm.cells is None) == role]
    names = min((_differences(old, arm) for arm in rivals), key=len, default=["methods"])
    name = min(names, key=lambda each: (each != "signal.sha256", each in _FOLLOWING))
    return _WORDS.get(name, name)


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _differences(old: Arm, new: Arm) -> list[str]:
    was, now = _plain(old.identity), _plain(new.identity)
    return [name for name in {**was, **now} if was.get(name) != now.get(name)]
