"""Seeding the global random generators, which networks and users' code draw from."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
import torch

from amccore.contract import Task
from amccore.streams import seed_for


def seeded(task: Task, *purpose: str | int) -> AbstractContextManager[None]:
    return seeded_with(seed_for(task.seed, *purpose), task.device)


@contextmanager
def seeded_with(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch, numpy and `random`, and give the caller's states back afterwards."""
    gpus = [] if device == "cpu" else [device]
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
