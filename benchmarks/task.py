"""The search that amcstudy and the tutorial scripts are both given."""

import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import torch

from amccore import Signal, generate
from amccore.contract import Examples, Validation
from amccore.evaluation.scoring import accuracy
from amccore.models import MODELS, build
from amccore.parameters import with_defaults
from benchmarks.links import MIMO

LINK = MIMO | {"channel": "fixed"}
SIGNAL = Signal(**LINK)
FRAMES = {"train": 1000, "val": 200, "test": 200}
FIXED = {"width": 0.5, "epochs": 7}
SPACE = {
    "lr": {"min": 1e-4, "max": 1e-1, "log": True},
    "tdia_window": {"values": [3, 5, 7, 9]},
    "penalty_weights": {"min": 0.01, "max": 1, "log": True},
}
TRIALS = 40


def settings(drawn: dict[str, Any]) -> dict[str, Any]:
    return with_defaults(MODELS["dilnet"].parameters, FIXED | drawn)


def _examples(split: str, count: int, seed: int) -> Examples:
    frames = generate(SIGNAL, count, seed, split=split)
    return Examples(MODELS["dilnet"].extractor(settings({}))(frames), frames.labels)


def training_data(seed: int = 0) -> tuple[Examples, Examples]:
    return _examples("train", FRAMES["train"], seed), _examples("val", FRAMES["val"], seed)


def judged(drawn: dict[str, Any], seeds: range = range(500, 504)) -> float:
    """A winner's test accuracy when it is retrained on seeds that no search had."""
    with ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        return statistics.mean(pool.map(partial(_retrained, drawn), seeds))


def _retrained(drawn: dict[str, Any], seed: int) -> float:
    training, validation = training_data(seed)
    classifier = build(MODELS["dilnet"], SIGNAL, settings(drawn), seed=seed)
    list(classifier.fit(training, Validation(validation)))
    return accuracy(classifier, _examples("test", 1000, seed))
