"""Train every configuration of the tasks' grids to its end, and write the tables.

Usage: python -m benchmarks.curves.record [TASK ...]. All of them take about 25 minutes on one core.
"""

import sys
import time
from collections.abc import Iterator

import torch

from amccore import generate
from amccore.contract import Examples, Validation
from amccore.evaluation.scoring import accuracy
from amccore.models import MODELS, build
from amccore.parameters import with_defaults
from benchmarks.curves.table import Curve, write
from benchmarks.curves.tasks import TASKS, TEST_FRAMES, SearchTask


def curves(task: SearchTask) -> Iterator[Curve]:
    """All share their frames and their seed, as the trials of a search do."""
    (arm,) = task.plan().searches
    fixed = dict(task.fixed)
    model = MODELS[fixed.pop("model")]
    extract = model.extractor(with_defaults(model.parameters, fixed))

    def examples(split: str, count: int) -> Examples:
        frames = generate(arm.signal, count, 0, split=split)
        return Examples(extract(frames), frames.labels)

    training = examples("train", task.frames["train"])
    validation = Validation(examples("val", task.frames["val"]))
    test = examples("test", TEST_FRAMES)
    # The first epoch of a process imports what the optimizer needs, which is no part of a cost.
    first = build(model, arm.signal, with_defaults(model.parameters, fixed))
    next(first.fit(training, validation))
    for draws in task.grid():
        classifier = build(model, arm.signal, with_defaults(model.parameters, fixed | draws))
        started = time.process_time()
        reached = tuple(epoch.val_accuracy for epoch in classifier.fit(training, validation))
        yield Curve(time.process_time() - started, accuracy(classifier, test), reached)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for each in TASKS:
        if each.name in sys.argv[1:] or not sys.argv[1:]:
            write(each, curves(each))
