"""How long the commands that start nothing take."""

import statistics
from collections.abc import Iterator

from benchmarks.measuring import AMCSTUDY, Figure, command, scratch

_PLANNED = (
    "quickstart-noise",
    "quickstart-mimo",
    "se-reduction",
    "beta-pairs",
    "tdia-window",
    "penalty-weights",
)


def measure() -> Iterator[Figure]:
    yield Figure(
        "--help", statistics.median(command(AMCSTUDY, "--help") for _ in range(5)), "s", at_most=0.5
    )
    with scratch() as out:
        plans = {name: command(AMCSTUDY, "plan", name, "--out", out) for name in _PLANNED}
    yield Figure("plan of the slowest preset", max(plans.values()), "s", at_most=5, detail=plans)
