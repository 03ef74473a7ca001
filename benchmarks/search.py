"""A 40-trial search, beside the tutorials' script: the time from the launch until the winner is known."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks import task
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file
from study.analysis.selection import winner
from study.storage.folder import Folder
from study.storage.store import Store


@dataclass(frozen=True)
class Outcome:
    seconds: float
    epochs: int
    accuracy: float


def _ours(pruner: str) -> Outcome:
    study = {
        "signal": task.LINK,
        "frames": task.FRAMES,
        "parameters": {"model": "dilnet", **task.FIXED, **task.SPACE},
        "search": {"trials": task.TRIALS, "pruner": pruner},
        "seeds": 1,
    }
    with scratch() as directory:
        launched = time.time()
        command(AMCSTUDY, "run", study_file(directory, study), "--out", directory, cores=(0, 1))
        records = Store(Folder(directory / "bench")).snapshot()
    (arm,) = records.plan.searches
    trials = records.trials(arm.id)
    return Outcome(
        max(run.updated for run in trials) - launched,
        sum(len(run.epochs) for run in trials),
        task.judged(arm.space.draws(winner(records.plan, trials).settings)),
    )


def _theirs(mode: str) -> Outcome:
    with scratch() as directory:
        launched = time.time()
        command(sys.executable, "-m", "benchmarks.tutorial", mode, directory, cores=(0, 1))
        found = json.loads((directory / "winner.json").read_text())
    return Outcome(found["found"] - launched, found["epochs"], task.judged(found["config"]))


def measure() -> Iterator[Figure]:
    ours = {pruner: _ours(pruner) for pruner in ("median", "halving")}
    for mode, aim in (("plain", 5), ("tuned", 1.5)):
        theirs = _theirs(mode)
        for pruner, own in ours.items():
            work = f"A 40-trial search with pruner {pruner}, beside the {mode} script"
            detail = {f"our_{key}": value for key, value in vars(own).items()}
            detail |= {f"their_{key}": value for key, value in vars(theirs).items()}
            yield Figure(work, theirs.seconds / own.seconds, "x", at_least=aim, detail=detail)
            gap = 100 * (own.accuracy - theirs.accuracy)
            yield Figure("  our winner's accuracy less its winner's", gap, "points", at_least=-1)
