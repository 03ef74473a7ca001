"""Doing a job: train, then score, reporting after each step that is worth keeping."""

import io
import socket
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import nullcontext

import numpy as np

from amccore.contract import Calibrated, Classifier, Diverged, Step
from amccore.models import build
from amccore.models.transfer import start_from
from amccore.streams import seed_for
from study.plugins.components import resolve
from study.plugins.loading import users_line
from study.worker.data import Data
from study.worker.messages import Ended, EpochEnded, Event, Fitted, Job, Probe, Report
from study.worker.scoring import score

_FRAMES_TIMED = 256
_REASON_LENGTH = 1000
_TRAINING_OVER_CHECKPOINTS = 20
_MOST_HEAD_START = 0.75
"""Of the time between checkpoints. A run that is shorter than the rest of it still writes none."""


def work(job: Job | Probe, device: str = "cpu", step: Step = nullcontext) -> Generator[Report]:
    """Reports up to and including an `Ended`. Nothing is done while the caller holds one."""
    started = time.perf_counter()
    for event in _guarded(job, device, step):
        yield Report(event, socket.gethostname(), time.perf_counter() - started)
        started = time.perf_counter()


def _guarded(job: Job | Probe, device: str, step: Step) -> Iterator[Event]:
    try:
        for part in job.parts:
            yield from _events(part, device, step)
    except Diverged as error:
        yield Ended("diverged", str(error))
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}"[:_REASON_LENGTH] + users_line(error)
        yield Ended("failed", reason.encode(errors="replace").decode(), traceback.format_exc())
    else:
        yield Ended("complete")


def _events(job: Job, device: str, step: Step) -> Iterator[Event]:
    with step():
        model = resolve(job.model)
        data = Data(job, model)
    classifier = build(model, job.signal, job.settings, seed=job.seed, device=device, step=step)
    classifier.precision = job.precision or classifier.precision
    if job.initial is not None:
        start_from(job.initial, classifier, model, job.settings)
    if job.weights is None:
        yield from _train(job, classifier, data, device)
    else:
        classifier.load(job.weights)
        if job.val_frames and isinstance(classifier, Calibrated) and not classifier.is_calibrated:
            classifier.calibrate(data.validation().matched)
    yield from score(job, classifier, data, step)


def _train(job: Job, classifier: Classifier, data: Data, device: str) -> Iterator[Event]:
    if job.checkpoint is not None:
        classifier.restore(job.checkpoint)
    validation = data.validation()
    cost, saving = None, 0.0
    unsaved = head_start(job.run_id, job.checkpoint_seconds)
    for epoch in classifier.fit(data.training(classifier), validation):
        cost, unsaved = cost or classifier.cost(), unsaved + epoch.seconds
        is_due = is_checkpoint_due(job.checkpoint_seconds, unsaved, epoch.seconds, saving)
        # In CPU time, since a pause of the driver or the machine says nothing of the next checkpoint.
        started, checkpoint = time.thread_time(), classifier.checkpoint() if is_due else None
        yield EpochEnded(epoch, checkpoint, cost, device, classifier.precision)
        if is_due:
            unsaved, saving = 0.0, time.thread_time() - started
    if job.final:
        timed = validation.matched.inputs[:_FRAMES_TIMED]
        started = time.perf_counter()
        classifier.scores(timed)
        inference_us = (time.perf_counter() - started) / len(timed) * 1e6
        samples = io.BytesIO()
        np.savez_compressed(samples, inputs=data.samples())
        yield Fitted(classifier.save(), inference_us, samples.getvalue())


def head_start(run_id: str, allowed: float) -> float:
    """By how many seconds a run's first checkpoint comes early.

    Runs that start together would otherwise all send theirs to the driver at once, again and again.
    """
    return _MOST_HEAD_START * allowed * seed_for("head start", run_id) / 2**63


def is_checkpoint_due(allowed: float, unsaved: float, epoch: float, saving: float) -> bool:
    """Whether another epoch would put more training at risk than is allowed; all are in seconds.

    `saving` is what the last checkpoint took. Slow ones are spaced out, unless `allowed` is 0.
    """
    is_affordable = unsaved >= _TRAINING_OVER_CHECKPOINTS * saving
    return not allowed or (unsaved + epoch > allowed and is_affordable)
