"""Seeding the global random generators, which networks and users' code draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from amccore.contract import Task
from amccore.streams import seed_for


@contextmanager
def seeded(task: Task, *purpose: str | int) -> Iterator[None]:
    """Seed torch, numpy and `random` for `purpose`, and give the caller's states back afterwards."""
    seed = seed_for(task.seed, *purpose)
    gpus = [] if task.device == "cpu" else [task.device]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        # All three are Mersenne Twisters, which one seed would start on the same numbers.
        random.seed(seed_for(seed, "python"))
        np.random.seed(seed_for(seed, "numpy") % 2**32)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
