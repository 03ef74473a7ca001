"""What Ray, the records, the views and the report cost; and what a second core gives."""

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


def measure() -> Iterator[Figure]:
    with scratch() as directory:
        bare = run_bare("ready", study_file(directory, STUDY), processes=2)["seconds"]
    walls = []
    for cores in ((0, 1), (0,)):
        with scratch() as directory:
            walls.append(
                command(
                    AMCSTUDY, "run", study_file(directory, STUDY), "--out", directory, cores=cores
                )
            )
    two, one = walls
    detail = {"ours_s": two, "bare_s": bare, "bare_s_per_run": bare / 20}
    yield Figure("40 runs, over bare processes", two / bare, "x", at_most=1.15, detail=detail)
    yield Figure(
        "Two cores, over one", one / two, "x", at_least=1.8, detail={"one_s": one, "two_s": two}
    )
