"""How a plan follows on from what its folder holds. An edit loses nothing, and pools nothing."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from study.analysis.selection import superseded
from study.plugins.sources import version_of
from study.spec.schema import StudyFile
from study.storage.plan import Arm, ModelSource, Plan, digest
from study.storage.records import Snapshot
from study.storage.sameness import has_changed

_FOLLOWING = ("search.condition", "signal.sizes", "signal.commonest")
"""These follow from other keys, which say more."""
_DEFAULT_PRUNERS = ("median", "screening")
"""Every pruner that some release has used where a study file named none."""
_WORDS = {
    "parameters.model": "the model or its code",
    "parameters.code": "your code",
    "revision": "what the code computes",
    "signal.sha256": "the data set",
}


class History:
    """The arms of a folder that have runs, superseded ones included."""

    def __init__(self, recorded: Snapshot | None) -> None:
        self.recorded = recorded
        used = {run.born_in[0] for run in recorded.runs.values()} if recorded else set()
        arms = recorded.plan.all_arms if recorded else {}
        self.arms = {arm_id: arm for arm_id, arm in arms.items() if arm_id in used or arm.kept}
        self.stamp = recorded.stamp if recorded else None
        self._ruled_out: set[str] = set()

    def with_its_defaults(self, spec: StudyFile) -> StudyFile:
        """A file that names no pruner gets the default that the folder began with.

        A plan does not say whether its pruner was named, so the oldest trial under any default
        decides. Trying another pruner and taking it out again then brings the first runs back.
        """
        if self.recorded is None or "pruner" in spec.search.model_fields_set:
            return spec
        runs = sorted(self.recorded.runs.values(), key=lambda run: run.started)
        used = [self.arms[run.born_in[0]].identity.get("search.pruner") for run in runs]
        for pruner in (*used, self.recorded.plan.pruner):
            if pruner in _DEFAULT_PRUNERS:
                search = spec.search.model_copy(update={"pruner": pruner})
                return spec.model_copy(update={"search": search})
        return spec

    def code_version(self, source: ModelSource) -> str:
        """What an arm's identity says of its code: what the folder calls it, if it has that code."""
        return self._code_names.get((source.name, version := version_of(source)), version)

    @cached_property
    def _code_names(self) -> dict[tuple[str, str], str]:
        """Format 1 named code by its text, and its arms keep their ids."""
        named = {tuple(arm.identity["parameters.model"]): arm.model for arm in self.arms.values()}
        return {(name, version_of(source)): version for (name, version), source in named.items()}

    def rule_out_changed(self, arms: Iterable[Arm]) -> bool:
        """Reserve the ids of those whose recorded runs other code made. Returns whether any had."""
        changed = {
            arm.id for arm in arms if arm.id in self.arms and has_changed(self.arms[arm.id], arm)
        }
        self._ruled_out |= changed
        return bool(changed)

    def arm_id(self, method: str, identity: dict[str, Any]) -> str:
        """Raises the `revision` in `identity` until its id is not ruled out."""
        name = re.sub(r"[^a-z0-9]+", "-", method.lower()).strip("-")[:24] or "arm"
        while (arm_id := f"{name}-{digest(identity, 10)}") in self._ruled_out:
            identity["revision"] = identity.get("revision", 0) + 1
        return arm_id

    def continued(self, plan: Plan) -> Plan:
        """With the arms that it no longer has as superseded, so that their runs stay on disk.

        An arm keeps its first measures, so that many small changes cannot add up unnoticed.
        """
        arms, left_out = dict(plan.arms), {}
        earlier_code = self.recorded.plan.code if self.recorded else {}
        for old in self.arms.values():
            if (new := arms.get(old.id)) is None:
                left_out[old.id] = old.model_copy(update={"cells": None})
            else:
                arms[old.id] = new.model_copy(update={"behaviour": new.behaviour | old.behaviour})
        return plan.replacing(arms=arms, superseded=left_out, code=earlier_code | plan.code)

    def newly_superseded(self, plan: Plan) -> Counter[str]:
        """How many runs this plan leaves out that the recorded one has, by cause."""
        if (old := self.recorded) is None:
            return Counter()
        runs = [old.runs[each] for each in superseded(Snapshot(plan, old.runs)) - superseded(old)]
        arms = [old.plan.arms[run.arm] for run in sorted(runs, key=lambda run: run.id)]
        # One arm speaks for its method, since comparing all with all would take minutes.
        examples = {arm.method: arm for arm in arms if arm.id not in plan.arms}
        causes = {method: _cause(arm, plan) for method, arm in examples.items()}
        return Counter(
            "the number of trials or seeds" if arm.id in plan.arms else causes[arm.method]
            for arm in arms
        )


def _cause(old: Arm, plan: Plan) -> str:
    if old.ablation is not None and old.ablation.of in plan.arms:
        return "ablate"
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
