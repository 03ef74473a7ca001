"""A stress test, from the ranges as they are typed to the refreshed views."""

from collections.abc import Callable, Sequence

from pydantic import ValidationError

from amccore.signals.condition import Signal
from amccore.signals.impairments import IMPAIRMENTS
from study.driver.running import chatter_to
from study.errors import BadInput
from study.planning.planner import check_weights_apply
from study.scheduling.stress import StressCampaign
from study.spec.document import suggestion
from study.spec.schema import explain
from study.storage.folder import Folder
from study.storage.manifest import check_generator
from study.storage.records import Ranges, Request
from study.storage.store import Store
from study.system.machine import Machine
from study.views.follower import following

DEFAULT_RANGES: Ranges = {"beta": (0.5, 8)} | {
    name: key.stress for name, key in IMPAIRMENTS.items()
}
_AXES = ("beta", *IMPAIRMENTS)
_PLAIN = {"modulations": ["bpsk"], "symbols": 1, "snr_db": 0}


def read_request(written: Sequence[str], db: float | None, trials: int, frames: int) -> Request:
    """Each range is `KEY=LOW:HIGH`."""
    ranges: Ranges = {}
    for text in written:
        key, _, span = (part.strip() for part in text.partition("="))
        if key not in _AXES or key in ranges:
            mend = "give it once" if key in ranges else suggestion(key, _AXES)
            raise BadInput(f"--range {text}: {mend}")
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise BadInput(f"--range {text}: write KEY=LOW:HIGH, as in beta=0.5:8") from None
        if not low < high:
            raise BadInput(f"--range {text}: the first number must be below the second")
        _check(f"--range {text}", key, low, high)
        ranges[key] = (low, high)
    if db is not None:
        _check("--db", "snr_db", db)
    ordered = {key: ranges[key] for key in _AXES if key in ranges}
    return Request(ranges=ordered or DEFAULT_RANGES, db=db, trials=trials, frames=frames)


def _check(option: str, key: str, *values: float) -> None:
    for value in values:
        try:
            Signal.model_validate({**_PLAIN, key: value})
        except ValidationError as error:
            raise BadInput(f"{option}: {explain(error.errors()[0])}") from None


def planned(folder: Folder, request: Request) -> StressCampaign:
    check_generator(folder)
    store = Store(folder)
    if not all(arm.signal.generated for arm in store.plan().scored):
        raise BadInput(
            f"{folder.path} was trained on a data set, whose conditions cannot be varied"
        )
    for arm in store.plan().scored:
        check_weights_apply(arm)
    campaign = StressCampaign(store, request)
    if not campaign.ids:
        raise BadInput(f"{folder.path} has no trained final run yet; `amcstudy run` makes them")
    return campaign


def stress(
    folder: Folder,
    request: Request,
    address: str | None,
    tick: Callable[[StressCampaign], None],
    finish: Callable[[Folder], None],
) -> list[str]:
    """Returns the ids of the records that answer the request. See `runner.execute` for the calls."""
    with folder.claimed():
        campaign = planned(folder, request)
        resources, machine = campaign.plan.resources, Machine.here()
        if address is None and (
            resources.cpus > machine.cpus or (resources.gpus or 0) > machine.gpus
        ):
            raise BadInput("the study's runs ask for more than this machine has; use --address")
        with following(folder) as follower:
            if not campaign.finished:
                with chatter_to(folder.log):
                    from study.executor.tuner import run_campaign

                    shares = dict.fromkeys(campaign.plan.arms, 0.25)
                    most = resources.concurrent
                    run_campaign(campaign, address, most, shares, lambda *_: tick(campaign))
            follower.catch_up()
            finish(folder)
    return campaign.ids
