"""Whole commands, from the launch to the report, beside the previous release."""

import math
import statistics
from collections.abc import Iterator
from contextlib import nullcontext

import pandas as pd

from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file
from benchmarks.released import released

_TINY = {
    "signal": {"modulations": ["bpsk", "qpsk"], "symbols": 64, "snr_db": 8},
    "frames": {"train": 64, "val": 32, "test": 32},
    "parameters": {"model": "dilnet", "width": 0.1, "epochs": 1},
    "seeds": 1,
}
_QUICKSTARTS = ("quickstart-noise", "quickstart-mimo")
_VERSIONS = (nullcontext, released)


def _tiny() -> list[float]:
    """With an empty cache; then another study; then one of twelve runs."""
    with scratch() as directory:
        studies = [
            _TINY,
            _TINY | {"name": "other", "signal": _TINY["signal"] | {"snr_db": 6}},
            _TINY | {"name": "twelve", "seeds": 12},
        ]
        return [
            command(AMCSTUDY, "run", study_file(directory, each), "--out", directory, cores=(0, 1))
            for each in studies
        ]


def _quickstart() -> tuple[float, list[pd.Series]]:
    """The seconds, and for each preset each seed's mean accuracy over the arms and cells."""
    with scratch() as out:
        seconds = command(AMCSTUDY, "run", *_QUICKSTARTS, "--out", out, cores=(0, 1))
        tables = (pd.read_parquet(out / name / "tables/scores.parquet") for name in _QUICKSTARTS)
        return seconds, [100 * each.groupby("seed")["accuracy"].mean() for each in tables]


def _under(version, work):
    with version():
        return work()


def _ratio(work: str, ours: float, theirs: float, aim: float | None) -> Figure:
    return Figure(work, theirs / ours, "x", aim, detail={"ours_s": ours, "release_s": theirs})


def measure() -> Iterator[Figure]:
    rounds = [[_under(version, _tiny) for version in _VERSIONS] for _ in range(2)]
    cases = (("one tiny run, first use", 2), ("one tiny run", 2), ("twelve tiny runs", None))
    for n, (case, aim) in enumerate(cases):
        ours, theirs = (statistics.mean(each[side][n] for each in rounds) for side in (0, 1))
        yield _ratio(f"A study of {case}, beside the release", ours, theirs, aim)
    (ours, own), (theirs, other) = (_under(version, _quickstart) for version in _VERSIONS)
    yield _ratio("The quickstart, beside the release", ours, theirs, 1.7)
    for name, one, another in zip(_QUICKSTARTS, own, other, strict=True):
        gap, error = one.mean() - another.mean(), math.hypot(one.sem(), another.sem())
        detail = {"ours": one.mean(), "release": another.mean(), "standard_error": error}
        work = f"  {name}: accuracy less the release's"
        yield Figure(work, gap, "points", at_least=-round(2 * error, 2), detail=detail)
