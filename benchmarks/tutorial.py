"""A search wired as the tutorials of Ray Tune, OptunaSearch and the MLflow callback show, and tuned.

Usage: python -m benchmarks.tutorial ours|plain DIRECTORY [TRIALS]. It has actor reuse, cached data and
ASHA, and starts Ray as amcstudy does. `ours` trains amccore's network with amccore's loop, so only the
wiring differs; `plain` trains the plain PyTorch network. The winner goes to DIRECTORY/winner.json.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from amccore.contract import Examples, Validation
from amccore.models import MODELS, build
from benchmarks import plain_loop, task
from study.executor.launcher import connected


def _our_loop(
    settings: dict[str, Any], training: Examples, validation: Examples
) -> Iterator[float]:
    classifier = build(MODELS["dilnet"], task.SIGNAL, settings)
    return (epoch.val_accuracy for epoch in classifier.fit(training, Validation(validation)))


LOOPS = {"ours": _our_loop, "plain": plain_loop.fit}


def train(config: dict[str, Any], loop: str, data: tuple[Examples, Examples]) -> None:
    torch.set_num_threads(1)
    for accuracy in LOOPS[loop](task.settings(config), *data):
        tune.report({"accuracy": accuracy})


def tune_space(space: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        name: tune.choice(domain["values"])
        if "values" in domain
        else tune.loguniform(domain["min"], domain["max"])
        for name, domain in space.items()
    }


def main(loop: str, directory: Path, trials: int = task.TRIALS) -> None:
    # Imported here because it takes seconds, and the replay needs only the space.
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    tracking = MLflowLoggerCallback(f"sqlite:///{directory}/mlflow.db", experiment_name="search")
    with connected(None):
        results = tune.Tuner(
            tune.with_parameters(train, loop=loop, data=task.training_data()),
            param_space=tune_space(task.SPACE),
            tune_config=tune.TuneConfig(
                metric="accuracy",
                mode="max",
                search_alg=OptunaSearch(seed=0),
                scheduler=ASHAScheduler(max_t=task.FIXED["epochs"]),
                num_samples=trials,
                max_concurrent_trials=2,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=str(directory), callbacks=[tracking], verbose=0),
        ).fit()
        found = time.time()
    winner = {
        "found": found,
        "config": results.get_best_result(scope="all").config,
        "epochs": sum(each.metrics["training_iteration"] for each in results),
    }
    (directory / "winner.json").write_text(json.dumps(winner))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:]))
