"""Scoring a trained classifier in a job's cells."""

import math
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import safetensors.numpy

from amccore.contract import Classifier, Step
from amccore.evaluation.metrics import AUROC
from amccore.evaluation.novelty import Novelty, auroc
from amccore.evaluation.scoring import Evaluation, evaluate
from amccore.sources.conditions import Source, attack_in
from amccore.training.seeding import seeded_with
from study.plugins.components import user_component
from study.plugins.loading import users_line
from study.storage.plan import WITH_CHANNEL
from study.worker.data import Data
from study.worker.messages import Job, Scored

_SECONDS_BETWEEN_REPORTS = 10.0


def score(job: Job, classifier: Classifier, data: Data, step: Step) -> Iterator[Scored]:
    """A cell that cannot be scored fails the run, but only after the other cells are done."""
    with step():
        metrics = {key: user_component("metric", job.code[key]).make() for key in job.metrics}
    keep, classes = job.keep_predictions or bool(metrics), len(job.signal.modulations)
    scored, reported, failure = Scored(), time.perf_counter(), None
    novelty, attacks = cache(partial(data.novelty, classifier)), data.attacks(classifier)
    for cell in job.cells:
        try:
            if attack_in(cell.signal):
                batches = attacks.test_batches(cell.signal, job.test_frames)
            else:
                batches = data.test_batches(cell.signal)
            found = evaluate(classifier, batches, classes, keep=keep)
            if cell.unknown is not None and job.settings.get("features") != WITH_CHANNEL:
                distances = (_distances(novelty(), data, x) for x in (cell.signal, cell.unknown))
                found.metrics[AUROC] = auroc(*distances)
        except Exception as error:
            traceback.print_exc()
            cause = f"{type(error).__name__}: {error}{users_line(error)}"
            failure = failure or f"in the cell {cell.text}: {cause}"
        else:
            values = found.metrics | {key: _value(each, found) for key, each in metrics.items()}
            scored.scores[cell.id] = tuple(found.confusion.ravel().tolist())
            scored.metrics[cell.id] = {
                k: v if math.isfinite(v) else None for k, v in values.items()
            }
            if job.keep_predictions:
                scored.predictions[cell.id] = _packed(found)
        if cell is job.cells[-1] or time.perf_counter() - reported > _SECONDS_BETWEEN_REPORTS:
            yield scored
            scored, reported = Scored(), time.perf_counter()
    if failure:
        raise RuntimeError(failure)


def _distances(novelty: Novelty, data: Data, condition: Source) -> np.ndarray:
    return np.concatenate([novelty.distances(each.inputs) for each in data.test_batches(condition)])


def _value(metric: Callable[[np.ndarray, np.ndarray], float], found: Evaluation) -> float:
    """NaN where the metric is not defined, as an AUROC is not on frames of one class."""
    try:
        with seeded_with(0):
            return metric(found.labels, found.probabilities)
    except Exception:
        traceback.print_exc()
        return math.nan


def _packed(found: Evaluation) -> bytes:
    return safetensors.numpy.save(
        {
            "labels": found.labels.astype(np.int16),
            "predicted": found.probabilities.argmax(1).astype(np.int16),
            "probabilities": found.probabilities.astype(np.float32),
        }
    )
