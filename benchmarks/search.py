"""A 40-trial search, beside the tutorials' script. Our time includes one final run and the report."""

import json
import sys
from collections.abc import Iterator

from benchmarks import task
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file
from study import load

STUDY = {
    "signal": task.LINK,
    "frames": task.FRAMES,
    "parameters": {"model": "dilnet", **task.FIXED, **task.SPACE},
    "search": {"trials": task.TRIALS},
    "seeds": 1,
}
_SCRIPTS = {
    "plain": ("the tutorials' script", 5),
    "tuned": ("that script with reuse, cache and ASHA", 1.5),
}


def measure() -> Iterator[Figure]:
    with scratch() as directory:
        ours = command(
            AMCSTUDY, "run", study_file(directory, STUDY), "--out", directory, cores=(0, 1)
        )
        trials = load(directory / "bench").runs.query("stage == 'search'")
    best = trials.rename(columns={"penalty_weights_1": "penalty_weights"}).query("selected")
    accuracy = task.judged(best[list(task.SPACE)].to_dict("records")[0])
    for mode, (name, aim) in _SCRIPTS.items():
        with scratch() as directory:
            theirs = command(
                sys.executable, "-m", "benchmarks.tutorial", mode, directory, cores=(0, 1)
            )
            winner = json.loads((directory / "winner.json").read_text())
        their_accuracy = task.judged(winner.pop("config"))
        detail = {
            "ours_s": ours,
            "theirs_s": theirs,
            "our_epochs": int(trials["epochs_done"].sum()),
            **winner,
        }
        yield Figure(
            f"A 40-trial search, beside {name}", theirs / ours, "x", at_least=aim, detail=detail
        )
        detail = {"ours": accuracy, "theirs": their_accuracy}
        gap = 100 * (accuracy - their_accuracy)
        yield Figure(
            "Our winner's accuracy less its winner's", gap, "points", at_least=-1, detail=detail
        )
