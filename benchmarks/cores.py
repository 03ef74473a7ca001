"""What a second core gives."""

from collections.abc import Iterator

from benchmarks.measuring import Figure
from benchmarks.overhead import study_of, wall_seconds


def measure() -> Iterator[Figure]:
    """By the time that 20 more runs add, which leaves out the start and the report."""
    two, one = (
        wall_seconds(study_of(3, 3), *cores) - wall_seconds(study_of(3, 1), *cores)
        for cores in ((0, 1), (0,))
    )
    detail = {"one_s": one, "two_s": two}
    yield Figure("Two cores, over one", one / two, "x", at_least=1.8, detail=detail)
