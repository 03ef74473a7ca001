"""Running a study from its file to its finished folder."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from study.driver.crew import Crew
from study.driver.working import work_through
from study.errors import Stopped
from study.executor.workload import Workload, shortage
from study.planning.estimate import RunCost, left_to_do
from study.planning.externals import Externals
from study.planning.history import History
from study.planning.planner import plan_study
from study.scheduling.budget import Budget
from study.scheduling.campaign import Campaign
from study.scheduling.ledger import Ledger
from study.scheduling.scheduler import Capacity
from study.spec import document, schema
from study.spec.writing import write_study_file
from study.storage.folder import Folder, as_path
from study.storage.manifest import check_generator, write_manifest
from study.storage.plan import Plan
from study.storage.records import Snapshot
from study.storage.store import Store
from study.system.machine import Machine, is_local
from study.system.ray_jobs import lasting
from study.worker.cache import Cache


@dataclass(frozen=True)
class Prepared:
    """A study that has passed every check."""

    document: document.Document
    spec: schema.StudyFile
    externals: Externals
    plan: Plan
    estimates: dict[str, RunCost]
    folder: Path
    address: str | None
    history: History
    """What the folder held when the study was checked."""

    @property
    def local_slots(self) -> int:
        return Workload(self.plan, self.estimates, self.address).local_slots

    def write_study_file(self) -> None:
        code, origins = self.externals.references.found, self.externals.origins.paths
        write_study_file(Folder(self.folder), self.spec, code, origins, self.document)

    def refreshed(self) -> "Prepared":
        """Planned anew if the folder's records have changed since."""
        history = History(_recorded(Store(Folder(self.folder))))
        if history.stamp == self.history.stamp:
            return self
        spec = history.with_its_defaults(schema.check(self.document))
        return _planned(self.document, spec, self.externals, self.folder, self.address, history)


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
    externals = Externals.read(file, spec)
    folder = Folder(lasting(as_path(out) / spec.name))
    history = History(_recorded(Store(folder)))
    return _planned(file, history.with_its_defaults(spec), externals, folder.path, address, history)


def _planned(
    file: document.Document,
    spec: schema.StudyFile,
    externals: Externals,
    folder: Path,
    address: str | None,
    history: History,
) -> Prepared:
    if is_local(address) and (short := shortage(spec.resources)):
        key, problem = short
        raise file.error(
            ("resources", key), f"{problem}; lower it, or use a cluster with --address"
        )
    plan, estimates = plan_study(file, spec, externals, history)
    estimates = {
        arm: replace(each, data_bytes=each.data_bytes + externals.files.held_bytes)
        for arm, each in estimates.items()
    }
    if is_local(address):
        _check_memory(file, plan, estimates)
    return Prepared(file, spec, externals, plan, estimates, folder, address, history)


def _recorded(store: Store) -> Snapshot | None:
    store.folder.check_usable()
    if not store.folder.plan.exists() and not store.folder.record_files():
        return None
    check_generator(store.folder)
    return store.snapshot()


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
def driving(
    prepared: Prepared,
    *,
    retry_failed: bool = False,
    deadline: float | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[Campaign]:
    """Become the folder's driver, and commit the plan. `deadline` is by `clock`."""
    folder, externals = Folder(prepared.folder), prepared.externals
    store = Store(folder)
    with folder.claimed():
        # Another driver may have come and gone since the study was prepared.
        prepared = prepared.refreshed()
        plan, costs = prepared.plan, prepared.estimates
        write_manifest(folder, prepared.externals.files.paths)
        store.commit_plan(plan)
        prepared.write_study_file()
        folder.away.unlink(missing_ok=True)
        ledger = Ledger(store, externals.files.paths, externals.origins.found)
        budget = None if deadline is None else Budget(plan, costs, deadline, clock)
        yield Campaign(ledger, retry_failed=retry_failed, budget=budget)


def execute(
    prepared: Prepared,
    crew: Crew,
    *,
    retry_failed: bool = False,
    deadline: float | None = None,
    tick: Callable[[Campaign, Capacity], None] = lambda *_: None,
    finish: Callable[[Folder], None] = lambda folder: None,
) -> None:
    """Do what is left of a study, and bring its views up to date.

    `tick` is called often while runs go on. `finish` is called once they have all ended, and what
    it leaves in the folder still reaches MLflow. `deadline` is by `time.monotonic`.
    """

    def keeping_time(capacity: Capacity) -> None:
        campaign.keep_time(capacity.slots)
        tick(campaign, capacity)

    try:
        with driving(prepared, retry_failed=retry_failed, deadline=deadline) as campaign:
            workload = _workload(prepared, Snapshot(campaign.plan, campaign.runs), campaign.budget)
            work_through(campaign.store, campaign, workload, crew, keeping_time, finish)
    except OSError as error:
        where = error.filename or prepared.folder
        raise Stopped(
            f"cannot write {where}: {error.strerror or error}. What was committed is kept; fix "
            "that, and run the same command to resume"
        ) from None


def _workload(prepared: Prepared, snapshot: Snapshot, budget: Budget | None) -> Workload:
    estimates, left = prepared.estimates, left_to_do(snapshot)
    seconds = sum(left[arm].seconds(estimates[arm]) for arm in left.keys() & estimates.keys())
    if budget is not None:
        seconds = min(seconds, budget.seconds_left * prepared.local_slots)
    return Workload(snapshot.plan, estimates, prepared.address, seconds)
