"""The memory of one run at the first paper's size."""

from collections.abc import Iterator

from amccore.signals.modulation import MODULATIONS
from benchmarks.measuring import Figure
from benchmarks.scaling import one_run


def measure() -> Iterator[Figure]:
    paper = one_run(
        {
            "signal": {
                "modulations": list(MODULATIONS)[:8],
                "symbols": 1000,
                "ebn0_db": {"min": -7, "max": 5},
            },
            "frames": {"train": 600, "val": 200, "test": 50},
            "parameters": {"model": "gsenet", "epochs": 1},
        }
    )
    detail = {"seconds": paper["seconds"]}
    yield Figure(
        "Memory of one epoch of GSENet at the paper's size",
        paper["bytes"] / 1e9,
        "GB",
        at_most=4,
        detail=detail,
    )
