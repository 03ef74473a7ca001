"""What Ray, the records, the views and the report cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks import task
from benchmarks.bare import run_bare
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file

_ARMS = {"tdia_window": {"grid": [3, 5, 7, 9, 11]}, "penalty_weights": {"grid": [0.1, 0.3]}}
_SECONDS_A_RUN = 2


def study_of(epochs: int, seeds: int) -> dict[str, Any]:
    return {
        "signal": task.LINK,
        "frames": task.FRAMES,
        "test": {"snr_db": {"grid": [-10, -4, 2]}},
        "parameters": {"model": "dilnet", **task.FIXED, **_ARMS, "epochs": epochs},
        "seeds": seeds,
    }


def _bare(study: dict[str, Any]) -> dict[str, float]:
    with scratch() as directory:
        return run_bare("ready", study_file(directory, study), processes=2)


def wall_seconds(study: dict[str, Any], *cores: int, options: Sequence[str] = ()) -> float:
    with scratch() as out:
        path = study_file(out, study)
        return command(AMCSTUDY, "run", path, "--out", out, *options, cores=cores)


def measure() -> Iterator[Figure]:
    """The bare runs are timed half before ours and half after, in case the machine's speed drifts."""
    epochs = max(1, round(_SECONDS_A_RUN * 3 * 5 / _bare(study_of(3, 1))["seconds"]))
    before = _bare(study_of(epochs, 10))
    ours = {
        way: wall_seconds(study_of(epochs, 20), 0, 1, options=options)
        for way, options in (("by default", ()), ("through Ray", ("--address", "local")))
    }
    after = _bare(study_of(epochs, 10))
    bare, whole = (before[key] + after[key] for key in ("seconds", "with_data"))
    for way, own in ours.items():
        detail = {"ours_s": own, "bare_s": bare, "bare_with_data_s": whole, "epochs": epochs}
        yield Figure(f"200 runs {way}, over bare processes", own / bare, "x", None, 1.1, detail)
