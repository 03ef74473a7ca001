"""A stress test, from the ranges as they are typed to the refreshed views."""

from collections.abc import Callable, Sequence

from pydantic import ValidationError

from amccore.parameters import Parameter
from amccore.signals.condition import Signal
from amccore.signals.impairments import IMPAIRMENTS
from study.driver.crew import Crew
from study.driver.working import work_through
from study.errors import BadInput
from study.executor.workload import Workload, shortage
from study.planning.planner import check_weights_apply
from study.plugins.components import library_for
from study.scheduling.scheduler import Scheduler
from study.scheduling.stress import StressTest
from study.spec.document import suggestion
from study.spec.schema import explain
from study.storage.folder import Folder
from study.storage.manifest import check_generator
from study.storage.plan import Plan
from study.storage.records import Ranges, Request
from study.storage.store import Store
from study.system.machine import is_local

DEFAULT_RANGES: Ranges = {"beta": (0.5, 8)} | {
    name: key.stress for name, key in IMPAIRMENTS.items()
}
_PLAIN = {"modulations": ["bpsk"], "symbols": 1, "snr_db": 0}


def read_request(
    written: Sequence[str], db: float | None, trials: int, frames: int, plan: Plan | None = None
) -> Request:
    """Each range is `KEY=LOW:HIGH`. With a plan, a key may be one of the user's own functions."""
    own = _own_axes(plan) if plan else {}
    axes = (*DEFAULT_RANGES, *own)
    ranges: Ranges = {}
    for text in written:
        key, _, span = (part.strip() for part in text.partition("="))
        if key not in axes or key in ranges:
            fix = "give it once" if key in ranges else suggestion(key, axes)
            raise BadInput(f"--range {text}: {fix}")
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise BadInput(f"--range {text}: write KEY=LOW:HIGH, as in beta=0.5:8") from None
        if not low < high:
            raise BadInput(f"--range {text}: the first number must be below the second")
        _check(f"--range {text}", key, low, high, own=own.get(key))
        ranges[key] = (low, high)
    if db is not None:
        _check("--db", "snr_db", db)
    ordered = {key: ranges[key] for key in axes if key in ranges}
    return Request(ranges=ordered or DEFAULT_RANGES, db=db, trials=trials, frames=frames)


def _own_axes(plan: Plan) -> dict[str, Parameter]:
    """The real-valued arguments of the noises and impairments that were trained on."""
    library = library_for((arm.signal for arm in plan.scored), plan.code)
    declared = (each for component in library.values() for each in component.parameters)
    return {each.name: each for each in declared if isinstance(each.default, float)}


def _check(option: str, key: str, *values: float, own: Parameter | None = None) -> None:
    for value in values:
        try:
            if own is None:
                Signal.model_validate({**_PLAIN, key: value})
            else:
                own.checked(value)
        except ValidationError as error:
            raise BadInput(f"{option}: {explain(error.errors()[0])}") from None
        except ValueError as error:
            raise BadInput(f"{option}: {error}") from None


def planned(folder: Folder, request: Request) -> StressTest:
    check_generator(folder)
    store = Store(folder)
    if not all(arm.signal.generated for arm in store.plan().scored):
        raise BadInput(
            f"{folder.path} was trained on a data set, whose conditions cannot be varied"
        )
    for arm in store.plan().scored:
        check_weights_apply(arm)
    test = StressTest(store, request)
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
