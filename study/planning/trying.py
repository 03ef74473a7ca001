"""Trying users' code and weights on a few frames, and saying what is wrong with them."""

import signal as signals
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from amccore.checks.conformance import check_network
from amccore.checks.functions import (
    check_augmentation,
    check_features,
    check_impairment,
    check_noise,
)
from amccore.contract import Step
from amccore.models import build
from amccore.models.definition import Model
from amccore.models.transfer import start_from
from amccore.parameters import Settings
from amccore.signals.draws import Between, OneOf, bounds
from amccore.signals.user_steps import UserStep
from amccore.sources.conditions import Source, Subset, Trainable
from study.planning.pretrained import Pretrained
from study.planning.references import explained
from study.plugins.components import resolve, user_component
from study.storage.plan import Arm, Plan, signal_values

_OF_THE_SPLIT = ("sha256", "split", "split_seed", "split_version")
_LOOP_ONLY = ("epochs", "batch_size", "lr", "schedule", "weight_decay", "patience")


class CannotRun(Exception):
    """The message names the settings, and the cause."""


def shaping(settings: Settings) -> Settings:
    """Without those that only steer the training loop."""
    return {name: value for name, value in settings.items() if name not in _LOOP_ONLY}


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Only the main thread can be interrupted, and a program's own alarm is left alone."""

    def expire(*_: object) -> None:
        raise ValueError(
            f"it hung: one step on a few frames had not ended after {seconds:g} s; if it was only "
            "slow, raise resources.stall_seconds"
        )

    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signals.getsignal(signals.SIGALRM) is not signals.SIG_DFL:
        yield
        return
    signals.signal(signals.SIGALRM, expire)
    signals.setitimer(signals.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signals.setitimer(signals.ITIMER_REAL, 0)
        signals.signal(signals.SIGALRM, signals.SIG_DFL)


@contextmanager
def failing_as(arm: Arm, settings: Settings) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        drawn = [f"{k}={v}" for k, v in shaping(arm.space.draws(settings)).items()]
        chosen = f" with {', '.join(drawn)}" if drawn else ""
        raise CannotRun(
            f"{arm.model.name} cannot run under {arm.train}{chosen}: {explained(error)}"
        ) from None


def check_users_code(arm: Arm, model: Model, settings: Settings, step: Step) -> None:
    for key, check in (("features", check_features), ("augment", check_augmentation)):
        if key in arm.model.options and model.choices[key].chosen(settings).version:
            with step():
                copies = [each.part(key, settings) for each in (model, resolve(arm.model))]
                check(settings[key], copies, arm.signal)
    task = model.task(arm.signal, settings, step=step)
    if "loss" in model.choices:
        check_network(model, task, settings)


def check_steps(plan: Plan, signal: Trainable, step: UserStep) -> None:
    """A user's noise or impairment, at both ends of whatever is drawn for each frame."""
    ends = [
        {k: bounds(v)[end] if isinstance(v, OneOf | Between) else v for k, v in step.arguments}
        for end in (0, 1)
    ]
    check = {"noise": check_noise, "impairment": check_impairment}[step.kind]
    components = [user_component(step.kind, plan.code[step.key]) for _ in range(2)]
    for arguments in ends if ends[0] != ends[1] else ends[:1]:
        typed = {p.name: p.checked(arguments[p.name]) for p in components[0].parameters}
        try:
            with time_limit(plan.resources.stall_seconds):
                check(step.name, [each.make(**typed) for each in components], signal)
        except (Exception, SystemExit) as error:
            given = ", ".join(f"{name}={value}" for name, value in typed.items())
            raise CannotRun(f"{f'with {given}: ' if given else ''}{explained(error)}") from None


def check_origin(
    arm: Arm, model: Model, origins: Mapping[str, Pretrained], tested: Sequence[Source]
) -> None:
    """That the weights of `init` fit, and were not trained on frames that are tested here."""
    for settings in arm.space.examples():
        if (origin := origins.get(str(settings.get("init")))) is None:
            continue
        with failing_as(arm, settings):
            if _has_seen(origin.arm.signal, arm.signal):
                raise ValueError(
                    "init was trained on another split of this data set, so it has seen frames that "
                    "are tested here; give both studies the same dataset, split and split_seed"
                )
            if any(_has_seen(origin.arm.signal, each) for each in tested):
                raise ValueError(
                    "init was trained on a file that an entry of test names, so it has seen frames "
                    "that are tested here; give that entry a file of test frames alone"
                )
            start_from(origin.weights(0), build(model, arm.signal, settings), model, settings)


def _has_seen(trained: Trainable, tested: Source) -> bool:
    """Whether they share a file, and split it differently."""
    if not isinstance(tested, Subset):
        return False
    if not trained.frame_files("train", "val") & tested.frame_files("test"):
        return False
    theirs, ours = signal_values(trained), signal_values(tested)
    return any(ours.get(key) != theirs.get(key) for key in _OF_THE_SPLIT)
