"""The two searches of a stress test. Each asks for accuracies by yielding conditions."""

import math
from collections.abc import Generator, Sequence

import optuna

from amccore.signals.draws import median
from amccore.signals.keys import is_logarithmic
from amccore.sources.conditions import Trainable
from study.storage.records import DROP, Finding, Ranges

_SCANNED = 8
_PRECISION = 0.05
"""A limit is found to this fraction of its distance from the start."""
_MOST_HALVINGS = 12
_TRIALS_AT_ONCE = 2

StressSearch = Generator[Sequence[Trainable], Sequence[float], Finding]


def worst_condition(trained: Trainable, ranges: Ranges, trials: int) -> StressSearch:
    """Optuna's TPE over all axes together, for the lowest accuracy."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space: dict[str, optuna.distributions.BaseDistribution] = {
        key: optuna.distributions.FloatDistribution(low, high, log=is_logarithmic(key))
        for key, (low, high) in ranges.items()
    }
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=max(2, trials // 3))
    study = optuna.create_study(direction="minimize", sampler=sampler)
    for done in range(0, trials, _TRIALS_AT_ONCE):
        asked = [study.ask(space) for _ in range(min(_TRIALS_AT_ONCE, trials - done))]
        accuracies = yield [trained.with_keys(trial.params) for trial in asked]
        for trial, accuracy in zip(asked, accuracies, strict=True):
            study.tell(trial, accuracy)
    worst = trained.with_keys(study.best_params)
    return Finding(start=trained, found=worst, search_accuracy=study.best_value)


def start_of(trained: Trainable, axis: str, span: tuple[float, float]) -> float:
    """The trained value. An axis that is off at infinity starts at the mild end of its range."""
    start = median(trained.study_keys[axis])
    return start if math.isfinite(start) else span[start > 0]


def limit_of(trained: Trainable, axis: str, start: float, end: float) -> StressSearch:
    """The first drop of `DROP` on the way from `start` to `end`, with all other axes as trained.

    The way is scanned before it is halved, since accuracy may come back: a rotation by 90 degrees
    gives the same QPSK.
    """

    def at(fraction: float) -> Trainable:
        value = (
            start * (end / start) ** fraction
            if is_logarithmic(axis)
            else start + fraction * (end - start)
        )
        return trained.with_keys({axis: end if fraction == 1 else value})

    def holds(accuracy: float) -> bool:
        return accuracy > scan[0] - DROP or math.isclose(accuracy, scan[0] - DROP)

    scan = yield [at(n / _SCANNED) for n in range(_SCANNED + 1)]
    steps = next((n for n, accuracy in enumerate(scan) if not holds(accuracy)), None)
    if steps is None:
        return Finding(axis=axis, end=end, start=at(0), found=at(1), search_accuracy=scan[-1])
    good, bad, held = (steps - 1) / _SCANNED, steps / _SCANNED, scan[steps - 1]
    for _ in range(_MOST_HALVINGS):
        if bad - good <= _PRECISION * bad:
            break
        (accuracy,) = yield [at(middle := (good + bad) / 2)]
        good, bad, held = (middle, bad, accuracy) if holds(accuracy) else (good, middle, held)
    return Finding(
        axis=axis, end=end, start=at(0), found=at(good), beyond=at(bad), search_accuracy=held
    )
