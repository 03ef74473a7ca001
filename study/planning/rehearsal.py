"""Trying each arm on a few frames: to refuse what cannot work, and to measure what can."""

import time
import timeit
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

import torch

from amccore.checks.behaviour import (
    STEP_PREFIX,
    Behaviour,
    feature_behaviour,
    generator_behaviour,
    loop_behaviour,
    model_behaviour,
    parts_behaviour,
    step_behaviour,
    steps_in,
)
from amccore.features import Extractor
from amccore.models import build
from amccore.models.definition import Model
from amccore.parameters import Settings
from amccore.signals.condition import Signal
from amccore.sources.conditions import Source, Subset, dummy_frames
from amccore.sources.receiver import check_scale
from study.planning.trying import check_users_code, failing_as, shaping, time_limit
from study.plugins.sources import chosen_code
from study.storage.plan import Arm, Plan, Resources, digest

_VALUES_PER_TIMED_BATCH = 2**19
_REFERENCE_SECONDS = 1e-3
"""For a frame, by a model that does not learn; its tables take too long to be tried."""


@dataclass(frozen=True)
class Measures:
    """Of one frame under one configuration, on this machine's CPU."""

    making_seconds: float
    predicting_seconds: float
    input_values: int
    input_bytes: int
    weight_bytes: int
    costly: bool = False


class Rehearsal:
    """Arms that differ only in what does not shape their network share the work."""

    def __init__(self) -> None:
        self._measures: dict[str, Measures] = {}
        self._behaviours: dict[str, Behaviour] = {}
        self._generator, self._loop = cache(generator_behaviour), cache(loop_behaviour)
        self._step = cache(step_behaviour)

    def measures(self, plan: Plan, arm: Arm, model: Model) -> list[tuple[Settings, Measures]]:
        """For each of the settings that stand for the arm's space."""
        found: list[tuple[Settings, Measures]] = []
        for settings in arm.space.examples():
            with failing_as(arm, settings), _threads(plan.resources.cpus):
                _check_conditions(plan, arm, model.extractor(settings))
                if (key := _key(arm, model, settings)) not in self._measures:
                    self._measures[key] = _measure(arm, model, settings, plan.resources)
            found.append((settings, self._measures[key]))
        return found

    def behaviour(self, arm: Arm, model: Model, tested: Iterable[Source] = ()) -> Behaviour:
        """Of all the code that the arm's results depend on, also under these test conditions."""
        found = dict(self._loop()) if "lr" in arm.space.at_end(0) else {}
        if arm.signal.generated:
            found |= self._generator(tuple(arm.signal.modulations), arm.signal.constellations)
        # A superseded arm has no cells, but its runs keep their scores.
        steps = {key for key in arm.behaviour if key.startswith(STEP_PREFIX)}
        for each in (arm.signal, *arm.validation, *tested):
            if distortions := each if isinstance(each, Signal) else each.changes:
                steps |= steps_in(distortions)
        found |= {step: self._step(step) for step in sorted(steps)}
        for settings in arm.space.examples():
            with failing_as(arm, settings), _threads(1):
                own = self._of_settings(arm, model, settings)
            drawn = digest(shaping(arm.space.draws(settings)), 6)
            found |= {f"{key} {drawn}": figures for key, figures in own.items()}
        return found

    def _of_settings(self, arm: Arm, model: Model, settings: Settings) -> Behaviour:
        if (key := _key(arm, model, settings)) not in self._behaviours:
            of_model = model_behaviour(model, model.task(arm.signal, settings), settings)
            of_model |= parts_behaviour(model, arm.signal, settings)
            self._behaviours[key] = of_model | feature_behaviour(
                arm.signal, model.extractor(settings)
            )
        return self._behaviours[key]


def _key(arm: Arm, model: Model, settings: Settings) -> str:
    signal = arm.signal
    rate = signal.samples_per_symbol
    task = [signal.frame_shape, signal.modulations, rate] if model.learns else repr(signal)
    return digest(
        [
            arm.identity["parameters.model"],
            chosen_code(arm.model, settings),
            task,
            shaping(settings),
        ]
    )


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _check_conditions(plan: Plan, arm: Arm, extractor: Extractor) -> None:
    cells = [cell.signal for cell in plan.cells_of(arm)]
    senders = {each.study_keys.get("tx") for each in (arm.signal, *arm.validation, *cells)}
    if len(senders) > 1 and extractor.feature.sees_channel:
        raise ValueError(
            "it is given the channel matrix, so it cannot be tested at another tx or on a recording"
        )
    is_scale_lost = arm.signal.generated and any(isinstance(each, Subset) for each in cells)
    if is_scale_lost and not extractor.feature.any_scale:
        raise ValueError(
            f"its {extractor.name} features need the signal at a power of 1 without the noise, which a "
            "data set does not tell; test another model on it, such as one with iq features"
        )
    for receiver in filter(None, (cell.receiver for cell in cells)):
        check_scale(receiver, arm.signal, extractor)


def _measure(arm: Arm, model: Model, settings: Settings, resources: Resources) -> Measures:
    if arm.model.code is not None or chosen_code(arm.model, settings):
        with _threads(1):
            check_users_code(arm, model, settings, partial(time_limit, resources.stall_seconds))
    classifier = build(model, arm.signal, settings)
    extractor = model.extractor(settings)
    one = extractor(dummy_frames(arm.signal, 2))[0]
    if not model.learns:
        return Measures(0, _REFERENCE_SECONDS, one.size, one.nbytes, 0)
    count = min(max(_VALUES_PER_TIMED_BATCH // one.size, 2), 64)
    started = time.perf_counter()
    inputs = extractor(dummy_frames(arm.signal, count))
    making = time.perf_counter() - started
    # The first batch of a size pays for preparing its kernels.
    predicting = min(timeit.repeat(lambda: classifier.scores(inputs), number=1, repeat=2))
    return Measures(
        making / count,
        predicting / count,
        one.size,
        one.nbytes,
        len(classifier.save()),
        extractor.feature.costly,
    )
