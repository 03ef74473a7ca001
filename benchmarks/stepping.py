"""Work that runs on this version and on the release alike, a step for each line that it reads.

Usage: python stepping.py KIND ARGUMENTS_AS_JSON. It prints the CPU seconds of each step. It imports
only names that both versions have.
"""

import json
import sys
import time
from collections.abc import Iterator
from itertools import count
from typing import Any

from amccore import Signal, generate


def frames(signal: dict[str, Any], per_class: int) -> Iterator[None]:
    """A step makes the frames of a new seed."""
    for seed in count():
        generate(Signal(**signal), per_class, seed)
        yield


def epochs(model: str, signal: dict[str, Any], train: int, val: int) -> Iterator[None]:
    """A step is a worker's epoch on fresh frames: making them, training, validating and reporting."""
    import torch

    from amccore.models import MODELS
    from amccore.parameters import with_defaults
    from study.worker.job import work
    from study.worker.messages import Ended, Job, ModelSource

    torch.set_num_threads(1)
    # A study's runs checkpoint this often. Those of the release did so after every epoch.
    pace = {"checkpoint_seconds": 30} if hasattr(Job, "checkpoint_seconds") else {}
    job = Job(
        run_id="run",
        arm="arm",
        model=ModelSource(name=model),
        settings=with_defaults(MODELS[model].parameters, {"fresh_frames": True, "epochs": 250}),
        seed=0,
        signal=Signal(**signal),
        cells=(),
        test_frames=0,
        weights=None,
        train_frames=train,
        val_frames=val,
        **pace,
    )
    for report in work(job):
        if isinstance(report.event, Ended):
            raise RuntimeError(report.event.reason)
        yield


if __name__ == "__main__":
    steps = {"frames": frames, "epochs": epochs}[sys.argv[1]](**json.loads(sys.argv[2]))
    for _ in sys.stdin:
        started = time.process_time()
        next(steps)
        print(time.process_time() - started, flush=True)
