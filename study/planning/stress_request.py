"""What a stress test is asked for, from its options as they are typed."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import ValidationError

from amccore.parameters import Parameter
from amccore.signals.changes import IN_SYMBOLS, OF_THE_NOISE, Changes
from amccore.signals.condition import Signal
from amccore.signals.distortions import Distortions
from amccore.signals.draws import OneOf
from amccore.signals.impairments import IMPAIRMENTS
from amccore.signals.keys import NAMES, NEEDS, NUMBERS, need_of
from amccore.sources.conditions import Trainable
from study.errors import BadInput
from study.plugins.components import library_for
from study.spec.document import suggestion
from study.spec.schema import explain
from study.storage.plan import Plan
from study.storage.records import Ranges, Request

_PLAIN = {"modulations": ["bpsk"], "symbols": 1, "snr_db": 0, "rx": 2}


def read_request(
    written: Sequence[str],
    db: float | None,
    trials: int,
    frames: int,
    plan: Plan,
    settings: Sequence[str] = (),
) -> Request:
    """Each range is `KEY=LOW:HIGH`, and each of `settings` is `KEY=VALUE`."""
    own = _own_axes(plan)
    is_stored = not all(arm.signal.generated for arm in plan.scored)
    of_files = ["added_snr_db"] if is_stored else []
    axes = ("beta", *NUMBERS, *of_files, *own)
    ranges: Ranges = {}
    for key, span, option in _pairs("--range", written, axes):
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise BadInput(f"{option}: write KEY=LOW:HIGH, as in beta=0.5:8") from None
        if not low < high:
            raise BadInput(f"{option}: the first number must be below the second")
        _check(option, key, low, high, own=own.get(key))
        if math.isinf(high - low):
            raise BadInput(f"{option}: both ends must be finite")
        ranges[key] = (low, high)
    if db is not None:
        _check("--db", "snr_db", db)
        _check_level_exists(db, plan)
    keys, rate = {}, ["samples_per_symbol"] if is_stored else []
    for key, value, option in _pairs(
        "--set", settings, (*NAMES, "beta", *NUMBERS, *of_files, *rate)
    ):
        with _refusing(option):
            keys[key] = value if key in NAMES else float(value)
    request = Request(ranges={}, db=db, trials=trials, frames=frames, keys=keys)
    with _refusing("--set"):
        starts = [request.start_for(arm.signal) for arm in plan.scored]
    ordered = {key: ranges[key] for key in axes if key in ranges} or _default_ranges(starts)
    request = request.model_copy(update={"ranges": ordered})
    _check_reach(starts, request)
    return request


def _pairs(
    option: str, written: Sequence[str], known: Sequence[str]
) -> Iterator[tuple[str, str, str]]:
    """Each key, its value, and the option as it was typed."""
    seen = set()
    for text in written:
        key, _, value = (part.strip() for part in text.partition("="))
        if key not in known or key in seen:
            fix = "give it once" if key in seen else suggestion(key, known)
            raise BadInput(f"{option} {text}: {fix}")
        seen.add(key)
        yield key, value, f"{option} {text}"


def _check_level_exists(db: float, plan: Plan) -> None:
    for level in (arm.signal.level_db for arm in plan.scored if not arm.signal.generated):
        if db not in (level.values if isinstance(level, OneOf) else [level]):
            has = "none" if level is None else level
            raise BadInput(
                f"--db selects frames of the data set by a trained SNR, and it has {has}"
            )


def _distortions(start: Trainable) -> Distortions:
    return start if isinstance(start, Signal) else start.changes or Changes()


def _default_ranges(starts: Sequence[Trainable]) -> Ranges:
    """Those of the noise and the impairments, and of the other keys that these conditions use."""
    used = set(IMPAIRMENTS)
    for each in map(_distortions, starts):
        used |= {*each.impairments, *{*NEEDS, "added_snr_db"} & each.study_keys.keys()}
    if not all("samples_per_symbol" in each.study_keys for each in starts):
        used -= set(IN_SYMBOLS)
    ranges = {"beta": (0.5, 8.0)} | {name: key.stress for name, key in NUMBERS.items()}
    ranges["added_snr_db"] = (-10.0, 30.0)
    return {name: span for name, span in ranges.items() if name in used}


def _check_reach(starts: Sequence[Trainable], request: Request) -> None:
    reached = {key for start in starts for key in request.ranges_for(start)}
    reached |= {key for start in starts for key in start.study_keys.keys() & request.keys}
    for key in sorted({*request.keys, *request.ranges} - reached):
        need = need_of(key) if key in NEEDS else "several antennas"
        if key in OF_THE_NOISE and "noise" not in starts[0].study_keys:
            need = "added_snr_db"
        raise BadInput(f"{key} needs {need}, which no arm has; leave it out, or use --set")
    for start in starts:
        distortions = _distortions(start)
        for key, span in request.ranges_for(start).items():
            for value in span if key in NUMBERS else ():
                with _refusing(f"--range {key}"):
                    distortions.without_idle_keys(vars(distortions) | {key: value})


def _own_axes(plan: Plan) -> dict[str, Parameter]:
    """The real-valued arguments of the noises and impairments that were trained on."""
    library = library_for((arm.signal for arm in plan.scored), plan.code)
    declared = (each for component in library.values() for each in component.parameters)
    return {each.name: each for each in declared if isinstance(each.default, float)}


def _check(option: str, key: str, *values: float, own: Parameter | None = None) -> None:
    for value in values:
        with _refusing(option):
            if own is not None:
                own.checked(value)
            elif key in Signal.model_fields:
                Signal.without_idle_keys({**_PLAIN, key: value})
            else:
                Changes.without_idle_keys({key: value})


@contextmanager
def _refusing(option: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        key = f" {problem['loc'][0]}" if option == "--set" and problem["loc"] else ""
        raise BadInput(f"{option}{key}: {explain(problem)}") from None
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None
