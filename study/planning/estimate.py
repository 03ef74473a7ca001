"""Trying each model on a few frames: to refuse one that cannot work, and to size the study."""

import time
import timeit
from dataclasses import dataclass

import torch

from amccore.features import FEATURES, extract
from amccore.models import build
from amccore.parameters import Settings
from amccore.signals.condition import Signal
from amccore.sources.conditions import Recorded, Source, frame_count, stand_ins
from amccore.sources.receiver import check_scale
from study.plan import Arm, Plan, digest
from study.planning.methods import Variant
from study.spec.document import Document

_VALUES_PER_TRIAL_BATCH = 2**19
_TRAINING_OVER_PREDICTING = 4.0
_PROCESS_BYTES = 600e6
_ACTIVATION_BYTES_PER_INPUT_VALUE = 400
_REFERENCE_SECONDS = 1e-3
"""For a frame, by a model that does not learn; its tables take too long to be tried."""
_LOOP_ONLY = ("epochs", "batch_size", "lr", "schedule", "weight_decay")


@dataclass(frozen=True)
class Estimate:
    """Rough figures for one run of an arm, on this machine's CPU."""

    seconds: float
    scoring_seconds: float
    data_bytes: float
    activation_bytes: float
    weight_bytes: float

    @property
    def memory_bytes(self) -> float:
        return _PROCESS_BYTES + self.data_bytes + self.activation_bytes + 6 * self.weight_bytes


@dataclass(frozen=True)
class _Trial:
    making_seconds: float
    predicting_seconds: float
    input_values: int
    input_bytes: int
    weight_bytes: int


def estimate(document: Document, plan: Plan, origins: dict[str, Variant]) -> dict[str, Estimate]:
    """By arm. A searched arm is judged by the mean of its first and its last configuration."""
    threads = torch.get_num_threads()
    torch.set_num_threads(plan.resources.cpus)
    try:
        tried: dict[str, _Trial] = {}
        return {
            arm.id: _for_arm(document, plan, arm, origins[arm.id], tried)
            for arm in plan.arms.values()
        }
    finally:
        torch.set_num_threads(threads)


def _for_arm(
    document: Document, plan: Plan, arm: Arm, variant: Variant, tried: dict[str, _Trial]
) -> Estimate:
    model, signal = variant.model, arm.signal
    found, failure = [], ""
    for settings in (arm.space.at_end(0), arm.space.at_end(1)):
        rate = getattr(signal, "samples_per_symbol", None)
        task = [signal.frame_shape, signal.modulations, rate] if model.learns else repr(signal)
        shaping = {name: value for name, value in settings.items() if name not in _LOOP_ONLY}
        key = digest([arm.model.name, task, shaping])
        try:
            if key not in tried:
                tried[key] = _try(variant, arm, settings, [c.signal for c in plan.cells_of(arm)])
        except Exception as error:
            failure = (
                str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            )
        else:
            found.append(_scaled(plan, arm, settings, tried[key], learns=model.learns))
    if not found:
        raise document.error(
            variant.key, f"{arm.model.name} cannot run under {arm.train}: {failure}"
        )
    figures = zip(*(vars(each).values() for each in found), strict=True)
    return Estimate(*(sum(figure) / len(found) for figure in figures))


def _try(variant: Variant, arm: Arm, settings: Settings, others: list[Source]) -> _Trial:
    classifier = build(variant.model, arm.signal, settings)
    inputs = extract(stand_ins(arm.signal, 2), settings)
    senders = {getattr(each, "tx", None) for each in (arm.signal, *arm.validation, *others)}
    if len(senders) > 1 and FEATURES[settings["features"]].sees_channel:
        raise ValueError(
            "it is given the channel matrix, so it cannot be tested at another tx or on a recording"
        )
    for other in others:
        if isinstance(other, Recorded):
            check_scale(other.tuning, arm.signal, settings["features"])
    if not variant.model.learns:
        return _Trial(0, _REFERENCE_SECONDS, inputs[0].size, inputs[0].nbytes, 0)
    count = min(max(_VALUES_PER_TRIAL_BATCH // inputs[0].size, 2), 64)
    started = time.perf_counter()
    inputs = extract(stand_ins(arm.signal, count), settings)
    making = time.perf_counter() - started
    # The first batch of a size pays for preparing its kernels.
    predicting = min(timeit.repeat(lambda: classifier.predict(inputs), number=1, repeat=2))
    return _Trial(
        making / count,
        predicting / count,
        inputs[0].size,
        inputs[0].nbytes,
        len(classifier.save()),
    )


def _scaled(plan: Plan, arm: Arm, settings: Settings, trial: _Trial, *, learns: bool) -> Estimate:
    train = frame_count(arm.signal, "train", arm.train_frames) * learns
    val = sum(frame_count(each, "val", plan.val_frames) for each in (arm.signal, *arm.validation))
    test = sum(map(plan.frames_in, plan.cells_of(arm)))
    epochs = settings.get("epochs", 1)
    made = val + train * (epochs if settings.get("fresh_frames") else 1)
    held = isinstance(arm.signal, Signal) or FEATURES[settings["features"]].costly
    epoch = (train * _TRAINING_OVER_PREDICTING + val) * trial.predicting_seconds
    batch = min(settings.get("batch_size", 0), train)
    return Estimate(
        seconds=epochs * epoch + made * trial.making_seconds,
        scoring_seconds=test * (trial.making_seconds + trial.predicting_seconds),
        data_bytes=(train + val) * trial.input_bytes * held,
        activation_bytes=batch * trial.input_values * _ACTIVATION_BYTES_PER_INPUT_VALUE,
        weight_bytes=trial.weight_bytes,
    )


def planned_seconds(plan: Plan, arm: Arm, estimate: Estimate) -> float:
    """For all of an arm's runs, one after the other, with none pruned."""
    scoring = plan.seeds * estimate.scoring_seconds
    return plan.runs_of(arm) * estimate.seconds + scoring
