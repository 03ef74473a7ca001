"""What Ray, the records, the views and the report cost."""

from collections.abc import Iterator

from benchmarks import task
from benchmarks.bare import run_bare
from benchmarks.measuring import AMCSTUDY, Figure, command, scratch, study_file

STUDY = {
    "signal": task.LINK,
    "frames": task.FRAMES,
    "test": {"snr_db": {"grid": [-10, -4, 2]}},
    "parameters": {"model": "dilnet", **task.FIXED, "tdia_window": {"grid": [3, 5, 7, 9]}},
    "seeds": 10,
}


def wall_seconds(*cores: int) -> float:
    with scratch() as directory:
        return command(
            AMCSTUDY, "run", study_file(directory, STUDY), "--out", directory, cores=cores
        )


def measure() -> Iterator[Figure]:
    with scratch() as directory:
        bare = run_bare("ready", study_file(directory, STUDY), processes=2)["seconds"]
    ours = wall_seconds(0, 1)
    detail = {"ours_s": ours, "bare_s": bare, "bare_s_per_run": bare / 20}
    yield Figure("40 runs, over bare processes", ours / bare, "x", at_most=1.15, detail=detail)
