"""Time and memory of one run as its frames and cells grow."""

from collections.abc import Iterator
from typing import Any

from benchmarks.bare import run_bare
from benchmarks.measuring import Figure, scratch, study_file
from benchmarks.task import LINK


def one_run(study: dict[str, Any]) -> dict[str, float]:
    with scratch() as directory:
        return run_bare("worker", study_file(directory, {**study, "seeds": 1}))


def _mimo(train: int = 50, test: int = 50, cells: int = 1) -> dict[str, float]:
    return one_run(
        {
            "signal": LINK,
            "frames": {"train": train, "val": 50, "test": test},
            "test": {"snr_db": {"grid": list(range(cells))}},
            "parameters": {"model": "dilnet", "width": 0.5, "epochs": 1},
        }
    )


def measure() -> Iterator[Figure]:
    for what, size in (("train", 2000), ("test", 4000), ("cells", 5)):
        fixed = {"test": 1000} if what == "cells" else {}
        small, large = (_mimo(**{what: size * n}, **fixed) for n in (1, 10))
        name = "cells" if what == "cells" else f"{what} frames"
        detail = {"small_s": small["seconds"], "large_s": large["seconds"]}
        yield Figure(
            f"Time for ten times the {name}",
            large["seconds"] / small["seconds"],
            "x",
            at_most=10,
            detail=detail,
        )
        if what != "train":
            detail = {"small_gb": small["bytes"] / 1e9, "large_gb": large["bytes"] / 1e9}
            yield Figure(
                f"Memory for ten times the {name}",
                large["bytes"] / small["bytes"],
                "x",
                at_most=1.1,
                detail=detail,
            )
