"""Study folders whose results are made up, for testing what reads them."""

import io
from functools import cache

import numpy as np

from amccore.contract import Cost, Epoch
from amccore.evaluation.metrics import OF_SCORES
from study.driver.running import driving, prepare
from study.plugins.components import resolve
from study.worker.data import Data
from study.worker.messages import Ended, EpochEnded, Fitted, Report, Scored


def fill(path, out, accuracy, *, fails=lambda job: None):
    """Run a study whose jobs only claim `accuracy(job, signal)`; returns its folder."""
    prepared = prepare(path, out=out)
    with driving(prepared) as campaign:
        while job := campaign.next_job():
            for event in events(job, accuracy, fails(job)):
                if not campaign.commit(job.run_id, Report(event, "node", 1.0)):
                    break
    return prepared.folder


def events(job, accuracy, failure):
    if failure:
        yield Ended("failed", failure)
    epochs, size = job.settings.get("epochs", 1), 100 * job.settings.get("hidden", 1)
    cost = Cost(None, None) if job.model.name == "bayes" else Cost(size, 64 * size)
    for number in range(1, epochs + 1):
        reached = accuracy(job, job.signal) * (number / epochs) ** 0.3
        epoch = Epoch(number, 1 - reached, reached, 1 - reached, reached, reached, True, 1.0)
        yield EpochEnded(epoch, b"", cost, "cpu", "float32")
    if job.final:
        samples = io.BytesIO()
        np.savez(samples, inputs=Data(job, resolve(job.model)).samples() if job.seed == 0 else [])
        yield Fitted(b"", 1.0, samples.getvalue())
        counts = {cell.id: _counts(job, cell, accuracy(job, cell.signal)) for cell in job.cells}
        yield Scored(
            counts, {cell: dict.fromkeys([*OF_SCORES, *job.metrics], 0.5) for cell in counts}
        )
    yield Ended("complete")


def _counts(job, cell, accuracy):
    """Each class's errors go to the next class."""
    right = round(job.test_frames * min(max(accuracy, 0), 1))
    return _confusion(job.signal.modulations, cell.signal.modulations, job.test_frames, right)


@cache
def _confusion(trained, tested, frames, right):
    diagonal = np.diag([int(name in tested) for name in trained])
    return tuple((right * diagonal + (frames - right) * np.roll(diagonal, 1, 1)).ravel().tolist())
