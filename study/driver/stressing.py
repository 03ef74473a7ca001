"""A stress test, from its request to the refreshed views."""

from collections.abc import Callable

from study.driver.crew import Crew
from study.driver.working import work_through
from study.errors import BadInput
from study.executor.workload import Workload, shortage
from study.planning.planner import check_weights_apply
from study.planning.stored import dataset_paths
from study.scheduling.scheduler import Scheduler
from study.scheduling.stress import StressTest
from study.storage.folder import Folder
from study.storage.manifest import check_generator
from study.storage.records import Request
from study.storage.store import Store
from study.system.machine import is_local


def planned(folder: Folder, request: Request) -> StressTest:
    check_generator(folder)
    store = Store(folder)
    for arm in store.plan().scored:
        check_weights_apply(arm)
    test = StressTest(store, request, dataset_paths(folder, store.plan().scored))
    if not test.ids:
        raise BadInput(
            f"{folder.path} has no trained final run yet whose condition has these keys; "
            "`amcstudy run` makes them"
        )
    return test


def stress(
    folder: Folder,
    request: Request,
    address: str | None,
    tick: Callable[[StressTest], None],
    finish: Callable[[Folder], None],
) -> list[str]:
    """Returns the ids of the records that answer the request. See `running.execute` for the calls."""
    with folder.claimed(), Crew(address) as crew:
        test = planned(folder, request)
        if is_local(address) and (short := shortage(test.plan.resources)):
            raise BadInput("resources.{}: {}; use a cluster with --address".format(*short))
        scheduler = Scheduler(test.plan, [test])
        # Nothing is trained, so it counts as short.
        workload = Workload(test.plan, {}, address)
        work_through(Store(folder), scheduler, workload, crew, lambda _: tick(test), finish)
    return test.ids
