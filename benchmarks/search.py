"""A 40-trial search beside the tuned script: replayed on recorded curves, and then run for real."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from statistics import fmean

from benchmarks import task
from benchmarks.curves.replay import Ours, Script, replay
from benchmarks.curves.table import Table
from benchmarks.curves.tasks import TASKS
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file
from study.analysis.selection import winner
from study.storage.folder import Folder
from study.storage.store import Store

SAMPLER_SEEDS = range(5)
"""The default policy was chosen on other seeds."""
_GAP = "  our winner's test accuracy less its winner's"


def replayed() -> Iterator[Figure]:
    for each in TASKS:
        table, default, median = Table(each), each.plan(), each.plan(sampler="tpe", pruner="median")
        sides = {
            "our": [Ours(default, seed) for seed in SAMPLER_SEEDS],
            "their": [Script(each, seed) for seed in SAMPLER_SEEDS],
            "median": [Ours(median, seed) for seed in SAMPLER_SEEDS],
        }
        found = {k: [replay(table, one, task.TRIALS) for one in side] for k, side in sides.items()}
        epochs = {f"{k}_epochs": fmean(one.epochs for one in v) for k, v in found.items()}
        accuracy = {
            f"{k}_accuracy": fmean(one.test_accuracy for one in v) for k, v in found.items()
        }
        ratio = epochs["their_epochs"] / epochs["our_epochs"]
        work = f"The tuned script's epochs over ours, replayed on {each.name}"
        yield Figure(work, ratio, "x", at_least=1.5, detail=epochs)
        gap = 100 * (accuracy["our_accuracy"] - accuracy["their_accuracy"])
        yield Figure(_GAP, gap, "points", at_least=-0.5, detail=accuracy)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    """From the launch until the winner is known."""
    epochs: float
    accuracy: float


def _ours(trials: int) -> Outcome:
    study = {
        "signal": task.LINK,
        "frames": task.FRAMES,
        "parameters": {"model": "dilnet", **task.FIXED, **task.SPACE},
        "search": {"trials": trials},
        "seeds": 1,
    }
    with scratch() as directory:
        launched = time.time()
        command(AMCSTUDY, "run", study_file(directory, study), "--out", directory, cores=(0, 1))
        records = Store(Folder(directory / "bench")).snapshot()
    (arm,) = records.plan.searches
    runs = records.trials(arm.id)
    return Outcome(
        max(run.updated for run in runs) - launched,
        sum(len(run.epochs) for run in runs),
        task.judged(arm.space.draws(winner(records.plan, runs).settings)),
    )


def _theirs(loop: str, trials: int) -> Outcome:
    with scratch() as directory:
        launched = time.time()
        script = (sys.executable, "-m", "benchmarks.tutorial")
        command(*script, loop, directory, str(trials), cores=(0, 1))
        found = json.loads((directory / "winner.json").read_text())
    return Outcome(found["found"] - launched, found["epochs"], task.judged(found["config"]))


def _mean(outcomes: Iterable[Outcome]) -> Outcome:
    return Outcome(*map(fmean, zip(*map(astuple, outcomes), strict=True)))


def timed(trials: int = task.TRIALS, rounds: int = 3) -> Iterator[Figure]:
    """The sides take turns. The epochs of each depend on the order in which its trials end."""
    turns = [
        (_ours(trials), _theirs("ours", trials), _theirs("plain", trials)) for _ in range(rounds)
    ]
    ours, *scripts = zip(*turns, strict=True)
    for script, words, aim in zip(scripts, ("our loop", "plain PyTorch"), (1.5, 3), strict=True):
        own, theirs = _mean(ours), _mean(script)
        ratios = [other.seconds / one.seconds for one, other in zip(ours, script, strict=True)]
        detail = {f"our_{key}": value for key, value in vars(own).items()}
        detail |= {f"their_{key}": value for key, value in vars(theirs).items()}
        detail |= {"least_ratio": min(ratios), "most_ratio": max(ratios)}
        work = f"A {trials}-trial search, beside the tuned script on {words}"
        yield Figure(work, theirs.seconds / own.seconds, "x", at_least=aim, detail=detail)
        yield Figure(_GAP, 100 * (own.accuracy - theirs.accuracy), "points", at_least=-0.5)


def measure() -> Iterator[Figure]:
    yield from replayed()
    yield from timed()
