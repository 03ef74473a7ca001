"""Doing a job: train, then score, reporting after each step that is worth keeping."""

import io
import socket
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import nullcontext

import numpy as np

from amccore.contract import Classifier, Diverged, Step
from amccore.evaluation.scoring import confusion
from amccore.models import build
from study.plugins.loading import resolve
from study.storage.records import Counts
from study.worker.data import Data
from study.worker.messages import Ended, EpochEnded, Event, Fitted, Job, Probe, Report, Scored

_SECONDS_BETWEEN_SCORES = 10.0
_FRAMES_TIMED = 256
_REASON_LENGTH = 1000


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
        traceback.print_exc()
        reason = f"{type(error).__name__}: {error}"[:_REASON_LENGTH]
        yield Ended("failed", reason.encode(errors="replace").decode())
    else:
        yield Ended("complete")


def _events(job: Job, device: str, step: Step) -> Iterator[Event]:
    with step():
        model = resolve(job.model)
    data = Data(job, model)
    classifier = build(model, job.signal, job.settings, seed=job.seed, device=device, step=step)
    if job.weights is None:
        yield from _train(job, classifier, data, device)
    else:
        classifier.load(job.weights)
    yield from _score(job, classifier, data)


def _score(job: Job, classifier: Classifier, data: Data) -> Iterator[Scored]:
    """A cell that cannot be scored fails the run, but only after the other cells are done."""
    scores: dict[str, Counts] = {}
    reported, failure = time.perf_counter(), None
    for cell in job.cells:
        try:
            batches = data.test_batches(cell.signal)
            counts = confusion(classifier, batches, len(job.signal.modulations))
            scores[cell.id] = tuple(counts.ravel().tolist())
        except Exception as error:
            traceback.print_exc()
            failure = failure or f"in the cell {cell.text}: {type(error).__name__}: {error}"
        if cell is job.cells[-1] or time.perf_counter() - reported > _SECONDS_BETWEEN_SCORES:
            yield Scored(scores)
            scores, reported = {}, time.perf_counter()
    if failure:
        raise RuntimeError(failure)


def _train(job: Job, classifier: Classifier, data: Data, device: str) -> Iterator[Event]:
    cost = None
    if job.checkpoint is not None:
        classifier.restore(job.checkpoint)
    validation = data.validation()
    for epoch in classifier.fit(data.training(), validation):
        cost = cost or classifier.cost()
        yield EpochEnded(epoch, classifier.checkpoint(), cost, device, classifier.precision)
    if job.final:
        timed = validation.matched.inputs[:_FRAMES_TIMED]
        started = time.perf_counter()
        classifier.scores(timed)
        inference_us = (time.perf_counter() - started) / len(timed) * 1e6
        samples = io.BytesIO()
        np.savez_compressed(samples, inputs=data.samples())
        yield Fitted(classifier.save(), inference_us, samples.getvalue())
