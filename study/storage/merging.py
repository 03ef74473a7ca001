"""Taking over the work of another copy of a study: a cluster's, a laptop's or a mirror's.

Its files are first put into `Folder.incoming`, or at least those that differ from the folder's own.
They may have been copied while its driver went on, so a run is taken only with all the files that
its record names. The folder is a whole study after every step.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar
from warnings import warn

from study.errors import BadInput, Displaced
from study.storage.folder import Folder
from study.storage.plan import Plan
from study.storage.records import Run, Stress
from study.storage.store import Store
from study.system import files

Side = Literal["ours", "theirs"]
_Record = TypeVar("_Record", Run, Stress)


def is_further(theirs: Run, ours: Run) -> bool:
    """Of two records with one id. Where each side began the run by itself, theirs wins a tie."""
    if theirs.started != ours.started:
        return _worth(theirs) >= _worth(ours)
    return _progress(theirs) > _progress(ours)


def _worth(run: Run) -> tuple[int, int]:
    """Never by score. A result outranks one that has lost its weights, and that outranks none."""
    if run.status in ("running", "failed"):
        return 0, len(run.epochs)
    is_cleaned = (run.stage, run.status, run.weights) == ("final", "complete", None)
    return 1 if is_cleaned else 2, 0


def _progress(run: Run) -> tuple[float, ...]:
    """The time comes last, since two machines' clocks differ."""
    return len(run.epochs), len(run.scores), run.updated


def _loses_a_result(theirs: Run, ours: Run) -> bool:
    if theirs.started != ours.started:
        return _worth(ours)[0] > 0
    return None not in (theirs.weights, ours.weights) and theirs.weights != ours.weights


class Merge:
    def __init__(self, store: Store, other: str) -> None:
        """`other` is what messages call the other copy."""
        self._store, self._folder, self._other = store, store.folder, other
        self._staged = Store(Folder(self._folder.incoming))
        ours = store.snapshot() if self._folder.plan.exists() else None
        self._plan = ours.plan if ours else None
        self._runs: dict[str, Run] = ours.runs if ours else {}
        self._stresses: dict[str, Stress] = ours.stresses if ours else {}
        self._check_manifest()
        self._their_plan = self._plan
        if self._staged.folder.plan.exists():
            try:
                self._their_plan = self._staged.plan()
            except BadInput:
                raise BadInput(f"records/plan.json of {other} is damaged") from None
        arms = self._their_plan.all_arms if self._their_plan else {}
        self.their_runs = self._intact(Run, self._staged.folder.runs)
        self.offered = [
            run
            for run in self.their_runs
            if run.arm in arms and (run.id not in self._runs or is_further(run, self._runs[run.id]))
        ]
        """Their records that are further than ours, whether or not their files have come."""

    def _intact(self, kind: type[_Record], directory: Path) -> list[_Record]:
        found = []
        for path in sorted(directory.glob("*.json")):
            with suppress(BadInput):
                if (record := self._staged.read(kind, path)).id == path.stem:
                    found.append(record)
        return found

    def _check_manifest(self) -> None:
        if self._staged.folder.manifest.exists():
            theirs = self._staged.folder.read_manifest()
            ours = self._folder.read_manifest() if self._folder.manifest.exists() else theirs
            if ours.get("generator") != theirs.get("generator"):
                raise self._conflict("were run on frames of different generator versions")

    def _conflict(self, what: str) -> BadInput:
        return BadInput(
            f"{self._folder.path} and {self._other} {what}, so they cannot be merged; move one of "
            "them away, or give the study another name"
        )

    def _incoming(self, path: Path) -> Path:
        return self._folder.incoming / path.relative_to(self._folder.path)

    def _arrivals(self, run: Run) -> list[Path] | None:
        """Our paths of the files that must move in for this record; None if one is lacking."""
        moved = []
        for path, checksum in self._store.files_of(run).items():
            if files.read_if_intact(self._incoming(path), checksum) is not None:
                moved.append(path)
            elif files.read_if_intact(path, checksum) is None:
                return None
        return moved

    def whole(self) -> list[tuple[Run, list[Path]]]:
        """The offered runs whose files are all at hand, each with those that must move in."""
        found = ((run, self._arrivals(run)) for run in self.offered)
        return [(run, paths) for run, paths in found if paths is not None]

    def apply(self, plan_of: Side | None = None) -> list[str]:
        """Returns the ids of the offered runs that lacked a file. The caller holds the lock.

        `plan_of` is the side whose plan stands; by default theirs, if any run comes with it.
        """
        if self._their_plan is None:
            return []
        taken, displaced = self.whole(), []
        runs = [run for run, _ in taken]
        plan = self._merged_plan(runs, plan_of or ("theirs" if taken else "ours"))
        if self._staged.folder.manifest.exists():
            self._folder.add_to_manifest(self._staged.folder.read_manifest())
        if plan != self._plan:
            self._store.commit_plan(plan)
        for run, paths in taken:
            if (ours := self._runs.get(run.id)) and _loses_a_result(run, ours):
                self._displace(ours)
                displaced.append(run.id)
            for path in (*paths, self._folder.runs / f"{run.id}.json"):
                self._take(path)
            self._store.prune(run)
        self._take_the_rest(self._runs | {run.id: run for run, _ in taken})
        if displaced:
            warn(Displaced(self._folder.displaced, displaced), stacklevel=1)
        return sorted({run.id for run in self.offered} - {run.id for run in runs})

    def _merged_plan(self, taken: list[Run], side: Side) -> Plan:
        """That side's, with the other's arms that have runs as superseded."""
        ours, theirs = self._plan, self._their_plan
        assert theirs is not None
        if ours is None or ours is theirs:
            return theirs
        runs = self._runs | {run.id: run for run in taken}
        used = {run.born_in[0] for run in runs.values()}
        self._check_poolable(ours, theirs, runs)
        first, second = (ours, theirs) if side == "ours" else (theirs, ours)
        missing = {
            arm.id: arm.model_copy(update={"cells": None})
            for arm in second.all_arms.values()
            if arm.id not in first.all_arms and (arm.id in used or arm.kept)
        }
        return first.replacing(superseded=first.superseded | missing, code=second.code | first.code)

    def _check_poolable(self, ours: Plan, theirs: Plan, standing: dict[str, Run]) -> None:
        for plan, runs in ((ours, self._runs.values()), (theirs, self.their_runs)):
            # An edit has kept a trial for its settings, which a rival need not share.
            kept = {run_id for arm in plan.all_arms.values() for run_id in arm.kept}
            if any(r.id in kept and standing.get(r.id, r).settings != r.settings for r in runs):
                raise self._conflict("ran the same trials with other settings before an edit")
        shared = {run.born_in[0] for run in self._runs.values()} & theirs.all_arms.keys()
        for one, other in ((ours.all_arms[arm], theirs.all_arms[arm]) for arm in shared):
            if (one.space, one.behaviour) != (other.space, other.behaviour):
                from study.storage.sameness import has_changed

                if has_changed(one, other):
                    raise self._conflict(f"have run {one.label} with code that computes otherwise")

    def _take(self, path: Path) -> None:
        files.move(self._incoming(path), path)

    def _displace(self, run: Run) -> None:
        """With the stress tests of its weights. At no step does a record name a missing file."""
        home = self._folder.displaced / f"{run.id}.{run.updated:.0f}"
        for path in filter(Path.exists, self._store.files_of(run)):
            files.write(home / path.name, path.read_bytes())
        for stress in [each for each in self._stresses.values() if run.id in each.runs]:
            files.move(self._folder.stresses / f"{stress.id}.json", home / f"{stress.id}.json")
            del self._stresses[stress.id]
        files.move(self._folder.runs / f"{run.id}.json", home / "record.json")

    def _take_the_rest(self, runs: dict[str, Run]) -> None:
        other = {r.id for r in self.their_runs if r.weights != runs.get(r.id, r).weights}
        for stress in self._intact(Stress, self._staged.folder.stresses):
            ours = self._stresses.get(stress.id)
            is_of_our_weights = set(stress.runs) <= runs.keys() - other
            if is_of_our_weights and (ours is None or ours.updated < stress.updated):
                self._take(self._folder.stresses / f"{stress.id}.json")
        for path in self._staged.folder.samples.glob("*.npz"):
            self._take(self._folder.samples / path.name)
