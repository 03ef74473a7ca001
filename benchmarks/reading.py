"""Reading a study of 10,000 runs and a million scores, whose results are made up."""

import statistics
from collections.abc import Iterator
from functools import cache
from unittest.mock import patch

from amccore.signals.modulation import MODULATIONS
from amccore.streams import stream
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file
from study import load
from tests.synthetic import fill

STUDY = {
    "signal": {
        "modulations": list(MODULATIONS)[:8],
        "symbols": 64,
        "ebn0_db": {"min": -7, "max": 5},
    },
    "frames": {"train": 10, "val": 200, "test": 200},
    "train": {"beta": {"grid": [1, 1.5, 2, 3, 5]}},
    "test": {
        "beta": {"grid": {"min": 0.5, "max": 5, "step": 0.5}},
        "ebn0_db": {"grid": {"min": -10, "max": 9, "step": 1}},
    },
    "parameters": {
        "model": "dilnet",
        "epochs": 3,
        "width": {"grid": [0.1, 0.2, 0.3, 0.4, 0.5]},
        "tdia_window": {"grid": [3, 5, 7, 9]},
        "lr": {"min": 1e-4, "max": 1e-1, "log": True},
    },
    "search": {"trials": 50, "sampler": "random", "pruner": "none"},
    "seeds": 50,
    "baseline": {"tdia_window": 3},
}
_SQL = "SELECT method, width, test_beta, avg(accuracy) FROM scores GROUP BY ALL"


@cache
def _luck(run_id: str) -> float:
    return 0.01 * stream(run_id).normal()


def _accuracy(job, signal) -> float:
    level = signal.ebn0_db if isinstance(signal.ebn0_db, float) else 0
    mismatch = 0.02 * abs(signal.beta - job.signal.beta)
    return 0.75 + 0.02 * level - mismatch - job.settings["lr"] + _luck(job.run_id)


def measure() -> Iterator[Figure]:
    with scratch() as directory:
        # Making up the results is not what is timed, so it need not wait for the disk.
        with patch("os.fsync"):
            folder = fill(study_file(directory, STUDY), directory, _accuracy)
        rebuilding = command(AMCSTUDY, "status", folder)
        results = load(folder)
        size = {"runs": len(results.runs), "scores": len(results.scores)}
        for words in (["query", "--sql", _SQL], ["status"]):
            seconds = statistics.median(command(AMCSTUDY, *words, folder) for _ in range(3))
            yield Figure(words[0], seconds, "s", at_most=1.2, detail=size)
        yield Figure("report", command(AMCSTUDY, "report", folder), "s", at_most=60, detail=size)
        yield Figure("Rebuilding all tables from the records", rebuilding, "s", detail=size)
