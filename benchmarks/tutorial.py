"""A search wired as the tutorials of Ray Tune, OptunaSearch and the MLflow callback show.

Usage: python -m benchmarks.tutorial plain|tuned DIRECTORY. `tuned` adds actor reuse, cached data and
ASHA. Both train amccore's network with amccore's loop and start Ray as amcstudy does, so only the
wiring differs. The winner is written to DIRECTORY/winner.json.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import torch
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from amccore.contract import Examples, Validation
from amccore.models import MODELS, build
from benchmarks import task
from study.executor.launcher import connected


def train(config: dict[str, Any], data: tuple[Examples, Examples] | None = None) -> None:
    torch.set_num_threads(1)
    training, validation = data or task.training_data()
    classifier = build(MODELS["dilnet"], task.SIGNAL, task.settings(config))
    for epoch in classifier.fit(training, Validation(validation)):
        tune.report({"accuracy": epoch.val_accuracy})


def main(mode: str, directory: Path) -> None:
    tuned = mode == "tuned"
    space = {
        name: tune.choice(domain["values"])
        if "values" in domain
        else tune.loguniform(domain["min"], domain["max"])
        for name, domain in task.SPACE.items()
    }
    tracking = MLflowLoggerCallback(f"sqlite:///{directory}/mlflow.db", experiment_name="search")
    with connected(None):
        results = tune.Tuner(
            tune.with_parameters(train, data=task.training_data()) if tuned else train,
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="accuracy",
                mode="max",
                search_alg=OptunaSearch(seed=0),
                scheduler=ASHAScheduler(max_t=task.FIXED["epochs"]) if tuned else None,
                num_samples=task.TRIALS,
                max_concurrent_trials=2,
                reuse_actors=tuned,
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
    main(sys.argv[1], Path(sys.argv[2]))
