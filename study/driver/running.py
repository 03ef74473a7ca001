"""Running a study from its file to its finished folder."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

from study.errors import Stopped
from study.planning.estimate import RunCost
from study.planning.history import History
from study.planning.planner import plan_study
from study.planning.stored import Files
from study.scheduling.campaign import Campaign
from study.spec import document, schema
from study.spec.writing import write_study_file
from study.storage.folder import Folder, as_path
from study.storage.manifest import check_generator, write_manifest
from study.storage.plan import Plan, Resources
from study.storage.records import Snapshot
from study.storage.store import Store
from study.system.machine import Machine
from study.views.follower import following
from study.worker.cache import Cache

_SMALL_RUN_BYTES = 1e9
_SMALL_RUN_GPU_SHARE = 0.25
"""A small network leaves a GPU mostly idle, so four of them share one."""


@dataclass(frozen=True)
class Prepared:
    """A study that has passed every check."""

    document: document.Document
    spec: schema.StudyFile
    files: Files
    plan: Plan
    estimates: dict[str, RunCost]
    folder: Path
    address: str | None
    history: History
    """What the folder held when the study was checked."""

    @property
    def local_slots(self) -> int:
        """How many runs this machine has the cores and the memory for, if the study allows as many."""
        machine, resources = Machine.here(), self.plan.resources
        largest = max(each.memory_bytes for each in self.estimates.values())
        slots = min(machine.cpus // resources.cpus, int(machine.memory / largest))
        return max(1, min(slots, resources.concurrent or slots))


def prepare(
    study: str | PathLike[str],
    *,
    out: str | PathLike[str] = "results",
    address: str | None = None,
    overrides: Sequence[str] = (),
    size: str | None = None,
) -> Prepared:
    """Plan and check a study. Starts nothing and writes nothing."""
    Cache()  # Its settings are refused here, and not by each run.
    file = document.read(study, overrides, size)
    spec = schema.check(file)
    files = Files(file, spec)
    folder = Folder(as_path(out) / spec.name)
    history = History(_recorded(Store(folder)))
    if address is None:
        _check_processors(file, spec.resources)
    plan, estimates = plan_study(file, spec, files, history)
    estimates = {
        arm: replace(each, data_bytes=each.data_bytes + files.held_bytes)
        for arm, each in estimates.items()
    }
    if address is None:
        _check_memory(file, plan, estimates)
    return Prepared(file, spec, files, plan, estimates, folder.path, address, history)


def _recorded(store: Store) -> Snapshot | None:
    store.folder.check_usable()
    if not store.folder.plan.exists() and not store.folder.record_files():
        return None
    check_generator(store.folder)
    return store.snapshot()


def _check_processors(file: document.Document, resources: Resources) -> None:
    machine = Machine.here()
    for key in ("cpus", "gpus"):
        asked, present = getattr(resources, key) or 0, getattr(machine, key)
        if asked > present:
            raise file.error(
                ("resources", key),
                f"each run asks for {asked:g}, and this machine has {present}; lower it, or use a "
                "cluster with --address",
            )


def _check_memory(file: document.Document, plan: Plan, estimates: dict[str, RunCost]) -> None:
    arm = max(estimates, key=lambda each: estimates[each].data_bytes)
    needed, present = estimates[arm].data_bytes, Machine.here().memory
    if needed > present:
        raise file.error(
            ("frames",),
            f"the inputs of {plan.arms[arm].label} take {needed / 1e9:,.0f} GB, and this machine has "
            f"{present / 1e9:.0f}; use fewer or smaller frames, or a cluster with --address",
        )


@contextmanager
def driving(prepared: Prepared, *, retry_failed: bool = False) -> Iterator[Campaign]:
    """Become the folder's driver, and commit the plan."""
    folder = Folder(prepared.folder)
    store = Store(folder)
    with folder.claimed():
        # Another driver may have come and gone since the study was prepared.
        history = History(_recorded(store))
        if history.rule_out_changed(prepared.plan.arms.values()):
            raise Stopped(f"{folder.path} was run with other code meanwhile; run the command again")
        plan = history.continued(prepared.plan)
        write_manifest(folder, prepared.files.paths)
        store.commit_plan(plan)
        write_study_file(folder, prepared.spec, prepared.plan, prepared.document.path.parent)
        yield Campaign(store, prepared.files.paths, retry_failed=retry_failed)


def execute(
    prepared: Prepared,
    *,
    retry_failed: bool = False,
    tick: Callable[[Campaign, int, Mapping[str, float]], None] = lambda *_: None,
    finish: Callable[[Folder], None] = lambda folder: None,
) -> None:
    """Do what is left of a study, and bring its views up to date.

    `tick` is called often while runs go on. `finish` is called once they have all ended, and what
    it leaves in the folder still reaches MLflow.
    """
    folder = Folder(prepared.folder)
    try:
        with (
            driving(prepared, retry_failed=retry_failed) as campaign,
            following(folder) as follower,
        ):
            if not campaign.finished:
                _run(prepared, campaign, partial(tick, campaign))
            follower.catch_up()
            finish(folder)
    except OSError as error:
        where = error.filename or folder.path
        raise Stopped(
            f"cannot write {where}: {error.strerror or error}. What was committed is kept; mend "
            "that, and run the same command to resume"
        ) from None


def _run(
    prepared: Prepared, campaign: Campaign, tick: Callable[[int, Mapping[str, float]], None]
) -> None:
    shares = {
        arm: _SMALL_RUN_GPU_SHARE if each.activation_bytes < _SMALL_RUN_BYTES else 1.0
        for arm, each in prepared.estimates.items()
    }
    with chatter_to(Folder(prepared.folder).log):
        # Imported here so that a finished study never pays for it.
        from study.executor.tuner import run_campaign

        most = prepared.plan.resources.concurrent if prepared.address else prepared.local_slots
        run_campaign(campaign, prepared.address, most, shares, tick)


@contextmanager
def chatter_to(log: Path) -> Iterator[None]:
    """Ray's messages, and what runs print, go to the log, which starts anew with each driver."""
    sys.stdout.flush()
    with (
        log.open("w", encoding="utf-8", errors="replace", buffering=1) as file,
        redirect_stdout(file),
        redirect_stderr(file),
    ):
        yield
